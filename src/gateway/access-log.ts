// A line for each request, written when its answer ends. It has nothing of the request's target, since a path can hold a
// secret as well as a query can: a webhook's token, or a link that resets a password. Of the headers, it has only the
// host and the trace id, and only if they have the form of one.
import type { IncomingMessage, ServerResponse } from 'node:http';
import { hostname } from 'node:os';
import type { Logger } from 'pino';
import type { Reply } from './client/reply.js';
import { isWaitingForTurn, onTurn } from './internals/node-http.js';
import { Answer } from './service/answer.js';

/** The gateway's log. Access lines have a way of their own into it, so that they cannot crowd out its other lines. */
export interface GatewayLog extends Logger {
  writeAccess?(line: string): void;
}

/** Printable ASCII without a quote or a backslash, which JSON takes as it is. */
const PLAIN = /^[ !#-[\]-~]*$/;

const HOST = /^(?:[\w.-]{1,253}|\[[\da-f:.]{2,45}\])(?::\d{1,5})?$/i;

// W3C Trace Context: version, trace id, parent id and flags. Only versions after 00 may have more fields.
const TRACEPARENT = /^(?!ff|00.{54})[\da-f]{2}-(?!0{32})([\da-f]{32})-(?!0{16})[\da-f]{16}-[\da-f]{2}(?:-|$)/;

const ACCESS = Symbol('access');

interface Route {
  readonly path: string;
  readonly service: { readonly circuit: { readonly name: string } };
}

type Watched = ServerResponse & { [ACCESS]?: Access };

/** What is known of a request so far, if it is being logged. */
export function accessOf(response: Watched): Access | undefined {
  return response[ACCESS];
}

/** Logs the requests that it is shown. Its lines look like pino's, and are put together here since that costs less. */
export class AccessLog {
  readonly #log: GatewayLog;
  readonly #process = literal('pid', process.pid) + text('hostname', hostname());
  #second = 0;
  #secondAsText = '';

  constructor(log: GatewayLog) {
    this.#log = log;
  }

  /** Call it as soon as the request's headers are in. */
  watch(response: Watched): void {
    const access = new Access();
    response[ACCESS] = access;
    const write = (): void => this.#write(access.fields(response));
    if (!isWaitingForTurn(response)) {
      response.on('close', write);
      return;
    }
    // If the client leaves before this request's turn, the request closes. Only newer Nodes close the response too.
    response.req.on('close', write);
    onTurn(response, () => {
      response.req.off('close', write);
      response.on('close', write);
    });
  }

  #write(fields: string): void {
    this.#log.writeAccess?.(`{"level":"info","time":"${this.#time()}",${this.#process}${fields}"msg":"request"}\n`);
  }

  /** As `toISOString` gives it, which is too slow to call for each request. */
  #time(): string {
    const now = Date.now();
    const milliseconds = now % 1_000;
    if (now - milliseconds !== this.#second) {
      this.#second = now - milliseconds;
      this.#secondAsText = new Date(now).toISOString().slice(0, -'000Z'.length);
    }
    return `${this.#secondAsText}${String(milliseconds).padStart(3, '0')}Z`;
  }
}

/** Gathers one request's line, from the parts of the gateway that handle it. */
class Access {
  readonly #startedAt = performance.now();
  #route: Route | undefined;
  #answer: Answer | undefined;
  #headersAfter: number | undefined;
  #reply: Reply | undefined;
  #code: string | undefined;

  routed(route: Route): void {
    this.#route = route;
  }

  /** The client is about to get the service's answer, or a reply in its place. */
  answered(answer: Answer | Reply): void {
    if (answer instanceof Answer) {
      this.#answer = answer;
      this.#headersAfter = this.#elapsed();
    } else {
      this.#reply = answer;
    }
  }

  /** The client is about to get the gateway's problem with this code. */
  failed(code: string): void {
    this.#code = code;
    this.#answer = this.#reply = undefined;
  }

  /** The line's fields, each with a comma after it. */
  fields(response: ServerResponse): string {
    const request = response.req;
    // A WebSocket's 101 is written straight to the socket, so its response never starts or ends.
    const isTunnel = this.#answer?.socket !== undefined;
    const status = isTunnel ? 101 : response.headersSent ? response.statusCode : undefined;
    const source = this.#answer ? 'service' : (this.#reply?.source ?? 'gateway');
    return (
      text('method', request.method) +
      text('requestHost', hostOf(request)) +
      text('route', this.#route?.path) +
      text('service', this.#route?.service.circuit.name) +
      literal('status', status) +
      text('source', status === undefined ? undefined : source) +
      text('code', this.#code) +
      text('id', this.#reply?.id) +
      text('host', this.#answer?.host) +
      literal('headersAfter', this.#headersAfter) +
      literal('took', this.#elapsed()) +
      literal('incomplete', isTunnel || response.writableFinished ? undefined : true) +
      text('traceId', traceIdOf(request))
    );
  }

  /** In milliseconds, to the microsecond. */
  #elapsed(): number {
    return Math.round((performance.now() - this.#startedAt) * 1_000) / 1_000;
  }
}

function text(name: string, value: string | undefined): string {
  if (value === undefined) return '';
  return PLAIN.test(value) ? `"${name}":"${value}",` : `"${name}":${JSON.stringify(value)},`;
}

function literal(name: string, value: number | boolean | undefined): string {
  return value === undefined ? '' : `"${name}":${value},`;
}

function hostOf({ headers: { host } }: IncomingMessage): string | undefined {
  return host !== undefined && HOST.test(host) ? host : undefined;
}

function traceIdOf({ headers: { traceparent } }: IncomingMessage): string | undefined {
  return typeof traceparent === 'string' ? TRACEPARENT.exec(traceparent)?.[1] : undefined;
}

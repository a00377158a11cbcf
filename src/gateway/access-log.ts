// A line for each request, written when its answer ends. It has nothing of the request's target, since a path can hold a
// secret as well as a query can: a webhook's token, or a link that resets a password. Of the headers, it has only the
// host and the trace id, and only if they have the form of one.
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Logger } from 'pino';
import type { Reply } from './client/reply.js';
import { isWaitingForTurn, onTurn } from './internals/node-http.js';
import { Answer } from './service/answer.js';

/** The gateway's log. Access lines have a logger of their own, so that they cannot crowd out its other lines. */
export interface GatewayLog extends Logger {
  readonly access?: Logger;
}

const HOST = /^(?:[\w.-]{1,253}|\[[\da-f:.]{2,45}\])(?::\d{1,5})?$/i;

// W3C Trace Context: version, trace id, parent id and flags. Only versions after 00 may have more fields.
const TRACEPARENT = /^(?!ff|00.{54})[\da-f]{2}-(?!0{32})([\da-f]{32})-(?!0{16})[\da-f]{16}-[\da-f]{2}(?:-|$)/;

const ACCESS = Symbol('access');

/** What a line tells of its route. */
interface Route {
  readonly path: string;
  readonly service: { readonly circuit: { readonly name: string } };
}

type Watched = ServerResponse & { [ACCESS]?: Access };

/** What is known of a request so far, if it is being logged. */
export function accessOf(response: Watched): Access | undefined {
  return response[ACCESS];
}

/** Logs this request when its answer ends. Call it as soon as the request's headers are in. */
export function logAccess(response: Watched, log: Logger): void {
  const access = new Access();
  response[ACCESS] = access;
  const write = (): void => log.info(access.fields(response), 'request');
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

  /** The line's fields. pino leaves out those that are undefined. */
  fields(response: ServerResponse): object {
    const request = response.req;
    // A WebSocket's 101 is written straight to the socket, so its response never starts or ends.
    const isTunnel = this.#answer?.socket !== undefined;
    const status = isTunnel ? 101 : response.headersSent ? response.statusCode : undefined;
    const source = this.#answer ? 'service' : (this.#reply?.source ?? 'gateway');
    return {
      method: request.method,
      requestHost: hostOf(request),
      route: this.#route?.path,
      service: this.#route?.service.circuit.name,
      status: status,
      source: status === undefined ? undefined : source,
      code: this.#code,
      id: this.#reply?.id,
      host: this.#answer?.host,
      headersAfter: this.#headersAfter,
      took: this.#elapsed(),
      incomplete: isTunnel || response.writableFinished ? undefined : true,
      traceId: traceIdOf(request),
    };
  }

  /** In milliseconds, to the microsecond. */
  #elapsed(): number {
    return Math.round((performance.now() - this.#startedAt) * 1_000) / 1_000;
  }
}

function hostOf({ headers: { host } }: IncomingMessage): string | undefined {
  return host !== undefined && HOST.test(host) ? host : undefined;
}

function traceIdOf({ headers: { traceparent } }: IncomingMessage): string | undefined {
  return typeof traceparent === 'string' ? TRACEPARENT.exec(traceparent)?.[1] : undefined;
}

// Each request is counted and logged when its answer ends. A line has the path only on request, since a path can hold a
// secret as well as a query can: a webhook's token, or a link that resets a password. Of the headers, it has only the
// host, the trace id and the client's address, and only if they have the form of one.
import type { IncomingMessage, ServerResponse } from 'node:http';
import { isIP } from 'node:net';
import type { Logger } from 'pino';
import { failureCode } from '../admin/wording.js';
import type { DeliveryAttempt } from '../backlog/events.js';
import { summarize } from '../http/failure-summary.js';
import { CallFailedError, CircuitOpenError } from '../index.js';
import type { Reply } from './client/reply.js';
import { isWaitingForTurn, onTurn } from './internals/node-http.js';
import { pathOf } from './path.js';
import type { CountedRoute, RequestCounts, Source } from './request-counts.js';
import { Answer } from './service/answer.js';
import type { TrustedProxies } from './trusted-proxies.js';

/** The gateway's log. Access lines have a logger of their own, so that they cannot crowd out its other lines. */
export interface GatewayLog extends Logger {
  readonly access?: Logger;
}

export interface AccessLog {
  readonly fields: readonly ('path' | 'client')[];
  readonly log: Logger;
}

const HOST = /^(?:[\w.-]{1,253}|\[[\da-f:.]{2,45}\])(?::\d{1,5})?$/i;

// W3C Trace Context: version, trace id, parent id and flags. Only versions after 00 may have more fields.
const TRACEPARENT = /^(?!ff|00.{54})[\da-f]{2}-(?!0{32})([\da-f]{32})-(?!0{16})[\da-f]{16}-[\da-f]{2}(?:-|$)/;

const ACCESS = Symbol('access');

/** What a line tells of its route. */
interface Route extends CountedRoute {
  readonly service: { readonly circuit: { readonly name: string } };
}

type Watched = ServerResponse & { [ACCESS]?: Access };

/** What is known of a request so far, if it is being counted or logged. */
export function accessOf(response: Watched): Access | undefined {
  return response[ACCESS];
}

/** Counts and logs this request when its answer ends. Call it as soon as the request's headers are in. */
export function watchAccess(
  response: Watched,
  { accessLog, proxies }: { readonly accessLog: AccessLog | undefined; readonly proxies: TrustedProxies },
  counts: RequestCounts | undefined,
): void {
  if (!accessLog && !counts) return;
  const access = new Access();
  response[ACCESS] = access;
  // A socket that has closed no longer knows its peer.
  const client = accessLog?.fields.includes('client') ? clientOf(response.req, proxies) : undefined;
  const path = accessLog?.fields.includes('path') ? pathOf(response.req.url as string)?.split(/[?#]/, 1)[0] : undefined;
  const write = (): void => {
    if (counts) access.countIn(counts, response);
    accessLog?.log.info(access.fields(response, path, client), 'request');
  };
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

/** Logs the replay with which an entry is delivered or becomes dead. Its `id` is in the line of the request that was stored. */
export function logReplay({ log }: AccessLog, backlog: string, service: string, attempt: DeliveryAttempt): void {
  const { id, replay, fate, status, error, duration } = attempt;
  if (!replay || fate === 'retry') return;
  const took = toMicrosecond(duration);
  log.info({ backlog, service, id, fate, attempts: attempt.attempt, status, cause: error, took }, 'replay');
}

/** Gathers one request's line, from the parts of the gateway that handle it. */
class Access {
  readonly #startedAt = performance.now();
  #route: Route | undefined;
  #answer: Answer | undefined;
  #headersAfter: number | undefined;
  #reply: Reply | undefined;
  #code: string | undefined;
  #error: unknown;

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
      this.#error = answer.error;
    }
  }

  /** The client is about to get the gateway's problem with this code, which `error` brought about. */
  failed(code: string, error: unknown): void {
    this.#error = error;
    this.#code = code;
    this.#answer = this.#reply = undefined;
  }

  countIn(counts: RequestCounts, response: ServerResponse): void {
    const status = this.#status(response);
    counts.add(this.#route, status, this.#source(status));
  }

  /** The line's fields. pino leaves out those that are undefined. */
  fields(response: ServerResponse, path: string | undefined, client: string | undefined): object {
    const request = response.req;
    const status = this.#status(response);
    return {
      method: request.method,
      requestHost: hostOf(request),
      path,
      client,
      route: this.#route?.path,
      service: this.#route?.service.circuit.name,
      status,
      source: this.#source(status),
      code: this.#code,
      cause: this.#cause(),
      id: this.#reply?.id,
      host: this.#answer?.host,
      headersAfter: this.#headersAfter,
      took: this.#elapsed(),
      incomplete: status === 101 || response.writableFinished ? undefined : true,
      traceId: traceIdOf(request),
    };
  }

  #status(response: ServerResponse): number | undefined {
    // A WebSocket's 101 is written straight to the socket, so its response never starts or ends.
    if (this.#answer?.socket !== undefined) return 101;
    return response.headersSent ? response.statusCode : undefined;
  }

  #source(status: number | undefined): Source | undefined {
    if (status === undefined) return undefined;
    return this.#answer ? 'service' : (this.#reply?.source ?? 'gateway');
  }

  /** The status or code behind a problem or a reply, if it adds to `code`. Never a message, which may quote the request. */
  #cause(): string | undefined {
    const error = this.#error;
    if (!(error instanceof Error)) return undefined;
    if (error instanceof CallFailedError) return String((error.value as Answer).status);
    const failure = error instanceof CircuitOpenError ? error.cause : summarize({ error: error.cause ?? error });
    const cause = failure && failureCode(failure)?.toString();
    return cause === this.#code ? undefined : cause;
  }

  #elapsed(): number {
    return toMicrosecond(performance.now() - this.#startedAt);
  }
}

function toMicrosecond(milliseconds: number): number {
  return Math.round(milliseconds * 1_000) / 1_000;
}

/** The peer's address, or the one that the peer has added to `X-Forwarded-For`, if the config names it as a proxy. */
function clientOf({ socket, headers }: IncomingMessage, proxies: TrustedProxies): string | undefined {
  const named = headers['x-forwarded-for']?.toString().split(',').at(-1)?.trim() ?? '';
  return isIP(named) && proxies.trustIn(socket) === 'proto-and-host' ? named : socket.remoteAddress;
}

function hostOf({ headers: { host } }: IncomingMessage): string | undefined {
  return host !== undefined && HOST.test(host) ? host : undefined;
}

function traceIdOf({ headers: { traceparent } }: IncomingMessage): string | undefined {
  return typeof traceparent === 'string' ? TRACEPARENT.exec(traceparent)?.[1] : undefined;
}

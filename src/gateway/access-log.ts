// A line for each request, written when its answer ends. It has nothing of the request's target, since a path can hold a
// secret as well as a query can: a webhook's token, or a link that resets a password. Of the headers, it has only the
// host and the trace id, and only if they have the form of one.
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Logger } from 'pino';
import type { Reply } from './client/reply.js';
import type { Route } from './route-table.js';
import { Answer } from './service/answer.js';

/** The `msg` of every access line, by which the log's output tells them from the gateway's own lines. */
export const ACCESS_MESSAGE = 'request';

const HOST = /^(?:[\w.-]{1,253}|\[[\da-f:.]{2,45}\])(?::\d{1,5})?$/i;

// W3C Trace Context: version, trace id, parent id and flags. Only versions after 00 may have more fields.
const TRACEPARENT = /^(?!ff|00.{54})[\da-f]{2}-(?!0{32})([\da-f]{32})-(?!0{16})[\da-f]{16}-[\da-f]{2}(?:-|$)/;

const ACCESS = Symbol('access');

type Watched = ServerResponse & { [ACCESS]?: Access };

/** What is known of a request so far, if it is being logged. */
export function accessOf(response: Watched): Access | undefined {
  return response[ACCESS];
}

/** Logs the requests that it is shown. */
export class AccessLog {
  readonly #log: Logger;

  constructor(log: Logger) {
    this.#log = log;
  }

  /** Call it as soon as the request's headers are in. */
  watch(response: Watched): void {
    const access = new Access();
    response[ACCESS] = access;
    const write = (): void => this.#log.info(access.fields(response), ACCESS_MESSAGE);
    response.on('close', write);
    if (response.socket !== null) return;
    // A pipelined request waits for its turn. If the client leaves before then, only the request closes.
    response.req.on('close', write);
    response.on('socket', () => response.req.off('close', write));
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

  /** The log leaves out those that are undefined. */
  fields(response: ServerResponse): object {
    const request = response.req;
    // A WebSocket's 101 is written straight to the socket, so its response never starts or ends.
    const isTunnel = this.#answer?.socket !== undefined;
    const status = isTunnel ? 101 : response.headersSent ? response.statusCode : undefined;
    return {
      method: request.method,
      requestHost: hostOf(request),
      route: this.#route?.path,
      service: this.#route?.service.circuit.name,
      status,
      source: status && (this.#answer ? 'service' : (this.#reply?.source ?? 'gateway')),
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

import type { ServerResponse } from 'node:http';
import type { StandIn } from '../../circuit/contract.js';
import { isSafe } from '../../http/methods.js';
import { CallFailedError } from '../../index.js';
import type { RawHeaders } from '../headers.js';
import type { Answer } from '../service/answer.js';
import { writeHead } from './head.js';
import type { Reply } from './reply.js';

/** A fixed answer for when the service cannot give one. It has `json` or `body`, or neither. */
export interface Fallback {
  /** 200 by default. */
  readonly status?: number | undefined;
  readonly headers?: Readonly<Record<string, string>> | undefined;
  readonly json?: unknown;
  readonly body?: string | undefined;
}

/** A route's fallback, serialized once, before any outage. */
export class FallbackReply implements Reply {
  readonly source = 'fallback';
  readonly #status: number;
  readonly #headers: RawHeaders;
  readonly #body: Buffer | undefined;
  readonly #answersWrites: boolean;

  /** `methods` are those that the route names, if it does. */
  constructor({ status = 200, headers = {}, json, body }: Fallback, methods: readonly string[] | undefined) {
    const content = json === undefined ? body : JSON.stringify(json);
    const type = json === undefined ? 'text/plain; charset=utf-8' : 'application/json';
    this.#status = status;
    this.#body = content === undefined ? undefined : Buffer.from(content);
    const fields = Object.entries({
      ...(content !== undefined && { 'Content-Type': type }),
      // A cache further on would go on serving it after the outage.
      'Cache-Control': 'no-store',
      ...headers,
      'Recloser-Source': this.source,
      ...(status !== 204 && status !== 304 && { 'Content-Length': String(this.#body?.length ?? 0) }),
    });
    // Of two names that differ only in case, the later one wins.
    this.#headers = [...new Map(fields.map((field) => [field[0].toLowerCase(), field])).values()].flat();
    // A write that was lost must not look like a success, unless its route asks for that by naming its method.
    this.#answersWrites = methods !== undefined || status >= 400;
  }

  /** The `fallback` option for a request with this method, or nothing if the fallback may not answer it. */
  for(method: string): StandIn | undefined {
    return this.#answersWrites || isSafe(method) ? this.#standIn : undefined;
  }

  sendTo(response: ServerResponse): void {
    writeHead(response, this.#status, this.#headers).end(this.#body);
  }

  /** The circuit leaves a failed answer to the fallback, which has no use for its body. */
  readonly #standIn = (error: unknown): Reply => {
    if (error instanceof CallFailedError) (error.value as Answer).drain();
    return this;
  };
}

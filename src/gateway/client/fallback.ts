import type { ServerResponse } from 'node:http';
import { isSafe } from '../../http/methods.js';

/** A fixed answer for when the service cannot give one. It has `json` or `body`, or neither. */
export interface Fallback {
  /** 200 by default. */
  readonly status?: number | undefined;
  readonly headers?: Readonly<Record<string, string>> | undefined;
  readonly json?: unknown;
  readonly body?: string | undefined;
}

/** A write that was lost must not look like a success, unless its route asks for that by naming its method. */
export function mayAnswer({ status = 200 }: Fallback, method: string, named: readonly string[] | undefined): boolean {
  return named !== undefined || status >= 400 || isSafe(method);
}

/** Answers in the service's place with the route's fallback. */
export function sendFallback(response: ServerResponse, { status = 200, headers = {}, json, body }: Fallback): void {
  const content = json === undefined ? body : JSON.stringify(json);
  if (content !== undefined) {
    response.setHeader('Content-Type', json === undefined ? 'text/plain; charset=utf-8' : 'application/json');
  }
  // A cache further on would go on serving it after the outage.
  response.setHeader('Cache-Control', 'no-store');
  for (const [name, value] of Object.entries(headers)) response.setHeader(name, value);
  response.setHeader('Recloser-Source', 'fallback');
  response.statusCode = status;
  response.end(content);
}

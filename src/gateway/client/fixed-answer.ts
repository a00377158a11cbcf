import type { ServerResponse } from 'node:http';
import type { RawHeaders } from '../headers.js';
import { writeHead } from './head.js';

/** An answer that is written in the config: a fallback, or a backlog's `answer`. It has `json` or `body`, or neither. */
export interface FixedAnswer {
  /** 200 by default. */
  readonly status?: number | undefined;
  readonly headers?: Readonly<Record<string, string>> | undefined;
  readonly json?: unknown;
  readonly body?: string | undefined;
}

/** Serializes the answer once, and gives the function that sends it. `source` is its `Recloser-Source`. */
export function senderOf(answer: FixedAnswer, source: string): (response: ServerResponse) => void {
  const { status = 200, headers = {}, json, body } = answer;
  const content = json === undefined ? body : JSON.stringify(json);
  const type = json === undefined ? 'text/plain; charset=utf-8' : 'application/json';
  const bytes = content === undefined ? undefined : Buffer.from(content);
  const fields = Object.entries({
    ...(content !== undefined && { 'Content-Type': type }),
    // A cache further on would go on serving it after the outage.
    'Cache-Control': 'no-store',
    ...headers,
    'Recloser-Source': source,
    ...(status !== 204 && status !== 304 && { 'Content-Length': String(bytes?.length ?? 0) }),
  });
  // Of two names that differ only in case, the later one wins.
  const raw: RawHeaders = [...new Map(fields.map((field) => [field[0].toLowerCase(), field])).values()].flat();
  return (response) => void writeHead(response, status, raw).end(bytes);
}

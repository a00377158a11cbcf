import { type ServerResponse, STATUS_CODES } from 'node:http';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { allowed, html } from './dashboard.js';
import type { AdminProblem } from './problem.js';
import type { Problem } from './views.js';

/** A whole answer of the admin port. */
export interface Reply {
  readonly status: number;
  readonly type: string;
  readonly body: string | Uint8Array;
  readonly headers?: Readonly<Record<string, string>>;
}

const CONTENT_SECURITY_POLICY = [
  "default-src 'none'",
  allowed,
  'img-src data:',
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
].join('; ');

const SAFETY_HEADERS = {
  'cache-control': 'no-store',
  'content-security-policy': CONTENT_SECURITY_POLICY,
  'cross-origin-resource-policy': 'same-origin',
  // With `no-referrer`, a browser may send `Origin: null` for the page's own POSTs.
  'referrer-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
  'x-frame-options': 'DENY',
};

export const PAGE_REPLY: Reply = { status: 200, type: 'text/html; charset=utf-8', body: html };

export function textReply(status: number, line: string): Reply {
  return { status, type: 'text/plain; charset=utf-8', body: `${line}\n` };
}

export function jsonReply(value: object): Reply {
  return { status: 200, type: 'application/json', body: JSON.stringify(value) };
}

const SLICE_MS = 3;

/** A JSON object of `head` and long `lists`. It is made in slices, so that no call waits long for the event loop. */
export async function listsReply(head: object, lists: Record<string, AsyncIterable<object>>): Promise<Reply> {
  const parts = [Buffer.from(JSON.stringify(head).slice(0, -1))];
  let sliceStart = performance.now();
  for (const [name, items] of Object.entries(lists)) {
    parts.push(Buffer.from(`,${JSON.stringify(name)}:[`));
    let separator = '';
    for await (const item of items) {
      parts.push(Buffer.from(separator + JSON.stringify(item)));
      separator = ',';
      if (performance.now() - sliceStart < SLICE_MS) continue;
      await nextTurn();
      sliceStart = performance.now();
    }
    parts.push(Buffer.from(']'));
  }
  return { status: 200, type: 'application/json', body: Buffer.concat([...parts, Buffer.from('}')]) };
}

export function problemReply({ status, code, message, headers }: AdminProblem): Reply {
  const problem: Problem = { title: STATUS_CODES[status] as string, status, detail: message, code };
  return { status, type: 'application/problem+json', body: JSON.stringify(problem), headers };
}

export function send(response: ServerResponse, { status, type, body, headers }: Reply): void {
  const content = { 'content-type': type, 'content-length': Buffer.byteLength(body) };
  response.writeHead(status, { ...SAFETY_HEADERS, ...content, ...headers }).end(body);
}

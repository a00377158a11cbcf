// What the admin API's endpoints are made of: their parameters, their log and their responses.
import { type IncomingMessage, type ServerResponse, STATUS_CODES } from 'node:http';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { allowed, html } from '../dashboard.js';
import type { Problem } from '../views.js';
import type { Access } from './guard.js';
import { AdminProblem } from './problem.js';

/** What the admin port does at one path. */
export interface Endpoint {
  readonly methods: readonly string[];
  /** It needs no token. */
  readonly isPublic?: boolean;
  /** The read token may use it. That is so if it changes nothing, and tells nothing of any one entry. */
  readonly isForReaders: boolean;
  respond(query: URLSearchParams, request: IncomingMessage, access: Access): AdminResponse | Promise<AdminResponse>;
}

/** An endpoint that changes nothing. */
export function get(respond: Endpoint['respond']): Endpoint {
  return { methods: ['GET', 'HEAD'], isForReaders: true, respond };
}

/** An endpoint that shows entries, or answers to a key and so confirms a guess of it. */
export function getPrivate(respond: Endpoint['respond']): Endpoint {
  return { ...get(respond), isForReaders: false };
}

/** An endpoint that changes something, and so must be out of reach of a link or a prefetch. */
export function post(respond: Endpoint['respond']): Endpoint {
  return { methods: ['POST'], isForReaders: false, respond };
}

export function required(query: URLSearchParams, name: string): string {
  const [value, another] = query.getAll(name);
  if (value && another === undefined) return value;
  throw new AdminProblem('BAD_REQUEST', `The query needs one ${name}.`);
}

/** Hears what operators change, and of the admin port's own errors. pino's logger is one, and so is `console`. */
export interface AdminLog {
  /** An operator has changed something. */
  info(fields: object, message: string): void;
  /** A change was not confirmed by its store. */
  warn(fields: object, message: string): void;
  /** A request could not be answered. */
  error(fields: object, message: string): void;
}

/** A whole answer of the admin port. */
export interface AdminResponse {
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

export const PAGE_RESPONSE: AdminResponse = { status: 200, type: 'text/html; charset=utf-8', body: html };

export function textResponse(status: number, line: string): AdminResponse {
  return { status, type: 'text/plain; charset=utf-8', body: `${line}\n` };
}

export function jsonResponse(value: object): AdminResponse {
  return { status: 200, type: 'application/json', body: JSON.stringify(value) };
}

const SLICE_MS = 3;

/** A JSON object of `head` and long `lists`. It is made in slices, so that no call waits long for the event loop. */
export async function listsResponse(
  head: object,
  lists: Record<string, AsyncIterable<object>>,
): Promise<AdminResponse> {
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

export function problemResponse({ status, code, message, headers }: AdminProblem): AdminResponse {
  const problem: Problem = { title: STATUS_CODES[status] as string, status, detail: message, code };
  return { status, type: 'application/problem+json', body: JSON.stringify(problem), headers };
}

export function send(response: ServerResponse, { status, type, body, headers }: AdminResponse): void {
  const content = { 'content-type': type, 'content-length': Buffer.byteLength(body) };
  response.writeHead(status, { ...SAFETY_HEADERS, ...content, ...headers }).end(body);
}

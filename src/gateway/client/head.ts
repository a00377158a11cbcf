import { type ServerResponse, STATUS_CODES } from 'node:http';
import type { Socket } from 'node:net';
import type { RawHeaders } from '../headers.js';
import { closeAfter } from '../internals/node-http.js';

/** Gives an answer's final headers. It must not change its argument, which a stale answer may share. */
export type HeaderEdit = (headers: RawHeaders) => RawHeaders;

const edits = new WeakMap<ServerResponse, HeaderEdit>();
const ending = new WeakSet<Socket>();

/** Has `edit` applied to whichever answer this request gets, be it the service's, a reply or a problem. */
export function editHeaders(response: ServerResponse, edit: HeaderEdit): void {
  edits.set(response, edit);
}

/** Has the next answer that begins on this connection say `Connection: close`, even if its request is in already. */
export function endWithNextAnswer(connection: Socket): void {
  ending.add(connection);
}

/**
 * Begins an answer. Every answer goes through here, with its headers as one array. Mixing that with `setHeader` would
 * make Node 20 keep only the last of a repeated header, such as `Set-Cookie`.
 */
export function writeHead(
  response: ServerResponse,
  status: number,
  headers: RawHeaders,
  statusText = STATUS_CODES[status],
): ServerResponse {
  if (ending.has(response.req.socket)) closeAfter(response);
  return response.writeHead(status, statusText, edits.get(response)?.(headers) ?? headers);
}

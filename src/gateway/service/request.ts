import type { Socket } from 'node:net';
import type { Readable } from 'node:stream';
import { isIdempotent } from '../../http/methods.js';
import { RequestError } from '../errors.js';
import type { RawHeaders } from '../headers.js';

/** A request for a service. */
export interface ServiceRequest {
  readonly method: string;
  /** The path and query, to go after the service's own path. The path is empty if the request is for that very one. */
  readonly path: string;
  /** End-to-end headers only, without `Host`. */
  readonly headers: RawHeaders;
  /** A stream can be sent only once. Time spent waiting for its bytes is not held against the service. */
  readonly body: Buffer | Readable | undefined;
  /** Whether it may arrive twice. By default its method says. */
  readonly mayRepeat?: boolean | undefined;
  /** The connection of the client that waits for the answer. A replay has none. */
  readonly client?: Socket | undefined;
  /** What was stripped from the client's path, and so belongs in front of the paths in its answer's headers. */
  readonly prefix?: string | undefined;
  /** Replaces the service's timeout in `Service.call`. */
  readonly timeout?: number | false | undefined;
  /** The protocol that the service is asked to switch to. */
  readonly upgrade?: 'websocket' | undefined;
}

const SENDABLE_PATH = /^[!-\xff]*$/;
const TOKEN = /^[\w!#$%&'*+.^`|~-]+$/;

/** Whether the request can be sent again, and does no harm if it then arrives twice. */
export function isRepeatable({ method, body, mayRepeat = isIdempotent(method) }: ServiceRequest): boolean {
  return mayRepeat && (body === undefined || Buffer.isBuffer(body));
}

/** Refuses what node:http lets in and undici will not send: a tab in the path, say, or a space in a header's name. */
export function checkSendable({ path, headers }: Pick<ServiceRequest, 'path' | 'headers'>): void {
  const hasValidNames = headers.every((text, index) => index % 2 === 1 || TOKEN.test(text));
  if (!hasValidNames || !SENDABLE_PATH.test(path)) throw new RequestError('BAD_REQUEST');
}

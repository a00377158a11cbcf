import type { Readable } from 'node:stream';
import type { RawHeaders } from './headers.js';

/** A request for a service, as plain data that owes nothing to a client's connection. */
export interface ServiceRequest {
  readonly method: string;
  /** The path and query, to go after the service's own path. */
  readonly path: string;
  /** End-to-end headers only, without `Host`. */
  readonly headers: RawHeaders;
  /** A stream can be sent only once. Time spent waiting for its bytes is not held against the service. */
  readonly body: Buffer | Readable | undefined;
}

const IDEMPOTENT_METHODS = new Set(['GET', 'HEAD', 'OPTIONS', 'TRACE', 'PUT', 'DELETE']);

/** Whether the request can be sent again, and does no harm if it then arrives twice. */
export function isRepeatable({ method, body }: ServiceRequest): boolean {
  return IDEMPOTENT_METHODS.has(method) && (body === undefined || Buffer.isBuffer(body));
}

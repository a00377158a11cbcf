import type { IncomingMessage } from 'node:http';
import type { Reply } from './reply.js';

/** What the admin port does at one path. */
export interface Endpoint {
  readonly methods: readonly string[];
  /** It needs no token. */
  readonly isPublic?: boolean;
  reply(query: URLSearchParams, request: IncomingMessage): Reply | Promise<Reply>;
}

/** An endpoint that changes nothing. */
export function get(reply: Endpoint['reply']): Endpoint {
  return { methods: ['GET', 'HEAD'], reply };
}

/** An endpoint that changes something, and so must be out of reach of a link or a prefetch. */
export function post(reply: Endpoint['reply']): Endpoint {
  return { methods: ['POST'], reply };
}

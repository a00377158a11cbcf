// A subscription is a WebSocket, or an event stream that a client has asked for with a GET. It never ends by itself, and
// its client reconnects. So a gateway that stops ends it, where it would wait for any other answer.
import type { IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { isEventStream } from '../../http/stale-rule.js';
import { headerValue } from '../headers.js';
import type { Answer } from '../service/answer.js';

/** For each client's connection that carries a subscription, the function that ends it. */
export const subscriptions = new WeakMap<Socket, () => void>();

/**
 * Whether this is an exchange such as `EventSource` makes. Any other answer in that format, such as a language model's
 * to a POST, has an end, and would look whole if it were ended early.
 */
export function isEventSubscription({ method, headers }: IncomingMessage, answer: Answer): boolean {
  return (
    method === 'GET' &&
    isEventStream(headerValue(answer.headers, 'content-type')) &&
    headerValue(answer.headers, 'content-length') === undefined &&
    (headers.accept ?? '').split(',').some((type) => isEventStream(type.trim()))
  );
}

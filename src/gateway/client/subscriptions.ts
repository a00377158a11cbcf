// A subscription is a WebSocket, or an event stream that a client has asked for with a GET. It never ends by itself, and
// its client reconnects. So a gateway that stops ends it, where it would wait for any other answer.
import type { IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { isEventStream } from '../../http/stale-rule.js';
import { headerValue, type RawHeaders } from '../headers.js';
import type { Answer } from '../service/answer.js';
import { FrameBoundaries } from './boundaries.js';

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

/** A close frame with the code 1001, which says that the server is going down. */
const GOING_AWAY = Buffer.from([0x88, 2, 0x03, 0xe9]);

/** Passes on a service's 101, and then the bytes of both sides, each no faster than the other takes them. */
export function tunnel(client: Socket, service: Duplex, headers: RawHeaders): void {
  const fields = headers.map((text, index) => (index % 2 === 0 ? `${text}: ` : `${text}\r\n`)).join('');
  const head = `HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n${fields}\r\n`;
  client.write(head, 'latin1');

  // Bytes in either direction pass the client's socket, so its idle limit serves for both.
  client.on('timeout', () => client.destroy());
  client.on('close', () => service.destroy());
  // The service's last frames, such as the reason for closing, may still be on their way to the client.
  if (service.destroyed) client.destroySoon();
  else service.on('close', () => client.destroySoon());
  client.pipe(service);
  passFrames(service, client);
}

/**
 * At a stop, the client gets a close frame in place of the service's next frame. All that the client sends still reaches
 * the service, and last of all its own close frame. The service then closes the connection.
 */
function passFrames(service: Duplex, client: Socket): void {
  const frames = new FrameBoundaries();
  const closeIfEnded = (): void => {
    if (frames.hasEnded && !frames.hasCloseFrame && client.writable) client.write(GOING_AWAY);
  };
  service.on('data', (chunk: Buffer) => {
    if (frames.hasEnded) return;
    if (!client.write(frames.take(chunk))) service.pause();
    closeIfEnded();
  });
  service.on('end', () => client.end());
  client.on('drain', () => service.resume());
  subscriptions.set(client, () => {
    frames.endAtNext();
    closeIfEnded();
  });
}

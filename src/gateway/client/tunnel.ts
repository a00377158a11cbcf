import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import type { RawHeaders } from '../headers.js';
import { FrameBoundaries } from './boundaries.js';
import { subscriptions } from './subscriptions.js';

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

import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import type { RawHeaders } from '../headers.js';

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
  client.pipe(service).pipe(client);
}

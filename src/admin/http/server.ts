// What the port for clients and the admin port share: each speaks either HTTP or HTTPS.
import { createServer, type IncomingMessage, type Server, type ServerOptions } from 'node:http';
import { createServer as createHttpsServer, Server as HttpsServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { TLSSocket } from 'node:tls';
import type { Certificate } from './listen-address.js';

/** An HTTPS server if there is a certificate. A handshake gets as long as a request's headers do. */
export function createHttpServer(options: ServerOptions & { headersTimeout: number }, tls?: Certificate): Server {
  if (tls === undefined) return createServer(options);
  return createHttpsServer({ ...options, ...tls, handshakeTimeout: options.headersTimeout });
}

/** New connections get this certificate, and open ones go on. The server must have been made with one. */
export function replaceCertificate(server: Server, tls: Certificate): void {
  if (!(server instanceof HttpsServer)) throw new TypeError('A server that began without TLS takes no certificate');
  server.setSecureContext(tls);
}

/** The URL of a server that listens. */
export function urlOf(server: Server): string {
  const { family, address, port } = server.address() as AddressInfo;
  return `${server instanceof HttpsServer ? 'https' : 'http'}://${family === 'IPv6' ? `[${address}]` : address}:${port}`;
}

/** The scheme of the connection that the request came on. */
export function schemeOf({ socket }: IncomingMessage): 'http' | 'https' {
  return socket instanceof TLSSocket ? 'https' : 'http';
}

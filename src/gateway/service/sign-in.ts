// NTLM and Negotiate sign in a whole connection, so that its later requests need no credentials (RFC 4559).
// That is safe only while the connection has one user, and a proxy sends many users' requests over one.
// A proxy is known only by its headers. One that sets none of them would let its users share a sign-in.
import type { IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { isNamed, type RawHeaders } from '../headers.js';

const CONNECTION_SCHEME = /^\s*(ntlm|negotiate|nego2|kerberos)(\s|$)/i;

const PROXY_HEADERS = ['x-forwarded-for', 'forwarded', 'via', 'x-forwarded-host', 'x-forwarded-proto', 'x-real-ip'];

const proxyConnections = new WeakSet<Socket>();

/** The scheme, in lower case, with which these headers sign in their connection, if they do. */
export function signInScheme(headers: RawHeaders): string | undefined {
  for (let i = 0; i < headers.length; i += 2) {
    const name = headers[i] as string;
    const isCredential = isNamed(name, 'authorization') || isNamed(name, 'proxy-authorization');
    const scheme = isCredential && CONNECTION_SCHEME.exec(headers[i + 1] as string)?.[1];
    if (scheme) return scheme.toLowerCase();
  }
  return undefined;
}

export function signsInConnection(headers: RawHeaders): boolean {
  return signInScheme(headers) !== undefined;
}

/** Takes a connection for a proxy's from the first of its requests that has come through one. */
export function noteProxy({ headers, socket }: IncomingMessage): void {
  if (PROXY_HEADERS.some((name) => headers[name] !== undefined)) proxyConnections.add(socket);
}

/** `client` itself if a sign-in may outlast its request there, and `undefined` for a proxy's connection. */
export function unlessShared(client: Socket | undefined): Socket | undefined {
  return client && proxyConnections.has(client) ? undefined : client;
}

import type { IncomingMessage } from 'node:http';
import { schemeOf } from '../admin/http/server.js';
import type { Trust } from './trusted-proxies.js';

/** Names and values in turn, as on the wire: case, order and repeats are kept, and a character is a byte. */
export type RawHeaders = string[];

/** Tells the service when a replayed request was stored. Only the gateway sets it, so a client's is dropped. */
export const QUEUED_AT = 'recloser-queued-at';

// One scheme, or one for each proxy on the way. Some proxies name a WebSocket's.
const SCHEMES = /^(?:https?|wss?)(?:[ \t]*,[ \t]*(?:https?|wss?))*$/i;

/** The headers that the service gets for a client's request. `Host` is left for the service's URL to give. */
export function requestHeaders(request: IncomingMessage, trust: Trust): RawHeaders {
  const headers: RawHeaders = [];
  let forwardedFor = '';
  let via = '';
  let proto = '';
  let host = '';
  forEachEndToEnd(request.rawHeaders, (key, name, value) => {
    switch (key) {
      case 'x-forwarded-for':
        forwardedFor += `${value}, `;
        break;
      case 'via':
        via = listOf(via, value);
        break;
      case 'x-forwarded-proto':
        if (trust !== 'none') proto = listOf(proto, value);
        break;
      case 'x-forwarded-host':
        if (trust === 'proto-and-host') host = listOf(host, value);
        break;
      case 'expect':
      case 'host':
      case QUEUED_AT:
        break;
      default:
        headers.push(name, value);
    }
  });
  headers.push('X-Forwarded-For', forwardedFor + (request.socket.remoteAddress ?? 'unknown'));
  headers.push('X-Forwarded-Proto', proto !== '' && SCHEMES.test(proto) ? proto : schemeOf(request));
  const forwardedHost = host || request.headers.host;
  if (forwardedHost !== undefined) headers.push('X-Forwarded-Host', forwardedHost);
  // RFC 9110 §7.6.3 lets a pseudonym stand for the gateway's host.
  headers.push('Via', listOf(via, `${request.httpVersion} recloser`));
  return headers;
}

/** Whether `requestHeaders` drops the header `key`, given in lower case, or gives it a value of the gateway's making. */
export function isReplaced(key: string): boolean {
  return isHopByHop(key) || ['expect', QUEUED_AT, 'via', 'x-forwarded-for', 'x-forwarded-proto'].includes(key);
}

// Those that a client or an earlier proxy sent can name internal addresses just as the gateway's own do.
const FORWARDING = new RegExp(`^(?:x-forwarded-.*|forwarded|via|x-real-ip|${QUEUED_AT})$`, 'i');

/** A copy of `raw` that says nothing of the way that the request has come. */
export function withoutForwarding(raw: RawHeaders): RawHeaders {
  const headers: RawHeaders = [];
  for (let i = 0; i < raw.length; i += 2) {
    const name = raw[i] as string;
    if (!FORWARDING.test(name)) headers.push(name, raw[i + 1] as string);
  }
  return headers;
}

function listOf(earlier: string, value: string): string {
  return earlier && value ? `${earlier}, ${value}` : earlier || value;
}

/** The headers that a client gets for the service's answer. */
export function answerHeaders(received: readonly Buffer[]): RawHeaders {
  const raw = received.map((bytes) => bytes.toString('latin1'));
  const headers: RawHeaders = [];
  const length: RawHeaders = [];
  forEachEndToEnd(raw, (key, name, value) => (key === 'content-length' ? length : headers).push(name, value));
  // The length goes last: node:http re-encodes a Content-Disposition that follows it, and throws if that is not ASCII.
  for (const text of length) headers.push(text);
  return headers;
}

/** Whether `name` is that of the header `key`, given in lower case. The length rules out most names at little cost. */
export function isNamed(name: string, key: string): boolean {
  return name.length === key.length && name.toLowerCase() === key;
}

/** All the values of the header `key`, given in lower case, as one list. */
export function headerValue(raw: RawHeaders, key: string): string | undefined {
  let list: string | undefined;
  for (let i = 0; i < raw.length; i += 2) {
    if (isNamed(raw[i] as string, key)) list = list === undefined ? raw[i + 1] : `${list}, ${raw[i + 1]}`;
  }
  return list;
}

/** The first item of a header that proxies add to, such as `X-Forwarded-Host`. It is empty if there is none. */
export function firstValue(raw: RawHeaders, key: string): string {
  return headerValue(raw, key)?.split(',')[0]?.trim() ?? '';
}

/** A copy of `raw` in which `value` is the only value of the header `key`, given in lower case. */
export function withHeader(raw: RawHeaders, key: string, value: string): RawHeaders {
  const headers = [key, value];
  for (let i = 0; i < raw.length; i += 2) {
    const name = raw[i] as string;
    if (!isNamed(name, key)) headers.push(name, raw[i + 1] as string);
  }
  return headers;
}

function forEachEndToEnd(raw: RawHeaders, visit: (key: string, name: string, value: string) => void): void {
  const named = namedByConnection(raw);
  for (let i = 0; i < raw.length; i += 2) {
    const name = raw[i] as string;
    const key = name.toLowerCase();
    if (!isHopByHop(key) && !named.includes(key)) visit(key, name, raw[i + 1] as string);
  }
}

/** RFC 9110 §7.6.1, and `Trailer`, since the trailers that it announces are not passed on. */
function isHopByHop(key: string): boolean {
  // A set would have to hash each name first.
  switch (key) {
    case 'connection':
    case 'keep-alive':
    case 'proxy-connection':
    case 'te':
    case 'trailer':
    case 'transfer-encoding':
    case 'upgrade':
      return true;
    default:
      return false;
  }
}

function namedByConnection(raw: RawHeaders): string[] {
  const keys: string[] = [];
  for (let i = 0; i < raw.length; i += 2) {
    const value = raw[i + 1] as string;
    // Nearly every message says only `keep-alive`, which is dropped anyway.
    if (value === 'keep-alive' || !isNamed(raw[i] as string, 'connection')) continue;
    for (const token of value.split(',')) keys.push(token.trim().toLowerCase());
  }
  return keys;
}

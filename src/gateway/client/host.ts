import type { IncomingMessage } from 'node:http';
import { isNamed } from '../headers.js';

// RFC 3986's host and port, but for the comma, which would make `X-Forwarded-Host` a list of two.
const HOST = /^(?:\[[\w:.%~-]+\]|[\w!$&'()*+;=.%~-]*)(?::\d*)?$/;

/**
 * Whether the request has one valid `Host`, as RFC 9112 §3.2 requires. Only HTTP/1.0 may have none.
 * With two, a proxy in front of the gateway may have checked one, and the service would be told the other.
 */
export function hasValidHost({ rawHeaders, httpVersion }: IncomingMessage): boolean {
  let host: string | undefined;
  for (let i = 0; i < rawHeaders.length; i += 2) {
    if (!isNamed(rawHeaders[i] as string, 'host')) continue;
    if (host !== undefined) return false;
    host = rawHeaders[i + 1] as string;
  }
  return host === undefined ? httpVersion === '1.0' : HOST.test(host);
}

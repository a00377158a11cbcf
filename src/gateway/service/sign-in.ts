import type { RawHeaders } from '../headers.js';

const CREDENTIALS_HEADER = /^(proxy-)?authorization$/i;
const CONNECTION_SCHEME = /^\s*(ntlm|negotiate|nego2|kerberos)(\s|$)/i;

/** Whether these headers sign in the whole connection, so that its later requests need no credentials (RFC 4559). */
export function signsInConnection(headers: RawHeaders): boolean {
  for (let i = 0; i < headers.length; i += 2) {
    const name = headers[i] as string;
    // Every request comes this way, and the length rules out most names at once.
    if (name.length !== 'authorization'.length && name.length !== 'proxy-authorization'.length) continue;
    if (CREDENTIALS_HEADER.test(name) && CONNECTION_SCHEME.test(headers[i + 1] as string)) return true;
  }
  return false;
}

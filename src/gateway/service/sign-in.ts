import { isNamed, type RawHeaders } from '../headers.js';

const CONNECTION_SCHEME = /^\s*(ntlm|negotiate|nego2|kerberos)(\s|$)/i;

/** Whether these headers sign in the whole connection, so that its later requests need no credentials (RFC 4559). */
export function signsInConnection(headers: RawHeaders): boolean {
  for (let i = 0; i < headers.length; i += 2) {
    const name = headers[i] as string;
    const isCredential = isNamed(name, 'authorization') || isNamed(name, 'proxy-authorization');
    if (isCredential && CONNECTION_SCHEME.test(headers[i + 1] as string)) return true;
  }
  return false;
}

// The one wording of a circuit's last failure, for the page, the commands and the log.
import type { CircuitSnapshot } from '../index.js';

type Failure = NonNullable<CircuitSnapshot['lastFailure']>;

/** The first that matches counts. */
const MEANINGS: readonly (readonly [code: RegExp, meaning: string])[] = [
  [/^PROXY_407$/, 'the proxy wants other credentials'],
  [/^PROXY_/, 'the proxy gave no tunnel'],
  [/^(CALL_TIMEOUT|UND_ERR_HEADERS_TIMEOUT)$/, 'no answer in time'],
  [/^(UND_ERR_CONNECT_TIMEOUT|ETIMEDOUT)$/, 'the connection timed out'],
  [/^HEALTH_CHECK_FAILED$/, 'the health check gave false'],
  [/^ECONNREFUSED$/, 'the connection was refused'],
  [/^(UND_ERR_SOCKET|EPIPE)$/, 'the connection ended without a usable answer'],
  [/^ECONNRESET$/, 'the connection was reset'],
  [/^ENOTFOUND$/, 'no such host is known'],
  [/^EAI_AGAIN$/, 'the host name could not be looked up'],
  [/^E(HOST|NET)UNREACH$/, 'there is no route to the host'],
  [/^(E[MN]FILE|EADDRNOTAVAIL|ENOBUFS|ENOMEM)$/, 'no socket could be opened on this side'],
  [/^(HPE_.*|HTTPParserError)$/, 'the answer was not valid HTTP'],
  [/^UND_ERR_HEADERS_OVERFLOW$/, "the answer's headers were too large"],
  [/^CERT_HAS_EXPIRED$/, 'the certificate has expired'],
  [/^ERR_TLS_CERT_ALTNAME_INVALID$/, 'the certificate is for another host'],
  [/^(ERR_SSL_|ERR_TLS_|EPROTO$)/, 'the TLS handshake failed'],
  [/^CERT_|SELF_SIGNED|^UNABLE_TO_(GET_ISSUER|VERIFY)/, 'the certificate is not trusted'],
];

/** What to search or filter by: the status, or else the error's code, or else its name. */
export function failureCode({ status, code, name }: Failure): number | string | undefined {
  return status ?? code ?? name;
}

/** Its code or status as text, and what that means if it needs saying. */
export function explainFailure(failure: Failure): { readonly label: string; readonly meaning: string | undefined } {
  const code = failureCode(failure) ?? 'unknown';
  const label = typeof code === 'number' ? `HTTP ${code}` : code;
  return { label, meaning: MEANINGS.find(([pattern]) => pattern.test(label))?.[1] };
}

/** Such as "HTTP 503", or "ECONNREFUSED, the connection was refused". */
export function failureInWords(failure: Failure): string {
  const { label, meaning } = explainFailure(failure);
  return meaning ? `${label}, ${meaning}` : label;
}

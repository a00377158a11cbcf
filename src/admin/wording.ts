// Numbers, times and failures in words, for the page, the commands and the log.
import type { CircuitSnapshot } from '../index.js';

const UNITS = [
  ['d', 86_400],
  ['h', 3_600],
  ['min', 60],
  ['s', 1],
] as const;

/** Its two largest units, such as "3 min 20 s". */
export function duration(milliseconds: number): string {
  let rest = Math.max(0, Math.round(milliseconds / 1_000));
  const parts: string[] = [];
  for (const [unit, seconds] of UNITS) {
    if (parts.length > 0 || rest >= seconds) parts.push(`${Math.floor(rest / seconds)} ${unit}`);
    rest %= seconds;
  }
  const largest = parts.slice(0, 2).filter((part) => !part.startsWith('0'));
  return largest.join(' ') || '0 s';
}

/** The same in the units that the commands' flags take, such as "3m 20s". */
export function shortDuration(milliseconds: number): string {
  return duration(milliseconds).replace(/ ([a-z])[a-z]*/g, '$1');
}

/** Rounded up, so that it never reads 0 while there is time left. */
export function countdown(milliseconds: number): string {
  return duration(Math.ceil(milliseconds / 1_000) * 1_000);
}

/** In the reader's time zone, with the date unless that is today's. */
export function timeOfDay(time: number): string {
  const date = new Date(time);
  const clock = date.toLocaleTimeString('en-GB');
  if (date.toDateString() === new Date().toDateString()) return clock;
  return `${date.toLocaleDateString('en-GB', { day: 'numeric', month: 'short' })} ${clock}`;
}

export function figure(value: number): string {
  return value.toLocaleString('en', { maximumFractionDigits: 1 });
}

export function count(value: number, one: string, many = `${one}s`): string {
  return `${figure(value)} ${value === 1 ? one : many}`;
}

export function size(bytes: number): string {
  if (bytes < 2 ** 10) return `${bytes} B`;
  return bytes < 2 ** 20 ? `${figure(bytes / 2 ** 10)} KiB` : `${figure(bytes / 2 ** 20)} MiB`;
}

export function sentence(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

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

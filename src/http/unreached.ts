import { answerOf, wasRedirected } from './answer.js';
import { type ErrorFacts, isCausedBy, matches } from './causes.js';

/** Codes that arise only while a connection is being made, to the service or through a proxy. */
const NO_CONNECTION = /^(ECONNREFUSED|ENOTFOUND|EAI_\w+|UND_ERR_(CONNECT_TIMEOUT|PRX_TLS)|ERR_PROXY_TUNNEL)$/;

/** Node's codes for a certificate that it does not accept. */
const BAD_CERTIFICATE: readonly RegExp[] = [
  /^(CERT|CRL)_(HAS_EXPIRED|NOT_YET_VALID|SIGNATURE_FAILURE|REVOKED|UNTRUSTED|REJECTED|CHAIN_TOO_LONG)$/,
  /^UNABLE_TO_(GET_ISSUER_CERT(_LOCALLY)?|GET_CRL|VERIFY_LEAF_SIGNATURE|DECODE_ISSUER_PUBLIC_KEY)$/,
  /^(DEPTH_ZERO_SELF_SIGNED_CERT|SELF_SIGNED_CERT_IN_CHAIN|ERR_TLS_CERT_ALTNAME_INVALID|HOSTNAME_MISMATCH)$/,
  /^(INVALID_CA|INVALID_PURPOSE|PATH_LENGTH_EXCEEDED|ERROR_IN_CERT_NOT_(BEFORE|AFTER)_FIELD)$/,
];

/** Failures to connect whose code, such as `EPROTO` or `ECONNRESET`, also arises in the middle of a request. */
const FAILED_SETUP: readonly RegExp[] = [
  /SSL routines:.*(wrong version number|packet length too long|unsupported protocol|key too small|legacy renegotiation)/,
  /SSL routines:.*(handshake failure|protocol version|unrecognized name|no application protocol|unknown ca|certificate)/,
  /socket disconnected before secure TLS connection was established/,
  /^(Proxy response \(\d+\) !== 200 when HTTP Tunneling|tunneling socket could not be established)/,
];

/** Deno's errors have no code. The message gives the URL, and the step that failed. */
const DENO_NO_CONNECTION = /^error sending request for url \((\S+)\): client error \(Connect\)/;

/** The URL that Deno's or Bun's fetch could not connect to. After a redirect, Bun still gives the first URL. */
export function unreachedUrl({ message, path }: ErrorFacts): URL | undefined {
  const url = matches(path, /^https?:/) ? path : DENO_NO_CONNECTION.exec(String(message))?.[1];
  return typeof url === 'string' && URL.canParse(url) ? new URL(url) : undefined;
}

/** Whether an error's code says that no connection was made, so that the service cannot have seen the request. */
function meansUnreached(code: unknown): boolean {
  return matches(code, NO_CONNECTION) || BAD_CERTIFICATE.some((pattern) => matches(code, pattern));
}

/** Whether a client's error, thrown or returned as `{ data, error }`, proves that no byte of the request was sent. */
export function provesUnsent(error: unknown): boolean {
  return isCausedBy(error, failedToConnect, (link) => isAnswered(link) || followsAnotherRequest(link));
}

function failedToConnect({ code, message, syscall, erroredSysCall, event }: ErrorFacts): boolean {
  return (
    meansUnreached(code) ||
    matches(message, DENO_NO_CONNECTION) ||
    // node-fetch renames `syscall`.
    matches(syscall ?? erroredSysCall, /^(connect|bind|getaddrinfo|query(A|Aaaa))$/) ||
    // got names the step that timed out.
    (code === 'ETIMEDOUT' && matches(event, /^(lookup|connect|secureConnect)$/)) ||
    // With no code, the words may be a service's own, which the caller has made into an error.
    (code !== undefined && FAILED_SETUP.some((pattern) => matches(message, pattern)))
  );
}

/** After a redirect, or a retry by got, the AWS SDK or Stripe, the error tells only of the last request. */
function followsAnotherRequest(error: ErrorFacts): boolean {
  const { request, $metadata } = error as { request?: { retryCount?: number }; $metadata?: { attempts?: number } };
  const wasRetried = Boolean(request?.retryCount) || ($metadata?.attempts ?? 1) > 1;
  return wasRetried || matches(error.message, /Request was retried/) || wasRedirected(error);
}

const OUT_OF_RESOURCES =
  /^(EMFILE|ENFILE|EADDRNOTAVAIL|EADDRINUSE|ENOBUFS|ENOMEM|EAI_MEMORY|ERR_MEMORY_ALLOCATION_FAILED)$/;

/** Whether this process or its machine ran out of something, so that the error says nothing of the service. */
export function isLocalTrouble(error: unknown): boolean {
  return isCausedBy(error, ranOut, isAnswered);
}

function ranOut({ code, syscall, message }: ErrorFacts): boolean {
  // A name lookup that cannot open a file may report EBUSY.
  const isLookupStarved = code === 'EBUSY' && syscall === 'getaddrinfo';
  return matches(code, OUT_OF_RESOURCES) || isLookupStarved || message === 'Array buffer allocation failed';
}

/** SDKs copy `code` and `message` from the body of an answer. They then tell of the service's trouble, not of ours. */
export function isAnswered(error: ErrorFacts): boolean {
  return Boolean(error.response) || answerOf({ error }) !== undefined;
}

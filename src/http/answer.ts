// Reads the HTTP answer out of what a client returned or threw. It goes by shape, and knows these:
//
//   { status | statusCode, headers }      fetch, ky, axios, got, undici, superagent, node:http, Octokit
//   { response }, { lastResponse }        openapi-fetch, OpenAI, Stripe, and most clients' errors
//   { $metadata: { httpStatusCode } }     the AWS SDK
//   { data, error, status, statusText }   Supabase
//   [response, body]                      SendGrid
//   { data, error }, [error, data]        Resend, and wrappers that return what a client threw
//
// Some clients keep too little. Supabase drops `Retry-After`, and with `throwOnError()` the status too. It reports a 404
// with an empty body as a 204. Stripe drops the status of an answer that is not JSON, which is then a failure.
import { statusOfAwsError } from './aws.js';
import { type ErrorFacts, isCausedBy, isError, matches } from './causes.js';
import { databaseErrorOf } from './database-errors.js';
import type { Outcome } from './outcome.js';
import { retryAfterOf } from './retry-after.js';

/** The parts of an HTTP answer that a verdict depends on. */
export interface AnswerHead {
  /** 0 if the client reports that no valid answer came. */
  readonly status: number;
  /** The wait that it asks for, as `retryAfterOf` gives it. */
  readonly retryAfter: string | undefined;
  /** The client reached this answer by following a redirect, or gave up on following one. */
  readonly isRedirected: boolean;
}

/** The fields by which clients describe an answer. Any may be missing. */
interface Carrier extends ErrorFacts {
  readonly headers?: Readonly<Record<string, unknown>>;
  readonly response?: Carrier;
  readonly lastResponse?: Carrier;
  readonly $response?: Carrier;
  readonly $metadata?: { httpStatusCode?: unknown };
  readonly request?: Carrier;
  readonly req?: Carrier;
  readonly redirects?: unknown[];
  readonly redirectUrls?: unknown[];
  readonly context?: { history?: unknown[] };
  readonly _redirectable?: Carrier;
  readonly _redirectCount?: number;
}

const NO_ANSWER: AnswerHead = { status: 0, retryAfter: undefined, isRedirected: false };

/** A client that gives up on a redirect does not say which status it had. */
const ABANDONED_REDIRECT: AnswerHead = { status: 302, retryAfter: undefined, isRedirected: true };

/** By shape, since undici, node-fetch and each realm have a `Response` class of their own. */
export function isResponse(value: unknown): value is Response {
  if (typeof value !== 'object' || value === null) return false;
  const response = value as Partial<Response>;
  try {
    return (
      typeof response.status === 'number' &&
      typeof response.ok === 'boolean' &&
      typeof response.headers?.get === 'function'
    );
  } catch {
    // A getter threw, as on a strict proxy.
    return false;
  }
}

/** The HTTP answer that a call ended with, whether it was returned or thrown. Never throws. */
export function answerOf(outcome: { readonly value?: unknown; readonly error?: unknown }): AnswerHead | undefined {
  const isThrown = 'error' in outcome;
  const result = isThrown ? outcome.error : outcome.value;
  if (typeof result !== 'object' || result === null) return undefined;
  try {
    return isThrown ? answerInError(result as Carrier) : answerInValue(result as Carrier);
  } catch {
    // A getter threw, as on a strict proxy. Then it is no HTTP answer.
    return undefined;
  }
}

/** The error that a call ended with. For a client that returns its errors, it is what holds the error. */
export function errorIn({ error, value }: Outcome, answer: AnswerHead | undefined): unknown {
  return answer?.status === 0 ? (error ?? (Array.isArray(value) ? value[0] : value)) : error;
}

/** Runs on every successful call. A user's record may have a `status` too, so each shape needs a second field. */
function answerInValue(value: Carrier): AnswerHead | undefined {
  if (Array.isArray(value)) return value.length === 2 ? answerInPair(value[0], value[1]) : undefined;
  const { headers, response, lastResponse, $metadata, error } = value;
  if (value.message !== undefined && isError(value as unknown)) return answerInReturnedError(value);
  if ($metadata) return read(value);
  if (lastResponse?.headers && 'requestId' in lastResponse) return read(lastResponse);
  if (headers && typeof headers === 'object') {
    if (value.status === 0 && value.type === 'error') return NO_ANSWER;
    const hidesRedirects = typeof value.url === 'string' && value.redirected === undefined;
    const answer = read(value, hidesRedirects && isPage(value.data));
    if (answer) return answer;
    // HTTP has no such status, but servers do send a 999, and clients pass it on.
    if (Number(value.status ?? value.statusCode) >= 600) return NO_ANSWER;
  }
  if (response && isResponse(response)) return besideError(read(response), error);
  return error !== undefined ? answerInEnvelope(value) : undefined;
}

/** Reads SendGrid's `[response, body]`, or a wrapper's `[error, data]`. */
function answerInPair(first: Carrier | undefined, second: unknown): AnswerHead | undefined {
  if (first?.headers && first.statusCode && first.body === second) return read(first, isPage(second));
  return answerInCaught(first, second);
}

/** Reads `{ data, error }`, as clients that never throw return it. */
function answerInEnvelope(envelope: Carrier): AnswerHead | undefined {
  const { data, error, status, statusText } = envelope;
  if (typeof statusText === 'string' && 'data' in envelope) {
    if (status !== 0) return besideError(read(envelope), error);
    if (error) return answerInError(envelope) ?? NO_ANSWER;
  }
  if (isError(error) || !error) return answerInCaught(error, data);
  // The error is plain data, as Resend's is. A user's record of a failure would have more fields, such as an id.
  if (data !== null || !Object.keys(envelope).every((field) => matches(field, /^(data|error|headers)$/)))
    return undefined;
  // Resend gives a network error this name, and no status.
  return answerInError(error as Carrier) ?? ((error as Carrier).name === 'application_error' ? NO_ANSWER : undefined);
}

/** Reads the result of a wrapper that catches: either the error that a client threw, or the `Response` that it gave. */
function answerInCaught(error: unknown, data: unknown): AnswerHead | undefined {
  if (isError(error)) return answerInReturnedError(error);
  return !error && isResponse(data) ? read(data as unknown as Carrier) : undefined;
}

/** An error that tells of no answer, network or database may be the user's own, such as a failed validation. */
function answerInReturnedError(error: Carrier): AnswerHead | undefined {
  return answerInError(error) ?? (isCausedBy(error, isFailedRequest) || databaseErrorOf(error) ? NO_ANSWER : undefined);
}

/** An error beside a 2xx says that the body was not the service's, as when a maintenance page stands in for JSON. */
function besideError(answer: AnswerHead | undefined, error: unknown): AnswerHead | undefined {
  return answer && error && answer.status < 300 ? { ...answer, status: 0 } : answer;
}

/**
 * The HTTP answer that is the reason for an error. A status below 300 is no reason: axios and got leave the 200 on
 * the error for a body that broke off or hung, and a child process's exit code is called `status` too.
 */
function answerInError(error: Carrier): AnswerHead | undefined {
  // Octokit reports a network error as a 500, though no answer came.
  const isMadeUp = error.status === 500 && error.request && error.cause && !error.response;
  const answer = isMadeUp ? undefined : read(error);
  if (!answer) return isCausedBy(error, isAbandonedRedirect) ? ABANDONED_REDIRECT : undefined;
  if (answer.status < 300) return answer.isRedirected ? { ...answer, status: 0 } : undefined;
  return error.$metadata ? { ...answer, status: statusOfAwsError(error, answer.status) } : answer;
}

function read(carrier: Carrier, seemsRedirected = false): AnswerHead | undefined {
  const response = carrier.response ?? carrier.$response;
  const given = [
    carrier.$metadata?.httpStatusCode,
    carrier.status,
    carrier.statusCode,
    response?.status,
    response?.statusCode,
    // SendGrid puts the status in `code`. With no headers beside it, a numeric code is a database's or gRPC's.
    response?.headers && carrier.code,
  ].find(isStatus);
  if (given === undefined) return undefined;

  // A store takes only a whole number. A fraction refines the status, as in IIS's 404.3.
  const status = Math.trunc(given);
  const headers = response?.headers ?? carrier.headers;
  return {
    status,
    retryAfter: headers ? retryAfterOf(status, (name) => headerIn(headers, name)) : undefined,
    isRedirected: seemsRedirected || wasRedirected(carrier) || wasRedirected(response),
  };
}

function headerIn(headers: Readonly<Record<string, unknown>>, name: string): string | undefined {
  const value = typeof headers.get === 'function' ? headers.get(name) : headers[name];
  return typeof value === 'string' ? value : undefined;
}

/** Whether an answer or an error bears the trace of a followed redirect. */
export function wasRedirected(carrier: Carrier | undefined): boolean {
  if (!carrier) return false;
  const request = carrier.request ?? carrier.req;
  return Boolean(
    // fetch, superagent, got, follow-redirects (and so axios), and undici, whose history begins with the first URL.
    carrier.redirected === true ||
      carrier.redirects?.length ||
      request?.redirectUrls?.length ||
      (request?._redirectable ?? request)?._redirectCount ||
      carrier.context?.history?.[1],
  );
}

/**
 * Whether a body is HTML, which is any markup but an XML document that is not XHTML.
 * SendGrid and Octokit keep no trace of a redirect. Their APIs answer in JSON, so a page came from somewhere else.
 */
function isPage(body: unknown): boolean {
  return matches(body, /^\s*<(?!\?xml)|^\s*<\?xml.{0,500}<html/is);
}

/** The client was told not to follow redirects, or met too many. fetch and undici say so only in words. */
function isAbandonedRedirect({ code, type, message }: ErrorFacts): boolean {
  return (
    matches(code, /^ERR_FR_.*REDIRECT/) ||
    matches(type, /^(no|max|invalid|unsupported)-redirect$/) ||
    matches(message, /^(unexpected redirect$|redirect count exceeded$|max redirects$|Redirect loop detected)/)
  );
}

/** Whether a client's error says that its request got no whole answer. */
function isFailedRequest({ status, name, code, message, isAxiosError }: ErrorFacts): boolean {
  return (
    status === 0 ||
    isAxiosError === true ||
    message === 'fetch failed' ||
    matches(name, /^(Timeout|Abort|Fetch)Error$/) ||
    matches(code, /^(ECONN\w+|ETIMEDOUT|EPIPE|ENOTFOUND|EAI_AGAIN|E(HOST|NET)UNREACH|UND_ERR_\w+)$/)
  );
}

function isStatus(value: unknown): value is number {
  return typeof value === 'number' && value >= 100 && value < 600;
}

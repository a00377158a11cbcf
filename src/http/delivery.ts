// When a write counts as delivered. The library's backlog and the gateway's both decide by `meaningOf`.
import type { Verdict } from '../breaker/verdict.js';
import type { AnswerHead } from './answer.js';

/** What becomes of an entry after an attempt. */
export type Fate = 'delivered' | 'retry' | 'dead';

/**
 * What an answer says of the write that it answers.
 *
 * - `delivered`: the service has taken it.
 * - `redirected`: nobody can tell. It may have met a login or maintenance page, or it may have been carried out.
 * - `denied`: it was not carried out, for a reason that may pass, such as an ingress in the middle of a deploy.
 * - `failed`: the service could not take it just now.
 * - `rejected`: the service will never take it.
 */
export type Meaning = 'delivered' | 'redirected' | 'denied' | 'failed' | 'rejected';

const REDIRECTS = [301, 302, 303];
const DENIALS = [307, 308, 401, 403, 404, 405, 407, 421];
const TRY_LATER = [408, 409, 425, 429];

/** `verdict` is the circuit's, which brings in its `failureStatuses` and its `classify`. */
export function meaningOf(
  { status, isRedirected }: Pick<AnswerHead, 'status' | 'isRedirected'>,
  verdict: Verdict,
  deliveredStatuses: readonly number[],
): Meaning {
  // The status is then that of another request, so it says nothing of the write.
  if (isRedirected) return 'redirected';
  if (deliveredStatuses.includes(status)) return 'delivered';
  if (verdict === 'failure') return 'failed';
  if (status >= 200 && status < 300) return 'delivered';
  if (verdict === 'throttled' || status === 0 || status >= 500 || TRY_LATER.includes(status)) return 'failed';
  if (REDIRECTS.includes(status)) return 'redirected';
  return isDenial(status) ? 'denied' : 'rejected';
}

export function isDenial(status: number | undefined): boolean {
  return DENIALS.includes(status as number);
}

/** Whether the status is about the whole service, and so says nothing against the one request. */
export function isAboutService(status: number | undefined): boolean {
  return status === 429 || status === 503;
}

/** Whether the status proves that the request was not acted on. A 503 does not: a proxy may have passed it on first. */
export function provesUnprocessed(status: number): boolean {
  return isDenial(status) || status === 408 || status === 425 || status === 429;
}

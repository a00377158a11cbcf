import { grantedWait, isUnserved, JUDGED, type Judgement } from '../breaker/verdict.js';
import { isRefusal } from '../circuit/errors.js';
import { answerOf } from '../http/answer.js';
import { type Fate, isAboutService, type Meaning, meaningOf, provesUnprocessed } from '../http/delivery.js';
import { summarize } from '../http/failure-summary.js';
import { isCallersMistake } from '../http/mistake.js';
import type { Outcome } from '../http/outcome.js';
import { parseRetryAfter } from '../http/retry-after.js';
import { isLocalTrouble, provesUnsent } from '../http/unreached.js';

/** What one attempt means for its entry, which is another question than what it says of the service. */
export interface Report {
  readonly outcome: Outcome;
  readonly meaning: Meaning;
  readonly fate: Fate;
  readonly status: number | undefined;
  /** The failure is no sign that something is wrong with this entry. */
  readonly isBlameless: boolean;
  /** The service may have acted on it, for all we know. */
  readonly mayHaveArrived: boolean;
  readonly retryAfter: number;
}

/** How an attempt ended, as the circuit saw it. */
export interface Ending {
  readonly outcome: Outcome;
  readonly judgement: Judgement;
  /** Whether any of the request left this process, if the transport recorded that. */
  readonly isSent: boolean | undefined;
}

const FATES: Record<Meaning, Fate> = {
  delivered: 'delivered',
  redirected: 'dead',
  denied: 'retry',
  failed: 'retry',
  rejected: 'dead',
};

const CHOSEN: Record<Fate, Meaning> = { delivered: 'delivered', retry: 'failed', dead: 'rejected' };

const LONGEST_ERROR = 500;

/** `chosen` is the answer of the backlog's own `classify`. */
export function reportOn(ending: Ending, deliveredStatuses: readonly number[], chosen: Fate | undefined): Report {
  const { outcome, judgement, isSent } = ending;
  const answer = answerOf(outcome);
  const status = answer?.status || undefined;
  // A client that returns its errors gives a status of 0.
  const error = answer?.status === 0 ? (outcome.error ?? outcome.value) : outcome.error;
  const isOurTrouble = isRefusal(error) || isLocalTrouble(error);
  const byDefault = answer ? meaningOf(answer, judgement.verdict, deliveredStatuses) : meaningOfVerdict(ending);
  const meaning = chosen ? CHOSEN[chosen] : isOurTrouble ? 'failed' : byDefault;
  const wasUnsent = isSent === undefined ? isRefusal(error) || isCallersMistake(error) || provesUnsent(error) : !isSent;
  // The circuit takes a 409, say, for a success, and so does not read its header.
  const retryAfter = judgement.retryAfter ?? parseRetryAfter(answer?.retryAfter, Date.now());
  return {
    outcome,
    meaning,
    fate: FATES[meaning],
    status,
    isBlameless: isOurTrouble || judgement.verdict === 'throttled' || isAboutService(status),
    mayHaveArrived: answer?.isRedirected || !(status ? provesUnprocessed(status) : wasUnsent),
    retryAfter: grantedWait({ retryAfter }),
  };
}

/** An attempt that was cut short on our side. */
export function reportOnInterruption(error: unknown, isBlameless: boolean, isSent?: boolean): Report {
  return { ...reportOn({ outcome: { error }, judgement: JUDGED.ignore, isSent }, [], 'retry'), isBlameless };
}

/** For an attempt that gave no HTTP answer. */
function meaningOfVerdict({ outcome, judgement }: Ending): Meaning {
  // A mistake in `deliver`, such as a bad URL, would kill every entry, and the next deploy may mend it.
  if (isUnserved(judgement) || isCallersMistake(outcome.error)) return 'failed';
  return 'error' in outcome ? 'rejected' : 'delivered';
}

/** A line for the person who finds the entry. Every store must be able to keep it, or its settlement would never end. */
export function describeFailure({ outcome, meaning, status }: Report): string {
  if (meaning === 'redirected') {
    const isFollowed = answerOf(outcome)?.isRedirected;
    return `${isFollowed ? 'a redirect was followed' : `HTTP ${status}, a redirect`} (it may have arrived)`;
  }
  if (status) return `HTTP ${status}`;
  if (!('error' in outcome)) return 'the result was classified as a failure';
  const { name, code } = summarize(outcome);
  const message = typeof outcome.error === 'string' ? outcome.error : (outcome.error as Error | undefined)?.message;
  const text = `${code ?? name ?? 'Error'}${typeof message === 'string' && message ? `: ${message}` : ''}`;
  return text.slice(0, LONGEST_ERROR).replace(/[\p{Control}\p{Surrogate}]/gu, ' ');
}

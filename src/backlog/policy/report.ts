import { grantedWait, isUnserved, JUDGED, type Judgement, type Verdict } from '../../breaker/verdict.js';
import type { AttemptResult, Blame } from '../../circuit/contract.js';
import { isRefusal, refusalOf } from '../../circuit/errors.js';
import { type AnswerHead, answerOf, errorIn } from '../../http/answer.js';
import { type BatchFailure, batchFailureIn } from '../../http/aws.js';
import { isControlFlow } from '../../http/control-flow.js';
import { type Fate, isAboutService, type Meaning, meaningOf, provesUnprocessed } from '../../http/delivery.js';
import { summarize } from '../../http/failure-summary.js';
import { isCallersMistake } from '../../http/mistake.js';
import type { Outcome } from '../../http/outcome.js';
import { parseRetryAfter } from '../../http/retry-after.js';
import { isLocalTrouble, provesUnsent } from '../../http/unreached.js';

/**
 * What one attempt means for its entry. That differs from the circuit's verdict, which is about the service: a 409 is a
 * success for the circuit, and yet the entry must be tried again.
 */
export interface Report {
  readonly outcome: Outcome;
  readonly meaning: Meaning;
  readonly fate: Fate;
  readonly status: number | undefined;
  /** The circuit's verdict. */
  readonly verdict: Verdict;
  /** `HEARS` says whether a failure with this blame can count against the entry. */
  readonly blame: Blame;
  /** The service may have acted on it, for all we know. */
  readonly mayHaveArrived: boolean;
  readonly retryAfter: number;
}

type Ending = Pick<AttemptResult, 'outcome' | 'isSent'> & { readonly judgement: Judgement & { readonly blame: Blame } };

const FATES: Record<Meaning, Fate> = {
  delivered: 'delivered',
  redirected: 'dead',
  denied: 'retry',
  failed: 'retry',
  rejected: 'dead',
};

const CHOSEN: Record<Fate, Meaning> = { delivered: 'delivered', retry: 'failed', dead: 'rejected' };

const LONGEST_ERROR = 500;

/**
 * `date` is the time of day, for a `Retry-After` that is a date. `chosen` is what the backlog's own `classify` said.
 */
export function reportOn(ending: Ending, deliveredStatuses: readonly number[], date: number, chosen?: Fate): Report {
  const { outcome, judgement, isSent } = ending;
  const { verdict, blame } = judgement;
  const answer = answerOf(outcome);
  const status = answer?.status || undefined;
  const error = errorIn(outcome, answer);
  const batch = batchFailureIn(outcome.value);
  // An SDK that wraps a refusal may have sent the request in an earlier try of its own.
  const isOwnRefusal = isRefusal(error) && refusalOf(error) === error;
  const isOurTrouble = isRefusal(error) || isLocalTrouble(error);
  const byDefault = defaultMeaning(ending, answer, batch, deliveredStatuses);
  const meaning = chosen && !wasPostponed(judgement) ? CHOSEN[chosen] : isOurTrouble ? 'failed' : byDefault;
  const wasUnsent = isSent === undefined ? isOwnRefusal || isCallersMistake(error) || provesUnsent(error) : !isSent;
  const isUnprocessed = status ? provesUnprocessed(status) : wasUnsent || judgement.isDeclined;
  // Such an answer says that the service took no look at the entry, even where the breaker counts it as an outage.
  const isTurnedAway = verdict === 'throttled' || batch?.isThrottled || isAboutService(status);
  // The circuit takes a 409, say, for a success, and so does not read its header.
  const retryAfter = judgement.retryAfter ?? parseRetryAfter(answer?.retryAfter, date);
  return {
    outcome,
    meaning,
    fate: FATES[meaning],
    status,
    verdict,
    blame: isTurnedAway ? 'load' : blame,
    mayHaveArrived: answer?.isRedirected || !isUnprocessed,
    retryAfter: grantedWait({ retryAfter }),
  };
}

/** For an attempt that was cut short on our side. Its entry is always tried again, as far as `resend` allows. */
export function reportOnInterruption(error: unknown, blame: 'us' | 'entry', isSent?: boolean): Report {
  return reportOn({ outcome: { error }, judgement: { ...JUDGED.ignore, blame }, isSent }, [], 0, 'retry');
}

/** Whether no attempt was made, since the circuit refuses the entry's operation. */
export function wasPostponed({ verdict, blame }: Pick<Report, 'verdict' | 'blame'>): boolean {
  return verdict === 'ignore' && blame === 'operation';
}

function defaultMeaning(
  { outcome, judgement }: Ending,
  answer: AnswerHead | undefined,
  batch: BatchFailure | undefined,
  deliveredStatuses: readonly number[],
): Meaning {
  // A foreign key may be waiting for its row, and a deadlock passes.
  if (judgement.isDeclined) return 'denied';
  if (batch) return batch.isFinal ? 'rejected' : 'failed';
  if (answer) return meaningOf(answer, judgement.verdict, deliveredStatuses);
  // A mistake in `deliver`, such as a bad URL, would kill every entry, and the next deploy may mend it.
  if (isUnserved(judgement) || isCallersMistake(outcome.error) || isControlFlow(outcome.error)) return 'failed';
  return 'error' in outcome ? 'rejected' : 'delivered';
}

/** A few words that failures of one sort have in common, such as `HTTP 422`, `ECONNRESET` or a database's code. */
export function causeOfFailure({ outcome, meaning, status }: Report): string {
  if (meaning === 'redirected') return 'redirected';
  if (status) return batchFailureIn(outcome.value)?.code ?? `HTTP ${status}`;
  const { name, code } = summarize(outcome);
  return code ?? name ?? ('error' in outcome ? 'Error' : 'the result was classified as a failure');
}

/**
 * One line for the person who finds the entry. It is cut short and has no control characters, since a store that
 * refused the text would fail every commit that carries the settlement.
 */
export function describeFailure(report: Report): string {
  const { outcome, meaning, status } = report;
  if (meaning === 'redirected') {
    const isFollowed = answerOf(outcome)?.isRedirected;
    return `${isFollowed ? 'a redirect was followed' : `HTTP ${status}, a redirect`} (it may have arrived)`;
  }
  if (batchFailureIn(outcome.value)) return `${causeOfFailure(report)}: the answer lists a message as failed`;
  if (status || !('error' in outcome)) return causeOfFailure(report);
  const message = messageOf(outcome.error);
  const text = `${causeOfFailure(report)}${typeof message === 'string' && message ? `: ${message}` : ''}`;
  return text.slice(0, LONGEST_ERROR).replace(/[\p{Control}\p{Surrogate}]/gu, ' ');
}

function messageOf(error: unknown): unknown {
  try {
    return typeof error === 'string' ? error : (error as Error | undefined)?.message;
  } catch {
    // A getter threw. The failure must be recorded all the same.
    return undefined;
  }
}

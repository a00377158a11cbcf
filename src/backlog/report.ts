import { grantedWait, type Judgement } from '../breaker/verdict.js';
import { isUnserved } from '../circuit/classify.js';
import { isRefusal } from '../circuit/errors.js';
import { summarize } from '../circuit/failure-summary.js';
import type { Outcome } from '../circuit/outcome.js';
import { answerOf } from '../http/answer.js';
import { type Fate, fateOfStatus, isBlameless, provesUnprocessed } from '../http/replay.js';
import { parseRetryAfter } from '../http/retry-after.js';
import { meansUnreached } from '../http/unreached.js';

/** What one attempt means for its entry, which is another question than what it says of the service. */
export interface Report {
  readonly outcome: Outcome;
  readonly fate: Fate;
  readonly status: number | undefined;
  /** The failure is no sign that something is wrong with this entry. */
  readonly isBlameless: boolean;
  /** The service may have acted on it, for all we know. */
  readonly mayHaveArrived: boolean;
  readonly retryAfter: number;
}

const LONGEST_ERROR = 500;

/** `chosen` is the answer of the backlog's own `classify`. */
export function reportOn(outcome: Outcome, judgement: Judgement, chosen: Fate | undefined): Report {
  const answer = answerOf(outcome);
  const status = answer?.status;
  // The circuit takes a 409, say, for a success, and so does not read its header.
  const retryAfter = judgement.retryAfter ?? parseRetryAfter(answer?.retryAfter, Date.now());
  const wasRefused = isRefusal(outcome.error);
  const wasUnsent = wasRefused || meansUnreached(summarize(outcome).code);
  return {
    outcome,
    fate: chosen ?? (status ? fateOfStatus(status) : fateOfVerdict(outcome, judgement)),
    status,
    isBlameless: wasRefused || judgement.verdict === 'throttled' || (status !== undefined && isBlameless(status)),
    mayHaveArrived: !(status ? provesUnprocessed(status) : wasUnsent),
    retryAfter: grantedWait({ retryAfter }),
  };
}

/** An attempt that was cut short on our side. */
export function reportOnInterruption(error: unknown, isBlameless: boolean): Report {
  return { outcome: { error }, fate: 'retry', status: undefined, isBlameless, mayHaveArrived: true, retryAfter: 0 };
}

function fateOfVerdict(outcome: Outcome, judgement: Judgement): Fate {
  if (isUnserved(judgement) || isRefusal(outcome.error)) return 'retry';
  return 'error' in outcome ? 'dead' : 'delivered';
}

/** A line for the person who finds the entry. Every store must be able to keep it, or its settlement would never end. */
export function describeFailure({ outcome, status }: Report): string {
  if (status) return `HTTP ${status}`;
  if (!('error' in outcome)) return 'the result was classified as a failure';
  const { name, code } = summarize(outcome);
  const message = typeof outcome.error === 'string' ? outcome.error : (outcome.error as Error | undefined)?.message;
  const text = `${code ?? name ?? 'Error'}${typeof message === 'string' && message ? `: ${message}` : ''}`;
  return text.slice(0, LONGEST_ERROR).replace(/[\p{Control}\p{Surrogate}]/gu, ' ');
}

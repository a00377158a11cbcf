import { JUDGED, type Judgement, VERDICTS } from '../breaker/verdict.js';
import { answerOf, isResponse } from '../http/answer.js';
import { judgeStatus } from '../http/verdict.js';
import { boolean, delay, isObject, object, oneOf, optional, type Reader } from '../input/readers.js';
import { isRefusal } from './errors.js';
import type { Outcome } from './outcome.js';
import type { Wiring } from './wiring.js';

const readVerdict = oneOf(...VERDICTS);

/** Reckoned from a header, it is NaN when there is none and negative for a date gone by. The verdict is still meant. */
const readRetryAfter: Reader<number | undefined> = (value, path) => {
  if (typeof value === 'number') return value > 0 ? value : undefined;
  return optional(delay)(value ?? undefined, path);
};

const readFields = object({ verdict: readVerdict, retryAfter: readRetryAfter, trip: optional(boolean) });

export const readJudgement: Reader<Judgement> = (value, path) =>
  isObject(value) ? readFields(value, path) : JUDGED[readVerdict(value, path)];

/** What an outcome says of the service. Never throws. */
export function classify({ settings, events }: Wiring, outcome: Outcome): Judgement {
  // Another circuit inside the call refused it, so the service was never asked.
  if (isRefusal(outcome.error)) return JUDGED.ignore;
  try {
    const answer = settings.classify?.(outcome);
    if (answer !== undefined) return readJudgement(answer, 'classify()');
  } catch (error) {
    events.emit('error', error);
  }
  return byDefault(outcome, settings.failureStatuses);
}

function byDefault(outcome: Outcome, failureStatuses: readonly number[] | undefined): Judgement {
  const answer = answerOf(outcome);
  if (answer) return judgeStatus(answer.status, answer.retryAfter, failureStatuses, Date.now());
  return 'error' in outcome ? JUDGED.failure : JUDGED.success;
}

/** What the outcome of a health check says of the service. */
export function judgeHealth(outcome: Outcome): Judgement {
  const { value } = outcome;
  const failed = 'error' in outcome || value === false || (isResponse(value) && !value.ok);
  return failed ? JUDGED.failure : JUDGED.success;
}

/** Whether the service could not do what was asked, so that another attempt or another answer makes sense. */
export function isUnserved({ verdict }: Judgement): boolean {
  return verdict === 'failure' || verdict === 'throttled';
}

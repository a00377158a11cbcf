import { DECLINED, JUDGED, type Judgement, VERDICTS } from '../breaker/verdict.js';
import { answerOf, errorIn } from '../http/answer.js';
import { isControlFlow } from '../http/control-flow.js';
import { databaseErrorOf } from '../http/database-errors.js';
import { isCallersMistake, isPastCallersLimit } from '../http/mistake.js';
import type { Outcome } from '../http/outcome.js';
import { isLocalTrouble } from '../http/unreached.js';
import { isGenerator, isObservable } from '../http/unrun.js';
import { judgeStatus } from '../http/verdict.js';
import { boolean, delay, isObject, object, oneOf, optional, type Reader } from '../support/readers.js';
import { isRefusal } from './errors.js';
import type { GateContext } from './gates/gate.js';

const readVerdict = oneOf(...VERDICTS);

/** A classifier that computes it from a header gets NaN if there is none, and less than 0 for a past date. Neither is an error. */
const readRetryAfter: Reader<number | undefined> = (value, path) => {
  if (typeof value === 'number') return value > 0 ? value : undefined;
  return optional(delay)(value ?? undefined, path);
};

const readFields = object({ verdict: readVerdict, retryAfter: readRetryAfter, trip: optional(boolean) });

export const readJudgement: Reader<Judgement> = (value, path) =>
  isObject(value) ? readFields(value, path) : JUDGED[readVerdict(value, path)];

/** What an outcome says of the service. Never throws. */
export function classify({ settings, events }: GateContext, outcome: Outcome): Judgement {
  if ('error' in outcome && isOurOwn(outcome.error)) return JUDGED.ignore;
  try {
    const answer = settings.classify?.(outcome);
    if (answer !== undefined) return readJudgement(answer, 'classify()');
  } catch (error) {
    events.emit('error', error);
  }
  return byDefault(outcome, settings.failureStatuses);
}

/** Whether another circuit refused the call, or this machine lacked a resource for it. */
export function isOurTrouble(outcome: Outcome): boolean {
  const error = errorIn(outcome, answerOf(outcome));
  return isRefusal(error) || isLocalTrouble(error);
}

/** Whether the call ended on our side. A refusal comes from another circuit inside the call. */
function isOurOwn(error: unknown): boolean {
  return isRefusal(error) || isLocalTrouble(error) || isCallersMistake(error) || isControlFlow(error);
}

function byDefault(outcome: Outcome, failureStatuses: readonly number[] | undefined): Judgement {
  const answer = answerOf(outcome);
  if (answer?.status) return judgeStatus(answer.status, answer.retryAfter, failureStatuses, Date.now());
  if (!answer && !('error' in outcome)) {
    return isObservable(outcome.value) || isGenerator(outcome.value) ? JUDGED.ignore : JUDGED.success;
  }
  const error = errorIn(outcome, answer);
  // A client that returns its errors reports our own trouble in the same way.
  if ((answer && isOurOwn(error)) || isPastCallersLimit(error)) return JUDGED.ignore;
  const declinedBy = databaseErrorOf(error)?.declinedBy;
  return declinedBy ? DECLINED[declinedBy] : JUDGED.failure;
}

/** What the outcome of a health check says of the service. */
export function judgeHealth(outcome: Outcome): Judgement {
  // A check that this machine could not make says nothing. It passes, so that the probes decide.
  if (isLocalTrouble(outcome.error)) return JUDGED.success;
  const status = answerOf(outcome)?.status ?? 200;
  const failed = 'error' in outcome || outcome.value === false || status < 200 || status > 299;
  return failed ? JUDGED.failure : JUDGED.success;
}

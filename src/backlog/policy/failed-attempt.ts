// What a failed attempt does to its entry: when it is due again, or whether it is dead.
//
// An outage must kill no entry, however long it lasts. So a failure counts as the entry's *own* only if the entry fails
// alone: something else got through since it last failed. Only own failures count towards `deadAfter`.
import { type Backoff, backoffDelay } from '../../breaker/backoff.js';
import { type AttemptResult, HEARS, type PresumedBlame } from '../../circuit/contract.js';
import type { BacklogSettings } from '../options.js';
import type { FailedAttempt, History } from '../store.js';
import { GAP_SHARE } from './gap.js';
import { causeOfFailure, describeFailure, type Report, reportOnInterruption, wasPostponed } from './report.js';

/** Each delay is about a tenth of the sum of those before it, like the gap of a whole destination. */
const ENTRY_BACKOFF = { initial: 500, factor: 1 + GAP_SHARE, jitter: 0.5 };

/**
 * While the service works for others, an entry is on its way to becoming dead, and must get its chances before that.
 * A denied one has only half a minute.
 */
const LONGEST_ALONE = { denied: 5_000, failed: 15_000 };

/**
 * A killed process's entries are delivered within 10 s, and that must cover its claims' life, a poll and this backoff.
 * The wide jitter separates an entry that crashes its process from the others that were in flight beside it.
 */
const ABANDONED_BACKOFF: Backoff = { ...ENTRY_BACKOFF, factor: 1.5, max: 2_000 };

const ABANDONED = { code: 'ABANDONED', message: 'its process stopped during the delivery' };

export const UNTRIED: History = {
  attempts: 0,
  streak: 0,
  ownFailures: 0,
  deniedWith: undefined,
  wasAbandoned: false,
  lastError: undefined,
  sinceFailure: undefined,
  sinceFirstOwnFailure: undefined,
  isOvertaken: false,
};

type Rules = Pick<BacklogSettings, 'deadAfter' | 'resend' | 'maxGap'>;

export interface Circumstances {
  /** The service was known to be down, so the failure is no surprise. */
  readonly isProbe: boolean;
  /** The entry has failed before, and the circuit has not closed since. */
  readonly isRepeat?: boolean;
  /** Others have got through since the entry last failed, so the service is not simply down. */
  readonly failsAlone?: boolean;
  /** The attempt was denied, and nothing is left that could explain that but the entry itself. */
  readonly isDeniedForGood?: boolean;
  /** From 0 to 1, for the jitter. */
  readonly random: number;
}

/**
 * What this process has seen of other calls. Those of other processes are no evidence, since this one may be cut off.
 */
export interface OtherCalls {
  /** When it last delivered anything of the backlog. */
  readonly deliveredAt: number;
  /** When the service last served any call of the circuit. */
  readonly servedAt: number;
  /** The circuit's epoch now. */
  readonly epoch: number;
}

/**
 * What the circuit should blame a failure of this entry on. An entry's first failures say something of the service.
 * Further ones may only say that the entry is bad, and one bad entry must not trip the circuit or keep it open.
 */
export function presumedBlameOf({ attempts, streak }: History, isProbe: boolean): PresumedBlame {
  const hasFailedBefore = isProbe ? attempts >= 2 : streak > 0;
  return hasFailedBefore ? 'entry' : 'service';
}

/** Whether a replayed entry, whose previous failure was at `failedAt`, fails while the service works for others. */
export function failsAlone(
  report: Report,
  result: AttemptResult,
  history: History,
  failedAt: number,
  others: OtherCalls,
): boolean {
  // If the circuit changed state during the attempt, the service is the likelier cause.
  if (result.isProbe || result.epoch !== others.epoch) return false;
  if (report.meaning === 'denied') return history.deniedWith !== undefined && others.servedAt > failedAt;
  return history.attempts > 0 && others.deliveredAt > failedAt;
}

/** What to record on an entry whose attempt did not deliver it. */
export function afterFailure(
  report: Report,
  history: History,
  rules: Rules,
  given: Circumstances,
  backoff = backoffOf(report, rules, given),
): FailedAttempt {
  const isOwn = given.failsAlone && HEARS[report.blame].backlog;
  const ownFailures = history.ownFailures + (isOwn ? 1 : 0);
  const isOutage = given.isProbe || wasPostponed(report);
  const streak = isOutage ? history.streak : (given.isRepeat ? history.streak : 0) + 1;
  const { meaning, status } = report;
  const kind = meaning === 'delivered' ? 'failed' : meaning;
  const failure = { error: describeFailure(report), kind, cause: causeOfFailure(report), status, streak, ownFailures };

  if (report.fate === 'dead' || given.isDeniedForGood) return { next: 'dead', failure };
  if (!rules.resend && report.mayHaveArrived) {
    return { next: 'dead', failure: { ...failure, error: `${failure.error} (it may have arrived)` } };
  }
  const { failures, over } = rules.deadAfter;
  const hasFailedEnough = report.meaning === 'denied' || ownFailures >= failures;
  if (isOwn && hasFailedEnough && (history.sinceFirstOwnFailure ?? 0) >= over) return { next: 'dead', failure };
  const delay = backoffDelay(backoff, isOutage ? history.attempts : Math.max(streak - 1, 0), given.random);
  return { next: Math.max(delay, report.retryAfter), failure };
}

function backoffOf({ meaning }: Report, { maxGap }: Rules, { failsAlone }: Circumstances): Backoff {
  const longest = failsAlone ? LONGEST_ALONE[meaning === 'denied' ? meaning : 'failed'] : Infinity;
  return { ...ENTRY_BACKOFF, max: Math.min(maxGap, longest) };
}

/**
 * What to record on an entry that was in flight when its process died or froze. `all` are the entries found so.
 * An entry can crash the process that delivers it. If the same entry was in flight at two crashes in a row, and no
 * other was, the crash counts as one of its own failures.
 */
export function afterAbandonment(history: History, all: History[], rules: Rules, random: number): FailedAttempt {
  const isOnlySuspect = history.wasAbandoned && all.every((other) => other === history || !other.wasAbandoned);
  const circumstances = { isProbe: false, isRepeat: true, failsAlone: isOnlySuspect && history.isOvertaken, random };
  const { next, failure } = afterFailure(
    reportOnInterruption(ABANDONED, 'entry'),
    history,
    rules,
    circumstances,
    ABANDONED_BACKOFF,
  );
  return { next, failure: { ...failure, kind: 'abandoned' } };
}

// What a failed attempt does to its entry. Pure, like `breaker/`.
import { type Backoff, backoffDelay } from '../breaker/backoff.js';
import type { DeadAfter } from './options.js';
import { describeFailure, type Report, reportOnInterruption } from './report.js';
import type { History, Setback } from './store.js';

const ENTRY_BACKOFF: Backoff = { initial: 500, factor: 1.5, max: 15_000, jitter: 0.5 };

/**
 * With a claim's life and a poll, it stays within the 10 s in which a killed process's entries are delivered.
 * The wide jitter parts an entry that kills its process from the innocent ones that were in flight beside it.
 */
const ABANDONED_BACKOFF: Backoff = { ...ENTRY_BACKOFF, max: 2_000 };

/** A denial may end at any moment, and the entry has only half a minute in which to find that out. */
const DENIED_BACKOFF: Backoff = { ...ENTRY_BACKOFF, max: 5_000 };

const ABANDONMENT = reportOnInterruption(
  { code: 'ABANDONED', message: 'its process stopped during the delivery' },
  false,
);

export const UNTRIED: History = {
  attempts: 0,
  streak: 0,
  strikes: 0,
  deniedWith: undefined,
  wasAbandoned: false,
  lastError: undefined,
  sinceFailure: undefined,
  sinceFirstStrike: undefined,
  isOvertaken: false,
};

export interface SetbackRules {
  readonly deadAfter: DeadAfter;
  readonly resend: boolean;
}

export interface Circumstances {
  /** The service was known to be down, so the failure is no surprise. */
  readonly isProbe: boolean;
  /** The entry has failed before, and the circuit has not closed since. */
  readonly isRepeat: boolean;
  /** Others have been delivered since it last failed, so the service is not simply down. */
  readonly failsAlone: boolean;
  /** The attempt was denied, and nothing is left that could explain that but the entry itself. */
  readonly isDeniedForGood?: boolean;
  /** From 0 to 1, for the jitter. */
  readonly random: number;
}

export function setbackAfter(
  report: Report,
  history: History,
  rules: SetbackRules,
  given: Circumstances,
  backoff = report.meaning === 'denied' ? DENIED_BACKOFF : ENTRY_BACKOFF,
): Setback {
  const isStrike = given.failsAlone && !report.isBlameless;
  const strikes = history.strikes + (isStrike ? 1 : 0);
  const streak = given.isProbe ? history.streak : (given.isRepeat ? history.streak : 0) + 1;
  const failure = { error: describeFailure(report), streak, strikes };

  if (report.fate === 'dead' || given.isDeniedForGood) return { next: 'dead', failure };
  if (!rules.resend && report.mayHaveArrived) {
    return { next: 'dead', failure: { ...failure, error: `${failure.error} (it may have arrived)` } };
  }
  const { failures, over } = rules.deadAfter;
  const hasFailedEnough = report.meaning === 'denied' || strikes >= failures;
  if (isStrike && hasFailedEnough && (history.sinceFirstStrike ?? 0) >= over) return { next: 'dead', failure };
  const delay = backoffDelay(backoff, Math.max(streak - 1, 0), given.random);
  return { next: Math.max(delay, report.retryAfter), failure };
}

/**
 * For the entries that were in flight when their process died or froze. One of them may have been the cause,
 * but it is blamed only when it is the one that this has happened to twice running.
 */
export function setbacksAfterAbandonment(
  histories: readonly History[],
  rules: SetbackRules,
  random: () => number,
): Setback[] {
  const suspects = histories.filter(({ wasAbandoned }) => wasAbandoned);
  return histories.map((history) => {
    const failsAlone = history.isOvertaken && suspects.length === 1 && suspects[0] === history;
    const circumstances = { isProbe: false, isRepeat: true, failsAlone, random: random() };
    return setbackAfter(ABANDONMENT, history, rules, circumstances, ABANDONED_BACKOFF);
  });
}

import { addCall, createWindow, hasSpan, type Span, slide, type Window } from './window.js';

/** Opens the circuit after a number of failures within a time. */
export interface CountRule {
  /** How many failures open the circuit. */
  readonly failures: number;
  /** The time, in milliseconds, in which they must fall. */
  readonly window: number;
}

/** At least `ratio` of the recent calls failed, given `minCalls` of them. */
export type RateRule = Span & {
  /** The share of the calls, such as 0.5, that opens the circuit. */
  readonly ratio: number;
  /** With fewer calls than this, the rule never opens the circuit. */
  readonly minCalls: number;
};

/** At least `ratio` of the recent calls took longer than `slowerThan`, given `minCalls` of them. */
export type SlowRule = RateRule & {
  /** The milliseconds past which a call is slow. */
  readonly slowerThan: number;
};

export interface TripRules {
  readonly consecutive?: number | undefined;
  /** `consecutive` opens the circuit only if the failures in a row also outnumber the successes within this span. */
  readonly outnumbering?: Span | undefined;
  readonly count?: CountRule | undefined;
  readonly rate?: RateRule | undefined;
  readonly slow?: SlowRule | undefined;
}

/**
 * Five failures in a row mean an outage at one call a minute, but happen by chance at 100,000 calls a second. So the
 * failures must also outnumber the last second's successes, which makes one rule fit both rates.
 */
export const DEFAULT_RULES: TripRules = {
  consecutive: 5,
  outnumbering: { window: 1_000 },
  rate: { ratio: 0.5, minCalls: 20, window: 10_000 },
};

/** What the rules need to know of the calls since the circuit closed. Updated in place. */
export interface Counts {
  successes: number;
  failures: number;
  /** Failures since the last success. */
  streak: number;
  /** The times of the latest failures, oldest first. It keeps only as many as the count rule needs. */
  readonly failedAt: number[];
  readonly recentSuccesses: Window | undefined;
  readonly rate: Window | undefined;
  readonly slow: Window | undefined;
}

/**
 * Makes the counts for `rules`. When rules change, pass the `earlier` counts: a window is kept if its span is the same.
 */
export function createCounts(rules: TripRules, earlier?: Counts): Counts {
  return {
    successes: earlier?.successes ?? 0,
    failures: earlier?.failures ?? 0,
    streak: earlier?.streak ?? 0,
    failedAt: earlier?.failedAt ?? [],
    recentSuccesses: windowFor(rules.outnumbering, earlier?.recentSuccesses),
    rate: windowFor(rules.rate, earlier?.rate),
    slow: windowFor(rules.slow, earlier?.slow),
  };
}

function windowFor(span: Span | undefined, earlier: Window | undefined): Window | undefined {
  if (!span) return undefined;
  return earlier && hasSpan(earlier, span) ? earlier : createWindow(span);
}

export function isSlow(rules: TripRules, duration: number): boolean {
  return rules.slow !== undefined && duration > rules.slow.slowerThan;
}

export function countCall(counts: Counts, rules: TripRules, failed: boolean, slow: boolean, now: number): void {
  if (failed) {
    counts.failures++;
    counts.streak++;
    counts.failedAt.push(now);
    while (counts.failedAt.length > (rules.count?.failures ?? 0)) counts.failedAt.shift();
  } else {
    counts.successes++;
    counts.streak = 0;
    if (counts.recentSuccesses) addCall(counts.recentSuccesses, false, now);
  }
  if (counts.rate) addCall(counts.rate, failed, now);
  if (counts.slow) addCall(counts.slow, slow, now);
}

/**
 * The numbers that the trip rules are checked against. They come from one process's counts, or from a whole fleet's.
 */
export interface Evidence {
  readonly streak: number;
  /** The successes within the span of `outnumbering`. */
  readonly recentSuccesses: number;
  /** The failures within the window of the count rule. */
  readonly recentFailures: number;
  readonly rate: MarkedCalls | undefined;
  readonly slow: MarkedCalls | undefined;
}

type MarkedCalls = Pick<Window, 'calls' | 'marked'>;

export function evidenceOf(counts: Counts, { count }: TripRules, now: number): Evidence {
  const { streak, failedAt, recentSuccesses, rate, slow } = counts;
  if (recentSuccesses) slide(recentSuccesses, now);
  while (failedAt.length > 0 && now - (failedAt[0] as number) >= (count?.window ?? 0)) failedAt.shift();
  return { streak, recentSuccesses: recentSuccesses?.calls ?? 0, recentFailures: failedAt.length, rate, slow };
}

/** Call this after counting a failure. Returns the reason to open the circuit, if a rule is met. */
export function failureTrip(evidence: Evidence, { consecutive, count, rate }: TripRules): string | undefined {
  const { streak } = evidence;
  if (consecutive && streak >= consecutive && streak > evidence.recentSuccesses) {
    return streak === 1 ? 'a call failed' : `${streak} failures in a row`;
  }
  if (count && evidence.recentFailures >= count.failures) {
    return count.failures === 1 ? 'a call failed' : `${count.failures} failures within ${count.window} ms`;
  }
  if (rate && evidence.rate && reaches(evidence.rate, rate)) {
    return `${evidence.rate.marked} of the last ${evidence.rate.calls} calls failed`;
  }
  return undefined;
}

/** Call this after counting a slow call. Returns the reason to open the circuit, if the rule is met. */
export function slownessTrip({ slow }: Evidence, rules: TripRules): string | undefined {
  if (!slow || !rules.slow || !reaches(slow, rules.slow)) return undefined;
  return `${slow.marked} of the last ${slow.calls} calls took over ${rules.slow.slowerThan} ms`;
}

function reaches({ calls, marked }: MarkedCalls, { ratio, minCalls }: RateRule): boolean {
  return calls >= minCalls && marked / calls >= ratio;
}

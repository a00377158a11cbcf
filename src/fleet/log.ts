// The fleet's recent calls, in a log of bounded size that serves any trip rule. Processes may differ in their rules.
import type { Evidence, TripRules } from '../breaker/trip.js';
import type { Span } from '../breaker/window.js';
import type { Stretch } from './document.js';

const LONGEST_LOG = 32;

type Totals = Pick<Stretch, 'calls' | 'failures' | 'slow'>;

/** A full log merges the two neighbours that are shortest for their age, so recent times stay the sharpest. */
export function appended(log: readonly Stretch[], stretch: Stretch): Stretch[] {
  const to = Math.max(stretch.to, log.at(-1)?.to ?? -Infinity);
  const longer = [...log, { ...stretch, to }];
  if (longer.length <= LONGEST_LOG) return longer;

  const pairs = longer.slice(1).map((later, index) => merged(longer[index] as Stretch, later));
  const blur = pairs.map((pair) => (pair.to - pair.from + 1) / (to - pair.from + 1));
  const least = blur.indexOf(Math.min(...blur));
  return longer.toSpliced(least, 2, pairs[least] as Stretch);
}

/** What the log says to each of these rules. */
export function evidenceIn(log: readonly Stretch[], streak: number, rules: TripRules, now: number): Evidence {
  const recent = totalsIn(log, rules.outnumbering, now);
  const rate = totalsIn(log, rules.rate, now);
  const slow = totalsIn(log, rules.slow, now);
  return {
    streak,
    recentSuccesses: recent.calls - recent.failures,
    recentFailures: totalsIn(log, rules.count, now).failures,
    rate: { calls: rate.calls, marked: rate.failures },
    slow: { calls: slow.calls, marked: slow.slow },
  };
}

function merged(a: Stretch, b: Stretch): Stretch {
  const from = Math.min(a.from, b.from);
  return { from, to: b.to, calls: a.calls + b.calls, failures: a.failures + b.failures, slow: a.slow + b.slow };
}

/** A stretch that is only partly within the span counts in proportion. */
function totalsIn(log: readonly Stretch[], span: Span | undefined, now: number): Totals {
  let [calls, failures, slow] = [0, 0, 0];
  if (!span) return { calls, failures, slow };
  for (const stretch of log.toReversed()) {
    const fits =
      span.window === undefined
        ? (span.lastCalls - calls) / stretch.calls
        : (stretch.to - (now - span.window)) / Math.max(stretch.to - stretch.from, 1);
    const share = Math.min(fits, 1);
    if (!(share > 0)) break;
    calls += share * stretch.calls;
    failures += share * stretch.failures;
    slow += share * stretch.slow;
  }
  return { calls: Math.round(calls), failures: Math.round(failures), slow: Math.round(slow) };
}

// The fleet's recent calls, in a log of bounded size. Any trip rule can be checked against it, because processes may
// have different rules.
import type { Evidence, TripRules } from '../breaker/trip.js';
import type { Span } from '../breaker/window.js';
import type { CallBucket } from './document.js';

const LONGEST_LOG = 32;

type Totals = Pick<CallBucket, 'calls' | 'failures' | 'slow'>;

/**
 * Adds a bucket. If the log is full, it merges the two neighbours that span the least time relative to their age. So
 * old calls end up in wide buckets, and recent calls stay in narrow ones.
 */
export function appended(log: readonly CallBucket[], bucket: CallBucket): CallBucket[] {
  const to = Math.max(bucket.to, log.at(-1)?.to ?? -Infinity);
  const longer = [...log, { ...bucket, to }];
  if (longer.length <= LONGEST_LOG) return longer;

  const pairs = longer.slice(1).map((later, index) => merged(longer[index] as CallBucket, later));
  const relativeLengths = pairs.map((pair) => (pair.to - pair.from + 1) / (to - pair.from + 1));
  const least = relativeLengths.indexOf(Math.min(...relativeLengths));
  return longer.toSpliced(least, 2, pairs[least] as CallBucket);
}

/** Sums the log over the span of each trip rule. */
export function evidenceIn(log: readonly CallBucket[], streak: number, rules: TripRules, now: number): Evidence {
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

function merged(a: CallBucket, b: CallBucket): CallBucket {
  const from = Math.min(a.from, b.from);
  return { from, to: b.to, calls: a.calls + b.calls, failures: a.failures + b.failures, slow: a.slow + b.slow };
}

/** Sums the calls within `span`. A bucket that is half within it counts for half of its calls. */
function totalsIn(log: readonly CallBucket[], span: Span | undefined, now: number): Totals {
  let [calls, failures, slow] = [0, 0, 0];
  if (!span) return { calls, failures, slow };
  for (const bucket of log.toReversed()) {
    const fits =
      span.window === undefined
        ? (span.lastCalls - calls) / bucket.calls
        : (bucket.to - (now - span.window)) / Math.max(bucket.to - bucket.from, 1);
    const share = Math.min(fits, 1);
    if (!(share > 0)) break;
    calls += share * bucket.calls;
    failures += share * bucket.failures;
    slow += share * bucket.slow;
  }
  return { calls: Math.round(calls), failures: Math.round(failures), slow: Math.round(slow) };
}

/** A limit on the calls that may start each second, and how the service answers those over it. */
export interface QuotaTraits {
  perSecond: number;
  /** The size of its token bucket. Without one, it counts calls in fixed windows of a second. */
  burst?: number;
  status: 429 | 503;
  saysRetryAfter: boolean;
}

export interface Quota {
  /** Counts a call and returns 0, or returns the milliseconds until a call would be let in. */
  take(now: number): number;
  /** The most calls that it lets in within `length` of the time `from`, if it was idle until then. */
  allowance(from: number, length: number): number;
}

const SECOND = 1_000;

export function createQuota({ perSecond, burst }: QuotaTraits): Quota {
  return burst === undefined ? fixedWindows(perSecond) : tokenBucket(perSecond / SECOND, burst);
}

/** What a client throws for a call that the quota turned away, `wait` too early. */
export function overQuota({ status, saysRetryAfter }: QuotaTraits, wait: number): object {
  return { status, headers: saysRetryAfter ? { 'retry-after': String(Math.ceil(wait / SECOND)) } : {} };
}

function tokenBucket(perMs: number, burst: number): Quota {
  let tokens = burst;
  let filledAt = 0;
  return {
    take(now) {
      tokens = Math.min(tokens + (now - filledAt) * perMs, burst);
      filledAt = now;
      if (tokens < 1) return (1 - tokens) / perMs;
      tokens--;
      return 0;
    },
    allowance: (_from, length) => burst + length * perMs,
  };
}

function fixedWindows(perSecond: number): Quota {
  const windowAt = (time: number): number => Math.floor(time / SECOND);
  let current = 0;
  let used = 0;
  return {
    take(now) {
      if (windowAt(now) > current) used = 0;
      current = windowAt(now);
      if (used >= perSecond) return (current + 1) * SECOND - now;
      used++;
      return 0;
    },
    allowance: (from, length) => perSecond * (windowAt(from + length) - windowAt(from) + 1),
  };
}

/** A limit on the calls that may start each second, and how the service answers those over it. */
export interface QuotaTraits {
  perSecond: number;
  /** The size of its token bucket. Without one, it counts calls in fixed windows. */
  burst?: number;
  /** The length of a fixed window. The default is a second. */
  window?: number;
  status: 429 | 503;
  saysRetryAfter: boolean;
}

export interface Quota {
  /** Counts a call and returns 0, or returns the milliseconds until a call would be let in. */
  take(now: number, cost?: number): number;
  /** The most calls that it lets in within `length` of the time `from`, if it was idle until then. */
  allowance(from: number, length: number): number;
}

const SECOND = 1_000;

export function createQuota({
  perSecond,
  burst,
  window = SECOND,
}: Pick<QuotaTraits, 'perSecond'> & Partial<QuotaTraits>): Quota {
  return burst === undefined
    ? fixedWindows(Math.round((perSecond * window) / SECOND), window)
    : tokenBucket(perSecond / SECOND, burst);
}

/** What a client throws for a call that the quota turned away, `wait` too early. */
export function overQuota(
  { status, saysRetryAfter }: Pick<QuotaTraits, 'status' | 'saysRetryAfter'>,
  wait: number,
): object {
  return { status, headers: saysRetryAfter ? { 'retry-after': String(Math.ceil(wait / SECOND)) } : {} };
}

function tokenBucket(perMs: number, burst: number): Quota {
  let tokens = burst;
  let filledAt = 0;
  return {
    take(now, cost = 1) {
      tokens = Math.min(tokens + (now - filledAt) * perMs, burst);
      filledAt = now;
      if (tokens < cost) return (cost - tokens) / perMs;
      tokens -= cost;
      return 0;
    },
    allowance: (_from, length) => burst + length * perMs,
  };
}

function fixedWindows(allowed: number, window: number): Quota {
  const windowAt = (time: number): number => Math.floor(time / window);
  let current = 0;
  let used = 0;
  return {
    take(now, cost = 1) {
      if (windowAt(now) > current) used = 0;
      current = windowAt(now);
      if (used + cost > allowed) return (current + 1) * window - now;
      used += cost;
      return 0;
    },
    allowance: (from, length) => allowed * (windowAt(from + length) - windowAt(from) + 1),
  };
}

// Batches for a service that is up all the time. Their circuit is not told of any quota.
import type { Batch, Job } from './batch.js';
import { createQuota, type Quota, type QuotaTraits } from './quota.js';
import { logNormal, logUniform, type Random, seeded, uniform } from './random.js';
import { UNLIMITED } from './service.js';

const MINUTE = 60_000;
const STEP = 10;

/** Jobs that all draw on one quota, of a service that has workers to spare. */
export function underQuota(seed: number, quota: Quota, costs: readonly number[], latency: number): Batch {
  const total = costs.reduce((sum, cost) => sum + cost, 0);
  let lastSentAt = 0;
  while (quota.allowance(0, lastSentAt) < total) lastSentAt += STEP;
  return {
    seed,
    service: { ...UNLIMITED, latency, spread: 0.2 },
    jobs: costs.map((cost) => ({ quota, cost })),
    ideal: lastSentAt + latency,
  };
}

export function ones(length: number): number[] {
  return Array.from({ length }, () => 1);
}

function kind(make: (random: Random, seed: number) => Batch): (seed: number) => Batch {
  return (seed) => ({ ...make(seeded(-seed), seed), answer: { status: 429, saysRetryAfter: seed % 4 < 2 } });
}

/** Every second service has a bucket, and the others have windows. */
function quotaOf(seed: number, allowed: number, per: number): Quota {
  const shape: Partial<QuotaTraits> = seed % 2 ? { burst: allowed } : { window: per };
  return createQuota({ perSecond: (1_000 * allowed) / per, ...shape });
}

/** After 20 s, the quota is so many times what it was. */
function changing(low: number, high: number): (seed: number) => Batch {
  const at = 20_000;
  return kind((random, seed) => {
    const first = Math.round(logUniform(random, 10, 60));
    const second = Math.round(first * uniform(random, low, high));
    const [before, after] = [quotaOf(seed, first, 1_000), quotaOf(seed, second, 1_000)];
    const quota: Quota = {
      take: (now, cost) => (now < at ? before : after).take(now, cost),
      allowance: (from, length) =>
        length < at ? before.allowance(from, length) : before.allowance(from, at - 1) + after.allowance(0, length - at),
    };
    return underQuota(seed, quota, ones(20 * first + 30 * second), logUniform(random, 20, 400));
  });
}

/** Calls of about 30 to 90 s. The ideal sender starts as many as there are workers. */
function longCalls(random: Random, seed: number, jobs: number, workers: number, start?: number): Batch {
  const latency = uniform(random, 50_000, 65_000);
  return {
    seed,
    service: { ...UNLIMITED, workers, latency, spread: 0.22 },
    options: { timeout: 5 * MINUTE, ...(start && { limit: { start } }) },
    jobs: ones(jobs).map(() => ({})),
    // The last call to end is one of the slowest.
    ideal: Math.max((jobs * latency) / workers, latency) + 0.6 * latency,
  };
}

export const BATCH_KINDS: Record<string, (seed: number) => Batch> = {
  'quota by the minute': kind((random, seed) => {
    const allowed = Math.round(logUniform(random, 20, 300));
    return underQuota(seed, quotaOf(seed, allowed, MINUTE), ones(6 * allowed), logUniform(random, 100, 3_000));
  }),
  'quota by tokens': kind((random, seed) => {
    const calls = Math.round(logUniform(random, 30, 300));
    const costs = ones(6 * calls).map(() => Math.min(1_000 * logNormal(random, 1), 10_000));
    return underQuota(seed, quotaOf(seed, 1_000 * calls, MINUTE), costs, logUniform(random, 500, 5_000));
  }),
  // The time is that of the other tenants' jobs, which the workers alone should limit.
  'quota for one tenant': kind((random, seed) => {
    const [workers, latency] = [Math.round(logUniform(random, 5, 30)), logUniform(random, 100, 400)];
    const [length, share] = [Math.round((20_000 * workers) / latency), uniform(random, 0.05, 0.3)];
    const quota = quotaOf(seed, 10, 10_000);
    const jobs = ones(length).map((): Job => (random() < share ? { quota, isUncounted: true } : {}));
    const ideal = ((1 - share) * length * latency) / workers;
    return { seed, service: { ...UNLIMITED, workers, latency, spread: 0.2 }, jobs, ideal };
  }),
  'quota with no burst': kind((random, seed) => {
    const perSecond = Math.round(logUniform(random, 30, 100));
    return underQuota(seed, createQuota({ perSecond, burst: 1 }), ones(20 * perSecond), logUniform(random, 20, 100));
  }),
  'quota that rises': changing(2, 6),
  'quota that falls': changing(0.2, 0.5),
  '100 calls of 30–90 s': kind((random, seed) => longCalls(random, seed, 100, Infinity)),
  '100 calls of 30–90 s, with limit.start': kind((random, seed) => longCalls(random, seed, 100, Infinity, 100)),
  '300 calls of 30–90 s, 2–30 workers': kind((random, seed) =>
    longCalls(random, seed, 300, Math.round(logUniform(random, 2, 30))),
  ),
  '300 long calls that vary widely, 4–30 workers': kind((random, seed) => {
    const batch = longCalls(random, seed, 300, Math.round(logUniform(random, 4, 30)));
    const service = { ...batch.service, spread: uniform(random, 0.3, 0.8), cachedInFront: uniform(random, 0, 0.5) };
    return { ...batch, service, options: { timeout: false } };
  }),
};

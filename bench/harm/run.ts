// What a breaker costs its callers when the service is well. It runs in virtual time, and takes KIND, SERVICES and SEED.
import { drain } from '../recovery/batch.js';
import { ones, underQuota } from '../recovery/batch-kinds.js';
import { createQuota, type QuotaTraits } from '../recovery/quota.js';
import { isChosen, seeds } from '../recovery/table.js';
import { format, median, withSpread } from '../statistics.js';
import { GUARDS } from './guards.js';
import { type Harm, restart, type Traffic, WATCHED_FOR } from './restart.js';

const SEEDS = seeds(1, 5);
const DOWN_FOR = [1_000, 10_000];
const TRAFFIC: Record<string, Traffic> = {
  '100 calls a second, of 20 ms': { latency: 20, every: 10 },
  '20 calls a second, of 2 s': { latency: 2_000, every: 50 },
  '10 calls a second, of 5 s': { latency: 5_000, every: 100 },
  'batches of 200 calls of 100 ms, every 5 s': { latency: 100, every: 5_000, batch: 200 },
  'batches of 50 calls of 2 s, every 15 s': { latency: 2_000, every: 15_000, batch: 50 },
};

const JOBS = 2_000;
const JOB_LATENCIES = [2, 50];
const QUOTA: QuotaTraits = { perSecond: 100, status: 429, saysRetryAfter: true };
const QUOTAS: Record<string, QuotaTraits> = {
  'jobs, token bucket of 20': { ...QUOTA, burst: 20 },
  'jobs, token bucket of 100': { ...QUOTA, burst: 100 },
  'jobs, fixed window': QUOTA,
};

export async function run(): Promise<void> {
  console.log(
    `\nA healthy service restarts at full strength. These are the calls of the next ${WATCHED_FOR / 1_000} s.`,
  );
  const restarts: Record<string, object> = {};
  for (const [name, traffic] of Object.entries(TRAFFIC).filter(([name]) => isChosen(name))) {
    for (const downFor of DOWN_FOR) {
      for (const [breaker, createGuard] of Object.entries(GUARDS)) {
        const results = [];
        for (const seed of SEEDS) results.push(await restart(seed, traffic, downFor, createGuard));
        restarts[`${name}; down ${downFor / 1_000} s; ${breaker}`] = summarizeRestarts(results);
      }
    }
  }
  console.table(restarts);

  console.log(`\n${format(JOBS)} waiting jobs meet a quota of ${QUOTA.perSecond} a second: 429, with Retry-After: 1.`);
  const drains: Record<string, object> = {};
  for (const [name, quota] of Object.entries(QUOTAS).filter(([name]) => isChosen(name))) {
    for (const latency of JOB_LATENCIES) {
      const results = [];
      for (const seed of SEEDS) results.push(await drain(underQuota(seed, createQuota(quota), ones(JOBS), latency)));
      drains[`${name}, calls of ${latency} ms`] = summarizeDrains(results);
    }
  }
  console.table(drains);
}

function summarizeRestarts(results: readonly Harm[]): object {
  const samples = (field: keyof Harm, unit = 1): number[] => results.map((result) => result[field] / unit);
  return {
    calls: format(median(samples('made'))),
    'turned away': withSpread(samples('turnedAway')),
    'the last, after (s)': withSpread(samples('lastTurnedAway', 1_000), 1),
    'longest wait (ms)': withSpread(samples('longestWait')),
  };
}

function summarizeDrains(results: readonly { vsIdeal: number; rejections: number }[]): object {
  const times = results.map(({ vsIdeal }) => vsIdeal);
  return {
    '429s': withSpread(results.map(({ rejections }) => rejections)),
    'time over the ideal': withSpread(times, 2),
  };
}

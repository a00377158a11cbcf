import { expect, test } from 'vitest';
import { overload } from '../../bench/recovery/overload.js';
import { recover } from '../../bench/recovery/recovery.js';
import { KINDS, randomScenario } from '../../bench/recovery/scenarios.js';
import { rampOntoWarm } from '../../bench/recovery/warm-ramp.js';
import { median, quantile } from '../../bench/statistics.js';

const WARM = { workers: 20, latency: 200, spread: 0.5, coldShare: 1, coldSlowdown: 1, warmUp: 1 };

/** The first so many random services that make few enough calls to be quick. */
async function recoverSome(count, kind?) {
  const results = [];
  for (let seed = 1; results.length < count; seed++) {
    const scenario = randomScenario(seed, kind);
    const perMs = scenario.quota ? scenario.quota.perSecond / 1_000 : scenario.workers / scenario.latency;
    if (perMs < 0.25) results.push(await recover(scenario));
  }
  return { results, crashes: results.map(({ crashes }) => crashes), times: results.map(({ vsIdeal }) => vsIdeal) };
}

test('random cold services catch up close to the ideal, and seldom crash', async () => {
  const { crashes, times } = await recoverSome(60);
  expect(crashes.reduce((sum, count) => sum + count)).toBeLessThanOrEqual(1);
  expect(median(times)).toBeLessThan(1.15);
  expect(quantile(times, 0.9)).toBeLessThan(1.35);
  expect(times).not.toContain(Infinity);
});

test.each([
  'Poisson arrivals',
  'sheds with 503, never queues',
  'sheds with 429, never queues',
  '1–10% of calls fail',
  '0.5% of calls hang',
  '20–90% of calls are 50× faster',
  'the caller freezes 300 ms in every 3 s',
  'named operations: 80% 5 ms, 20% 400 ms',
  '20–90% of calls hit a cache and skip the queue',
  'shares its processor, never queues',
  '1–10% get 503 whatever the load',
  'the caller starts in the outage',
  '5 s calls, outages of 5 min',
])('services catch up with this too: %s', async (name) => {
  expect(KINDS).toHaveProperty([name]);
  const { crashes, times } = await recoverSome(10, KINDS[name]);
  expect(Math.max(...crashes)).toBeLessThanOrEqual(1);
  expect(median(times)).toBeLessThan(1.4);
  expect(times).not.toContain(Infinity);
});

test('a queue is seen although nine calls in ten hit a cache and skip it', async () => {
  const traffic = { cachedInFront: 0.9, load: 0.4, outage: 'reset', outageLength: 10_000 };
  const { crashes } = await recover({ seed: 1, ...WARM, latency: 50, spread: 0.1, ...traffic });
  expect(crashes).toBe(0);
});

test.each(Object.keys(KINDS).filter((name) => name.startsWith('quota')))('a replay keeps to a %s', async (name) => {
  const { results, times } = await recoverSome(6, KINDS[name]);
  expect(median(times)).toBeLessThan(1.5);
  expect(median(results.map(({ turnedAway }) => turnedAway))).toBeLessThan(0.1);
  expect(results.filter(({ reopenings }) => reopenings > 0)).toEqual([]);
});

test('95% of the reads beside a replay succeed, once the service has the capacity for them', async () => {
  const service = { workers: 30, latency: 60, spread: 0.3, coldShare: 0.1, coldSlowdown: 2, warmUp: 6_000 };
  const traffic = { load: 0.45, reads: 0.4, failing: 0.01, outage: 'reset', outageLength: 20_000 };
  const { reads, crashes } = await recover({ seed: 1, ...service, ...traffic });
  expect(crashes).toBe(0);
  expect(reads.made).toBeGreaterThan(500);
  expect(reads.served / reads.made).toBeGreaterThan(0.95);
});

test("under a long overload 'auto' keeps the queue short, and follows the service as its speed changes", async () => {
  const phases = [1, 3, 0.5].map((slowdown) => ({ length: 200_000, slowdown }));
  const result = await overload(1, WARM, phases);
  expect(result.crashes).toBe(0);
  for (const { use, latency } of result.phases) {
    expect(use).toBeGreaterThan(0.9);
    expect(latency).toBeLessThan(1.8);
  }
});

test('a ramp onto a warm service is soon over, and refuses little', async () => {
  const { length, refused } = await rampOntoWarm(1, { ...WARM, latency: 50 }, 0.4);
  expect(length).toBeLessThan(15_000);
  expect(refused).toBeLessThan(1_000);
});

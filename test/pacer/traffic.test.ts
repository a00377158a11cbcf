import { expect, test } from 'vitest';
import { drain } from '../../bench/recovery/batch.js';
import { BATCH_KINDS } from '../../bench/recovery/batch-kinds.js';
import { createQuota, overQuota } from '../../bench/recovery/quota.js';
import { logNormal } from '../../bench/recovery/random.js';
import { Service } from '../../bench/recovery/service.js';
import { World } from '../../bench/recovery/world.js';

const TOO_MANY = { status: 429 };
const WARM = { spread: 0.3, coldShare: 1, coldSlowdown: 1, warmUp: 1 };

/** A default circuit in virtual time, with ways to load it. The counts that they return grow as time passes. */
function setUpTraffic(options = {}, seed = 1) {
  const world = new World(seed);
  const circuit = world.circuit(options);
  const sleep = (ms) => new Promise<void>((resolve) => world.after(ms, resolve));

  function follow(counts, call) {
    const failed = (error) => counts[error.code?.startsWith('CIRCUIT') ? 'refused' : 'failed']++;
    return call.then(() => counts.served++, failed);
  }
  return {
    world,
    circuit,
    /** A consumer that never runs dry. */
    jobs(call) {
      const counts = { served: 0, failed: 0, refused: 0 };
      const next = () => follow(counts, circuit.run(call, { wait: true, retry: false })).then(next);
      for (let job = 0; job < 200; job++) void next();
      return counts;
    },
    live(perSecond, call) {
      const counts = { served: 0, failed: 0, refused: 0 };
      world.stream(perSecond / 1_000, true, () => follow(counts, circuit.run(call)));
      return counts;
    },
    /** An API with workers to spare. `rejects` is asked as a call reaches it, halfway through the `network`'s time. */
    api(rejects, { network = 2, latency = 50 } = {}) {
      return async () => {
        await sleep((network / 2) * logNormal(world.random, 0.05));
        const isRejected = rejects(world.now) as boolean;
        await sleep(network / 2 + (isRejected ? 0 : latency * logNormal(world.random, 0.3)));
        if (isRejected) throw TOO_MANY;
      };
    },
  };
}

const quota = (perSecond, burst?) => createQuota({ perSecond, burst, status: 429, saysRetryAfter: false }).take;
const failedShare = ({ served, failed }) => failed / (served + failed);

test.each([
  [0.3, 429],
  [0.5, 429],
  [0.3, 503],
  [0.3, 500],
])('a service that answers %f of all calls with %i, whatever the load, is kept busy', async (share, status) => {
  const { world, jobs, live } = setUpTraffic();
  const service = new Service(world, { ...WARM, workers: 10, latency: 100, turnsAway: { share, status } });
  const waiting = jobs((context) => service.call(context));
  const reads = live(10, (context) => service.call(context));
  await world.runFor(60_000);
  expect(waiting.served + reads.served).toBeGreaterThan(0.6 * 6_000);
  expect(reads.refused).toBeLessThan(0.1 * 600);
  expect(service.crashes).toBe(0);
});

test('live calls are not held to a quota that only waiting work meets', async () => {
  const { world, jobs, live, api } = setUpTraffic();
  const waiting = jobs(api(() => true));
  const reads = live(
    20,
    api(() => false),
  );
  await world.runFor(60_000);
  expect(reads.served).toBeGreaterThan(1_000);
  expect(reads.refused).toBe(0);
  expect(waiting.failed).toBeLessThan(2_000);
});

test.each([
  ['a token bucket 150 ms away', 100, 20, { network: 150, latency: 10 }],
  ['fixed windows 150 ms away', 100, undefined, { network: 150, latency: 10 }],
  ['a quota that allows no burst', 100, 1, { latency: 2 }],
  ['a quota that allows no burst, before a slow service', 100, 1, { latency: 50 }],
])('jobs and live calls share %s', async (_, perSecond, burst, times) => {
  const { world, jobs, live, api } = setUpTraffic();
  const call = api(quota(perSecond, burst), times);
  const [waiting, reads] = [jobs(call), live(10, call)];
  await world.runFor(60_000);
  expect(waiting.served + reads.served).toBeGreaterThan(0.7 * 60 * perSecond);
  expect(failedShare(waiting)).toBeLessThan(0.06);
  expect(failedShare(reads)).toBeLessThan(0.06);
});

test('a first estimate that live calls alone would fill does not hold a quota with no burst down', async () => {
  for (let seed = 1; seed <= 6; seed++) {
    const { world, jobs, live, api } = setUpTraffic({}, seed);
    const call = api(quota(100, 1), { latency: 2 });
    const [waiting, reads] = [jobs(call), live(10, call)];
    await world.runFor(20_000);
    expect(waiting.served + reads.served).toBeGreaterThan(0.6 * 20 * 100);
  }
});

test('a job that is rejected again and again is not taken for a quota', async () => {
  const { world, circuit, jobs, api } = setUpTraffic();
  jobs(api(() => true));
  await world.runFor(10_000);
  expect(circuit.snapshot().pacer.rate).toBeUndefined();
});

test('a quota of under a call a second is found too', async () => {
  const { world, jobs, api } = setUpTraffic();
  const waiting = jobs(api(quota(0.5, 30)));
  await world.runFor(600_000);
  expect(waiting.served).toBeGreaterThan(300);
  expect(failedShare(waiting)).toBeLessThan(0.3);
});

test('jobs come to spread a quota by the minute over the minute, which leaves live calls their part', async () => {
  const { world, jobs, live, api } = setUpTraffic();
  const take = quota(600);
  const call = api((now) => take(now / 60));
  const waiting = jobs(call);
  await world.runFor(240_000);
  const [servedBefore, reads] = [waiting.served, live(2, call)];
  await world.runFor(600_000);
  expect(waiting.served - servedBefore + reads.served).toBeGreaterThan(0.85 * 6_000);
  expect(reads.served).toBeGreaterThan(0.75 * 1_200);
});

test('jobs that cost 25 times as much as the live calls are measured by themselves', async () => {
  const { world, jobs, live } = setUpTraffic();
  const service = new Service(world, { ...WARM, workers: 20, latency: 20 });
  live(50, (context) => service.call(context));
  await world.runFor(20_000);
  const waiting = jobs((context) => service.call(context, { share: 1, cost: 25 }));
  await world.runFor(100_000);
  expect(waiting.served).toBeGreaterThan(0.8 * 3_800);
  expect(service.crashes).toBe(0);
});

test('a snapshot does not make the pacer forget the limit of jobs that take minutes', async () => {
  const { world, circuit } = setUpTraffic({ timeout: false });
  for (let job = 0; job < 30_000; job++)
    void circuit.run(() => new Promise<void>((resolve) => world.after(90_000, resolve)), { wait: true });
  world.stream(1 / 1_000, false, () => circuit.snapshot());
  await world.runFor(1_800_000);
  expect(circuit.snapshot().pacer.limit).toBeGreaterThan(20);
});

test.each([
  ['100 calls of 30–90 s', 5],
  ['100 calls of 30–90 s, with limit.start', 1.3],
  ['300 calls of 30–90 s, 2–30 workers', 1.5],
])('a batch of %s takes under %f times the ideal', async (name, most) => {
  for (let seed = 1; seed <= 5; seed++) {
    const { vsIdeal, crashes } = await drain(BATCH_KINDS[name](seed));
    expect([vsIdeal < most, crashes]).toEqual([true, 0]);
  }
});

test('the first pauses under a slow quota do not end in bursts of rejections', async () => {
  const { world, jobs } = setUpTraffic();
  const take = quota(0.6, 80);
  let rejected = 0;
  jobs(async () => {
    const wait = take(world.now);
    if (!wait) return new Promise<void>((resolve) => world.after(2_500, resolve));
    rejected++;
    throw overQuota({ status: 429, saysRetryAfter: true }, wait);
  });
  await world.runFor(60_000);
  expect(rejected).toBeGreaterThan(0);
  expect(rejected).toBeLessThan(25);
});

test('a consumer that never runs dry is not blamed for outages that come long after it found its pace', async () => {
  const { world, circuit, jobs } = setUpTraffic();
  const service = new Service(world, { ...WARM, workers: 40, latency: 400 });
  jobs((context) => service.call(context));
  for (let outage = 0; outage < 4; outage++) {
    await world.runFor(60_000);
    service.goDown('reset', 3_000);
  }
  await world.runFor(15_000);
  expect(circuit.snapshot().pacer.limit).toBeGreaterThan(40);
});

test('a service that is restarted again and again gets most of its calls in between, and all of them soon after', async () => {
  const { world, live } = setUpTraffic();
  const service = new Service(world, { ...WARM, workers: 200, latency: 500 });
  const reads = live(200, (context) => service.call(context));
  for (const pause of [20_000, 6_000, 10_000, 10_000]) {
    await world.runFor(pause);
    service.goDown('reset', 2_000);
  }
  await world.runFor(20_000);
  expect(reads.served).toBeGreaterThan(0.6 * 200 * 66);

  const { refused } = reads;
  await world.runFor(10_000);
  expect(reads.refused).toBe(refused);
});

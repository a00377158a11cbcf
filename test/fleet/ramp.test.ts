import { expect, test } from 'vitest';
import { Share } from '../../dist/pacer/share.js';
import { fleet } from '../support/fleet.js';

const LATENCY = 50;

/** A busy fleet, at the moment when it closes after an outage. */
async function recovered(size) {
  const world = fleet({ seed: size, cooldown: 200 });
  const processes = await world.start(size, 100);
  await world.pass(700);
  world.service.isUp = false;
  await world.pass(5_000, () => !world.states().includes('closed'));
  Object.assign(world.service, { isUp: true, latency: LATENCY });
  for (const process of processes) process.callEvery(10);
  await world.pass(5_000, () => world.states().includes('closed'));
  const closedAt = world.time.now();
  const calls = () => world.service.calls.filter(({ at }) => at >= closedAt);
  return { ...world, calls, mostAtOnce: () => Math.max(...calls().map(({ beside }) => beside + 1)) };
}

test('twelve processes start with a few calls between them, and go on to many', async () => {
  const { pass, mostAtOnce } = await recovered(12);
  await pass(2 * LATENCY);
  expect(mostAtOnce()).toBeLessThan(9);
  await pass(30 * LATENCY);
  expect(mostAtOnce()).toBeGreaterThan(24);
});

test('a process that is alone on its store starts with two calls at once', async () => {
  const { pass, mostAtOnce } = await recovered(1);
  await pass(LATENCY - 1);
  expect(mostAtOnce()).toBe(2);
});

test('waiting work is woken after each rest, and one process can take more than its even part', async () => {
  const { processes, result, mostAtOnce, time } = await recovered(12);
  for (const process of processes) process.callEvery();
  const start = time.now();
  await result(Promise.all(Array.from({ length: 200 }, () => processes[0].call({ wait: true }))));
  expect(mostAtOnce()).toBeGreaterThan(12);
  expect(time.now() - start).toBeLessThan(60 * LATENCY);
});

const NOTHING_USUAL = { peak: 0, latency: undefined, operations: new Map(), variance: 0, samples: 0 };
const shareOf20 = (slowdown, random = 0) => new Share(NOTHING_USUAL, { slowdown }, { size: 20, peak: 0 }, random, 0);

function end(share, calls, latency, running = 0) {
  const ending = { verdict: latency === undefined ? 'failure' : 'success', latency };
  for (let call = 0; call < calls; call++) share.ended({ work: {} }, ending, running, 0);
}

test('the first calls of a fleet are spread over a rest', () => {
  expect(shareOf20(100).restsUntil()).toBe(0);
  expect(shareOf20(100, 0.5).restsUntil()).toBeCloseTo(450, -1);
});

test.each([
  ['a queue', 400],
  ['failures', undefined],
])('%s can take a share under one call', (_, latency) => {
  const share = shareOf20(100);
  end(share, 10, 100, 1);
  expect(share.limit()).toBeGreaterThan(1);
  end(share, 15, latency);
  expect(share.limit()).toBe(1);
  expect(share.restsUntil()).toBeGreaterThan(1_000);
});

test('a service that stays slower than its probes does not hold a share down for ever', () => {
  const share = shareOf20(1);
  end(share, 300, 100);
  expect(share.restsUntil()).toBe(0);
});

test.each([
  ['an even part, if the probes are as fast as before', 1, 16, 5],
  ['about half of its own peak, if it makes batches', 1, 80, 35],
  ['one call, if the probes are slow', 2, 80, 1],
])('of a peak of 80, one of eight processes starts with %s', (_, slowdown, peak, limit) => {
  const usual = { ...NOTHING_USUAL, latency: 100, peak };
  expect(new Share(usual, { slowdown }, { size: 8, peak: 80 }, 0, 0).limit()).toBe(limit);
});

test('after a relapse, slow first calls are taken for a queue', () => {
  const restAfterSlowCalls = (isRelapse) => {
    const share = new Share({ ...NOTHING_USUAL, latency: 100 }, { slowdown: 2 }, { size: 8, peak: 0, isRelapse }, 0, 0);
    end(share, 2, 450);
    return share.restsUntil();
  };
  expect(restAfterSlowCalls(true)).toBeGreaterThan(2 * restAfterSlowCalls(false));
});

const USUAL = { ...NOTHING_USUAL, latency: 100 };
const FALL = { level: 40, ceiling: { start: 20, doublingTime: 5_000 } };
const shareAfter = (fall, slowdown) => new Share(USUAL, { slowdown }, { size: 8, peak: 0, fall }, 0.5, 0);

test.each([
  ['grows while its fleet is under the ceiling', 200, 10, 20],
  ['shrinks while its fleet is over the ceiling', 200, 30, 1],
  ['grows to the ceiling itself, if calls are as fast as usual', 100, 30, 20],
])('a share %s', (_, latency, fleetLevel, limit) => {
  const share = shareAfter(FALL, latency / USUAL.latency);
  share.fleetRate = fleetLevel / latency;
  end(share, 100, latency, 15);
  expect(share.limit()).toBe(limit);
});

test('after a fall, the first calls to a cold service come less often', () => {
  expect(shareAfter(FALL, 2).restsUntil()).toBeGreaterThan(2 * shareAfter(undefined, 2).restsUntil());
  expect(shareAfter(FALL, 1).restsUntil()).toBe(shareAfter(undefined, 1).restsUntil());
});

test.each([
  ['soon, if calls were as fast as usual', 100, 5_000],
  ['slowly, if calls were queued', 400, 80_000],
])('a fall sets a ceiling at half of the calls that the fleet had in flight, which lifts %s', (_, latency, time) => {
  const share = shareAfter(undefined, 1);
  share.fleetRate = 40 / latency;
  end(share, 50, latency);
  expect(share.fall(0)).toBeUndefined();
  end(share, 1, undefined);
  expect(share.fall(0).ceiling).toEqual({ start: expect.closeTo(20, 0), doublingTime: time });
  expect(share.fall(60_000)).toBeUndefined();
});

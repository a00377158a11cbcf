import { expect, test } from 'vitest';
import { countSharedCall, createShare } from '../../dist/pacer/share.js';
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

test('the first calls of a fleet are spread over a rest', () => {
  expect(createShare(20, 100, 0, 0).restsUntil).toBe(0);
  expect(createShare(20, 100, 0.5, 0).restsUntil).toBeCloseTo(450, -1);
});

test.each([
  ['a queue', 400],
  ['failures', undefined],
])('%s can take a share under one call', (_, latency) => {
  const share = createShare(20, 100, 0, 0);
  for (let call = 0; call < 10; call++) countSharedCall(share, 100, 1, 0);
  expect(share.places).toBeGreaterThan(2);
  for (let call = 0; call < 15; call++) countSharedCall(share, latency, 0, 0);
  expect(share.places).toBe(1 / 20);
  expect(share.restsUntil).toBeGreaterThan(1_000);
});

test('a service that stays slower than its probes does not hold a share down for ever', () => {
  const share = createShare(20, 1, 0, 0);
  for (let call = 0; call < 300; call++) countSharedCall(share, 100, 0, 0);
  expect(share.places).toBeGreaterThan(1);
});

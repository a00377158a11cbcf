import { expect, test } from 'vitest';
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

import { expect, test } from 'vitest';
import { fleet, seededRandom } from '../support/fleet.js';

const SEEDS = Array.from({ length: 12 }, (_, index) => 1_000 * index + 7);

test.each(SEEDS)('the promises hold over a store that delays, drops and repeats messages (seed %i)', async (seed) => {
  const random = seededRandom(seed);
  const pick = (...choices) => choices[Math.floor(random() * choices.length)];
  random();
  const drop = pick(0, 0, 0.01);
  const world = fleet({ seed, delay: pick(2, 10, 30), drop, repeat: pick(0, 0.2), watch: pick(true, false) });
  const { start, service, pass, states, probesSince, time, processes } = world;
  const [cutOff, ...others] = await start(pick(3, 6, 12), pick(30, 100));
  // A lost message costs its sender the store for a few seconds, in which it protects itself alone.
  const settling = drop ? 8_000 : 2_500;

  await pass(3_000);
  cutOff.isCutOff = true;
  await pass(5_000);
  expect(cutOff.circuit.state).not.toBe('closed');
  expect(others.flatMap((other) => other.states)).toEqual([]);

  const idle = others[0];
  idle.callEvery();
  service.isUp = false;
  await pass(settling);
  expect(states()).not.toContain('closed');

  const since = time.now();
  others[1].kill();
  await start(1, 50);
  await pass(15_000);
  expect(states()).not.toContain('closed');
  const losses = processes.flatMap(({ errors }) => errors).length;
  const probes = probesSince(since);
  expect(probes.length).toBeGreaterThan(3);
  expect(probes.length).toBeLessThanOrEqual(17 + 3 * losses);

  service.isUp = true;
  await pass(6_000 + settling);
  expect(states(processes.filter((process) => process !== cutOff))).toEqual(['closed']);

  cutOff.isCutOff = false;
  idle.circuit.hold('open');
  await pass(settling);
  expect(states()).toEqual(['open']);
  cutOff.circuit.release();
  await pass(5_000 + settling);
  expect(states()).toEqual(['closed']);
});

test('a tally that reaches the store twice counts once', async () => {
  const { start, store, service, pass, result } = fleet({ repeat: 1, delay: 20 });
  const processes = await start(6, 20);
  await pass(10_000);
  for (const process of processes) process.callEvery();
  await pass(100);
  await result(Promise.all(processes.map(({ circuit }) => circuit.flush())));
  const { log } = JSON.parse(store.records.get('orders').document);
  expect(log.reduce((sum, { calls }) => sum + calls, 0)).toBe(service.calls.length);
});

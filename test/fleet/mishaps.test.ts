import { createCircuit } from 'recloser';
import { expect, test } from 'vitest';
import { fleetStore } from '../../dist/fleet/fleet-store.js';
import { fail, httpError } from '../support/circuit.js';
import { seededClock } from '../support/clock.js';
import { fleet } from '../support/fleet.js';

test('a process that loses one message does not probe out of turn', async () => {
  const { start, service, pass, probesSince, time, states } = fleet({ timeout: 60_000 });
  const processes = await start(3, 20);
  service.isUp = false;
  await pass(600);
  expect(states()).toEqual(['open']);
  const since = time.now();
  service.latency = 30_000;
  await pass(2_000);

  const [probe] = probesSince(since);
  const unlucky = processes.find((process) => process !== probe.by);
  unlucky.call({ wait: true });
  unlucky.toLose = 1;
  await pass(6_000);
  expect(unlucky.errors).toHaveLength(1);
  expect(unlucky.circuit.snapshot().fleet.store).toBe('connected');
  expect(probesSince(since).filter(({ by }) => by !== probe.by)).toHaveLength(0);
});

test.each(['down', 'frozen'])('a caller that waits for the turn probes alone once the store is %s', async (mode) => {
  const { start, store, service, pass, result } = fleet();
  const [first, second] = await start(2);
  service.isUp = false;
  await result(Promise.all([1, 2, 3, 4, 5].map(() => first.call())));
  await pass(2_000);
  store.mode = mode;
  service.isUp = true;
  expect(await result(second.call({ wait: 10_000 }))).toBe('ok');
});

test("a release on the heels of a hold is not lost when the store's clock steps back", async () => {
  const { start, store, pass, states } = fleet();
  const [{ circuit }] = await start(2);
  await pass(500);
  store.time -= 1_000;
  circuit.hold('open');
  await pass(1);
  circuit.release();
  await pass(3_000);
  expect(states()).toEqual(['closed']);
});

test('a process that loses every race still obeys a hold', async () => {
  const { start, pass, states } = fleet();
  const [operator, loser] = await start(2, 50);
  loser.losesRaces = true;
  await pass(3_000);
  operator.circuit.hold('open');
  await pass(200);
  expect(states()).toEqual(['open']);
});

test('processes that have backed off from a crowd get their writes in again', async () => {
  const { start, pass, result } = fleet();
  const losers = (await start(30, 100)).slice(0, 6);
  for (const loser of losers) loser.losesRaces = true;
  await pass(4_000);
  for (const loser of losers) loser.losesRaces = false;
  expect(await result(Promise.all(losers.map(({ circuit }) => circuit.flush())))).not.toContain(false);
});

test('a listener that releases each hold that it hears of releases the fleet', async () => {
  const { start, store, pass, states } = fleet();
  const [first, second] = await start(3);
  second.circuit.on('state', ({ to }) => to === 'open' && second.circuit.release());
  first.circuit.hold('open');
  await pass(3_000);
  expect(first.states).toEqual(['open', 'closed']);
  expect(states()).toEqual(['closed']);
  expect(store.writes).toBeLessThan(5);
});

test('a store that throws, rather than rejects, is only lost', async () => {
  let asked = 0;
  const broken = () => {
    asked++;
    throw new Error('no connection');
  };
  const store = fleetStore({ read: broken, compareAndSet: broken });
  const circuit = createCircuit({ name: 'orders', clock: seededClock(), store });
  expect(await circuit.ready()).toBe(false);
  await fail(circuit, 5);
  expect(circuit.snapshot()).toMatchObject({ state: 'open', fleet: { store: 'lost', problem: 'no connection' } });
  await circuit.dispose();
  expect(asked).toBeLessThan(5);
});

test.each([-1, 503.5, Infinity])('a failure with the status %d leaves the document readable', async (status) => {
  const { start, join, pass, states, processes } = fleet();
  await start(1);
  const { circuit } = join({ classify: () => 'failure', cooldown: 1_000 });
  await pass(100);
  await fail(circuit, 5, httpError(status));
  circuit.hold('open', { reason: '\0\ud800'.repeat(500), for: Number.MAX_VALUE });
  await pass(100);
  circuit.release();
  await pass(100);
  expect(processes.flatMap(({ errors }) => errors)).toEqual([]);
  expect(states()).toEqual(['open']);
});

test('a fleet too large to be listed knows its size through an outage, and does not rush the store after it', async () => {
  const { start, store, service, pass, states } = fleet();
  const [{ circuit }] = await start(64, 500);
  await pass(15_000);
  service.isUp = false;
  await pass(6_000);
  expect(circuit.snapshot().fleet.size).toBeGreaterThan(45);
  expect(circuit.snapshot().fleet.size).toBeLessThan(110);

  service.isUp = true;
  await pass(10_000, () => states().join() === 'closed');
  const before = store.writes;
  await pass(2_000);
  expect(store.writes - before).toBeLessThan(160);
});

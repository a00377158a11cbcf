import { expect, test } from 'vitest';
import { harm, TRAFFIC } from '../../bench/recovery/fleet-harm.js';
import { recover } from '../../bench/recovery/recovery.js';
import { FLEET_KINDS, fleetScenario } from '../../bench/recovery/scenarios.js';
import { fleet } from '../support/fleet.js';

const LATENCY = 200;

/** Four processes have had 40 calls at once between them, and are now open. */
async function opened() {
  const world = fleet({ cooldown: 200 });
  world.service.latency = LATENCY;
  await world.start(4, 20);
  await world.pass(2_000);
  world.service.isUp = false;
  await world.pass(3_000, () => !world.states().includes('closed'));
  await world.pass(1_000);
  return world;
}

async function close({ service, pass, states }, latency) {
  Object.assign(service, { isUp: true, latency });
  await pass(10_000, () => states().join() === 'closed');
}

test.each([
  ['as fast as before', LATENCY, 16, 30],
  ['slow', 3 * LATENCY, 1, 5],
])('a fleet whose probes are %s starts with its part of what the service handled', async (_, latency, fewest, most) => {
  const world = await opened();
  await close(world, latency);
  await world.pass(0.9 * latency);
  expect(world.service.inFlight).toBeGreaterThanOrEqual(fewest);
  expect(world.service.inFlight).toBeLessThanOrEqual(most);
});

test.each([
  ['in the outage', false],
  ['after the outage', true],
])('a process that starts %s resumes from the memory of its fleet', async (_, isLate) => {
  const world = await opened();
  if (isLate) await close(world, LATENCY);
  const [newcomer] = await world.start(1);
  await close(world, LATENCY);
  expect(newcomer.circuit.snapshot().pacer.limit).toBeGreaterThan(3);
});

test("the memory is in the circuit's document, and damage to it costs neither the state nor a hold", async () => {
  const { store, processes, pass, start } = await opened();
  processes[0].circuit.hold('open', { reason: 'a migration' });
  await pass(100);
  const document = JSON.parse(store.records.get('orders').document);
  expect([...store.records.keys()]).toEqual(['orders']);
  expect(document.memory.fleetPeak).toBeGreaterThan(35);

  store.records.set('orders', { version: 'x', document: JSON.stringify({ ...document, memory: { peak: 'many' } }) });
  const [{ circuit, errors }] = await start(1);
  expect([circuit.snapshot().reason, errors]).toEqual(['a migration', []]);
});

test('a process that trips and exits at once leaves its memory behind', async () => {
  const { store, service, start, pass, result } = fleet();
  const [{ circuit, call, callEvery }] = await start(1, 5);
  await pass(1_000);
  callEvery();
  await pass(100);
  service.isUp = false;
  while (circuit.state === 'closed') await result(call());
  await result(circuit.dispose());
  expect(JSON.parse(store.records.get('orders').document).memory.latency).toBeCloseTo(service.latency, 0);
});

test.each([
  ['200 calls a second of 2 s, down for 1 s', 5],
  ['batches of 200 calls of 100 ms, in turn', 1.5],
  ['batches of 200 calls of 100 ms, together', 1.5],
  // These come too often for the turn to be free, so each process may lose one.
  ['batches of 10 calls of 40 ms, in turn', 8],
])('eight processes lose little after a restart: %s', async (name, most) => {
  expect(await harm(1, 8, TRAFFIC[name])).toBeLessThan(most);
});

test.each([103, 105, 111, 131])('a fleet that shares a quota catches up, and stays closed (seed %i)', async (seed) => {
  const { reopenings, turnedAway, vsIdeal } = await recover(fleetScenario(seed, 8, FLEET_KINDS['sharing one quota']));
  expect(reopenings).toBe(0);
  expect(turnedAway).toBeLessThan(0.15);
  expect(vsIdeal).toBeLessThan(2);
});

test('a replay under a shared quota leaves room for the reads of the other processes', async () => {
  const { live } = await recover(fleetScenario(120, 8, FLEET_KINDS['sharing one quota']));
  expect(live.served / live.made).toBeGreaterThan(0.7);
});

test('a process that starts after the outage paces its waiting work from the start, and holds no live call back', async () => {
  const world = await opened();
  await close(world, 3 * LATENCY);
  const [replayer, caller] = await world.start(2);
  for (let call = 0; call < 10; call++) {
    replayer.call({ wait: true });
    caller.call();
  }
  await world.pass(2 * LATENCY);
  const callsBy = (process) => world.service.calls.filter(({ by }) => by === process).length;
  expect(callsBy(replayer)).toBeLessThanOrEqual(3);
  expect(callsBy(caller)).toBe(10);
});

/** The service bears the fleet's 40 calls at once for two seconds of its ramp, and goes down again. */
async function fallen() {
  const world = await opened();
  await close(world, LATENCY);
  await world.pass(2_000);
  const level = world.service.inFlight;
  world.service.isUp = false;
  await world.pass(3_000, () => !world.states().includes('closed'));
  await world.pass(1_000);
  return { ...world, level };
}

test('after a fall in its ramp, a fleet resumes at a quarter of the calls that it had in flight', async () => {
  const world = await fallen();
  for (const process of world.processes) process.kill();
  await world.start(4, 20);
  await close(world, LATENCY);
  await world.pass(0.9 * LATENCY);
  expect(world.service.inFlight).toBeGreaterThan(2);
  // A part is a mean, so each of the four may have a fraction of a call more at a given moment.
  expect(world.service.inFlight).toBeLessThan(world.level / 4 + 4);
});

test('a process that did not see the fall keeps its waiting work under the ceiling of its fleet, which then lifts', async () => {
  const world = await fallen();
  await close(world, LATENCY);
  for (const process of world.processes) process.callEvery();
  const [replayer] = await world.start(1);
  for (let call = 0; call < 2_000; call++) replayer.call({ wait: true });
  await world.pass(3_000);
  expect(replayer.circuit.snapshot().pacer.limit).toBeLessThan(world.level);
  await world.pass(7_000);
  expect(replayer.circuit.snapshot().pacer.limit).toBeGreaterThan(world.level);
});

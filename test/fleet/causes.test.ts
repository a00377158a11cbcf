// Every process of a fleet gives the same account of an outage and of a hold, whenever it started.
import { expect, test } from 'vitest';
import { record } from '../support/circuit.js';
import { fleet } from '../support/fleet.js';

/** The processes' ideas of the store's clock differ by the delay of a message. */
const about = (ms) => expect.closeTo(ms, -1.5);

async function tripped() {
  const world = fleet({ cooldown: 1_000, trip: { consecutive: 1 }, ramp: false });
  const [first, second] = await world.start(2);
  world.service.isUp = false;
  await world.result(first.call());
  const trippedAt = world.time.now();
  await world.pass(100);
  const outage = () => ({ reason: 'a call failed', age: about(world.time.now() - trippedAt) });
  const newcomer = async () => (await world.start(1))[0].circuit.snapshot();
  return { ...world, first, second, outage, newcomer };
}

test('an outage and its last failure have the same age in every process, and after all have restarted', async () => {
  const { first, second, pass, time, service, outage, newcomer } = await tripped();
  second.callEvery(100);
  await pass(10_000);
  second.callEvery();
  await pass(3_000);
  expect(service.calls.length).toBeGreaterThan(5);
  const failedAt = service.calls.at(-1).at + service.latency;
  const account = () => ({ outage: outage(), lastFailureAge: about(time.now() - failedAt) });
  for (const { circuit } of [first, second]) expect(circuit.snapshot()).toMatchObject(account());

  first.kill();
  second.kill();
  expect(await newcomer()).toMatchObject(account());
});

test('a process that joins a closed fleet tells when the fleet closed', async () => {
  const { first, pass, service, newcomer } = await tripped();
  service.isUp = true;
  first.callEvery(100);
  await pass(5_000);
  const joined = await newcomer();
  const { age } = first.circuit.snapshot();
  expect(age).toBeGreaterThan(2_000);
  expect(joined).toMatchObject({ reason: '3 probes succeeded', age: about(age), outage: undefined });
  expect(joined.lastFailureAge).toBeUndefined();
});

test.each([
  ['the hold was released', (circuit) => circuit.release(), 0],
  ['the hold ran out', (circuit) => circuit.hold('open', { for: 500 }), 500],
])('every process says that %s, and has one event for each change', async (reason, end, delay) => {
  const { start, pass, time } = fleet();
  const circuits = (await start(2)).map(({ circuit }) => circuit);
  const events = circuits.map((circuit) => record(circuit, 'hold'));
  circuits[0].hold('open', { reason: 'a migration' });
  await pass(1_000);
  circuits[1].hold('open', { for: 60_000 });
  await pass(1_000);
  expect(circuits[0].snapshot()).toMatchObject({ reason: 'a migration', age: about(2_000) });

  const endedAt = time.now() + delay;
  end(circuits[0]);
  await pass(3_000);
  // With no hold in force, this is no news.
  circuits[1].release();
  await pass(100);
  for (const circuit of [...circuits, (await start(1))[0].circuit]) {
    expect(circuit.snapshot()).toMatchObject({ state: 'closed', reason, age: about(time.now() - endedAt) });
  }
  const reasons = [...Array(delay ? 3 : 2).fill('a migration'), reason];
  expect(events.map((heard) => heard.map((event) => event.reason))).toEqual([reasons, reasons]);
});

test('a release that ended no hold does not hide from a newcomer when the fleet closed', async () => {
  const { first, pass, service, newcomer } = await tripped();
  service.isUp = true;
  first.callEvery(100);
  await pass(5_000);
  first.circuit.release();
  await pass(100);
  expect(await newcomer()).toMatchObject({ reason: '3 probes succeeded' });
});

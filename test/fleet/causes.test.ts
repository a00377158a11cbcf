// Every process of a fleet gives the same account of an outage and of a hold, whenever it started.
import { expect, test } from 'vitest';
import { parseDocument as parseAsReleased } from '../stores/released/document-reader.js';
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

/** Stores a state as release 0.1.0 would. */
function writeAsReleased({ store, time }, state) {
  const document = parseAsReleased(store.records.get('orders').document);
  const since = store.time + time.now();
  document.state = { kind: 'open', epoch: since, since, probeAt: since + 60_000, ...state };
  store.records.set('orders', { version: `released at ${since}`, document: JSON.stringify(document) });
}

test('an outage and its last failure have the same age in every process, and after all have restarted', async () => {
  const { first, second, pass, time, service, outage, newcomer, store } = await tripped();
  second.callEvery(100);
  await pass(10_000, () => void parseAsReleased(store.records.get('orders').document));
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
  const { start, pass, store, time } = fleet();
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
  expect(parseAsReleased(store.records.get('orders').document).hold.until).toBeLessThan(store.time + time.now());
});

test('after a probe by release 0.1.0, those who knew the outage keep it, and a newcomer claims nothing', async () => {
  const world = await tripped();
  writeAsReleased(world, { reason: 'a probe failed', openings: 2 });
  await world.pass(1_500);
  expect(world.second.circuit.snapshot()).toMatchObject({ reason: 'a probe failed', outage: world.outage() });
  expect(await world.newcomer()).toMatchObject({ state: 'open', outage: undefined, lastFailureAge: undefined });
});

test('a trip by release 0.1.0 starts a new outage, even for a process that missed the closing before it', async () => {
  const world = await tripped();
  writeAsReleased(world, { reason: '5 failures in a row', openings: 2 });
  await world.pass(1_500);
  expect(world.second.circuit.snapshot().outage).toEqual({ reason: '5 failures in a row', age: about(1_500) });
});

import { createCircuit } from 'recloser';
import { expect, test } from 'vitest';
import { fleetStore } from '../../dist/fleet/fleet-store.js';
import { range, world } from '../support/backlog.js';
import { outage } from '../support/circuit.js';

function storeInMemory(clock) {
  const records = new Map();
  const read = async (names) => ({ now: 1.8e12 + clock.now(), records: names.map((name) => records.get(name)) });
  return fleetStore({
    read,
    compareAndSet(writes) {
      for (const { name, expected, next } of writes)
        if (records.get(name)?.version === expected) records.set(name, next);
      return read(writes.map(({ name }) => name));
    },
  });
}

test('a process that is cut off gives up the replay of a shared backlog, and no entry dies of it', async () => {
  const { clock, join, pass, sleep, service } = world();
  const store = storeInMemory(clock);
  const member = () => createCircuit({ name: 'orders', clock, store, limit: { concurrency: 2, waiting: 100 } });
  await join().stock(range(100));
  const healthy = member();
  const keepCalling = () => {
    healthy.run(() => 'ok');
    clock.setTimeout(keepCalling, 200);
  };
  keepCalling();
  await pass(1_000, { step: 20 });

  const tried = [];
  const cutOff = join({
    circuit: member(),
    deliver(payload) {
      tried.push(payload);
      throw outage;
    },
  });
  await pass(1_500, { step: 20 });
  expect(tried.length).toBeGreaterThan(0);
  expect(cutOff.circuit.snapshot().fleet.isApart).toBe(true);

  service.answer = () => sleep(200);
  const other = join({ circuit: healthy });
  await pass(60_000, { step: 50, until: () => service.received.length > 0 });
  const triedBefore = tried.length;
  await pass(60_000, { step: 50, until: () => service.received.length === 100 });
  expect(service.received.toSorted((a, b) => a - b)).toEqual(range(100));
  expect(tried).toHaveLength(triedBefore);
  expect([...cutOff.dead, ...other.dead, ...other.states]).toEqual([]);
});

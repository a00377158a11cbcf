import { createBacklog, createCircuitGroup } from 'recloser';
import { sqliteStore } from 'recloser/sqlite';
import { expect, test } from 'vitest';
import { fail, start, succeed, TOUCHY } from '../support/circuit.js';
import { seededClock } from '../support/clock.js';
import { scratchFile } from '../support/scratch.js';

const makeGroup = (max) => createCircuitGroup({ name: 'hosts', clock: seededClock(), max, ...TOUCHY });
const keys = (group) => [...group.entries()].map(([key]) => key);

test('each key has a circuit of its own, and the group hears them all by name', async () => {
  const group = makeGroup(10);
  const heard = [];
  group.on('state', ({ to }, name) => heard.push([name, to]));
  await fail(group.get('a'));
  expect([group.get('a').state, group.get('b').state, group.size]).toEqual(['open', 'closed', 2]);
  expect(heard).toEqual([['hosts:a', 'open']]);
});

test('a full group evicts the closed circuit that was used longest ago, before an older open one', async () => {
  const group = makeGroup(3);
  await fail(group.get('open'));
  for (const key of ['a', 'b', 'a', 'c']) group.get(key);
  expect(keys(group)).toEqual(['open', 'a', 'c']);
});

test('a group full of outages evicts the oldest', async () => {
  const group = makeGroup(2);
  for (const key of ['a', 'b', 'c']) await fail(group.get(key));
  expect(keys(group)).toEqual(['b', 'c']);
});

test('a circuit that is held or has calls under way is never evicted', async () => {
  const group = makeGroup(2);
  group.get('held').hold('open');
  const call = start(group.get('busy'));
  expect(() => group.get('new')).toThrow('all 2 circuits of the group are in use; raise max');
  await call.succeed();
  group.get('new');
  expect(keys(group)).toEqual(['held', 'new']);
});

test('a circuit is not evicted until the backlog that uses it is disposed', async () => {
  const group = makeGroup(2);
  const store = sqliteStore(scratchFile());
  const backlog = createBacklog({ name: 'events', circuit: group.get('used'), store, deliver: () => {} });
  for (const key of ['a', 'b', 'c']) group.get(key);
  expect(keys(group)).toEqual(['used', 'c']);
  await backlog.dispose();
  await store.close();
  for (const key of ['d', 'e']) group.get(key);
  expect(keys(group)).toEqual(['d', 'e']);
});

test('configuring one circuit leaves the others as they are', async () => {
  const group = makeGroup(2);
  group.get('a').configure({ trip: { consecutive: 9 } });
  for (const key of ['a', 'b']) await fail(group.get(key));
  expect([group.get('a').state, group.get('b').state]).toEqual(['closed', 'open']);
});

test('a disposed group has disposed of its circuits, and makes no more', async () => {
  const group = makeGroup(2);
  const circuit = group.get('a');
  await group.dispose();
  await expect(succeed(circuit)).rejects.toMatchObject({ code: 'CIRCUIT_DISPOSED' });
  expect(() => group.get('b')).toThrow('has been disposed');
});

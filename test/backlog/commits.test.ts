import { createBacklog, createCircuit } from 'recloser';
import { testStore } from 'recloser/testing';
import { expect, onTestFinished, test, vi } from 'vitest';
import { range } from '../support/backlog.js';
import { seededClock } from '../support/clock.js';

/** A backlog on a clock that never moves, with every batch that it commits. */
function watchedBacklog(deliver = (_payload) => {}) {
  const clock = seededClock();
  const store = testStore({ clock });
  const batches = [];
  const watched = (storage) => ({ ...storage, commit: (batch) => batches.push(batch) && storage.commit(batch) });
  const circuit = createCircuit({ name: 'orders', clock });
  const backlog = createBacklog({
    name: 'orders',
    circuit,
    store: { ...store, backlog: (name) => watched(store.backlog(name)) },
    deliver,
  });
  onTestFinished(() => backlog.dispose({ grace: 0 }));
  return { backlog, batches };
}

test('the commit that removes an entry also claims the next of its key', async () => {
  const received = [];
  const { backlog, batches } = watchedBacklog((n) => void received.push(n));
  await Promise.all(range(50).map((n) => backlog.enqueue(n, { key: 'hot' })));
  await backlog.drained();
  expect(received).toEqual(range(50));
  const removals = batches.filter(({ settle }) => settle.length > 0);
  expect(removals.map(({ replay }) => replay[0].claim)).toEqual(Array(50).fill(1));
});

test('entries share a commit, however many microtasks lie between them', async () => {
  const { backlog, batches } = watchedBacklog();
  await backlog.stats();
  const first = backlog.enqueue('first');
  for (const _ of range(100)) await undefined;
  await Promise.all([first, backlog.enqueue('second')]);
  expect(batches.map(({ add }) => add.length).filter(Boolean)).toEqual([2]);
});

test('a commit does not wait for fake timers that have replaced nextTick', async () => {
  const { backlog } = watchedBacklog();
  await backlog.stats();
  const fake = Object.assign(() => {}, { clock: {} });
  vi.stubGlobal('process', { ...process, nextTick: fake });
  onTestFinished(() => void vi.unstubAllGlobals());
  expect(await backlog.enqueue('order', { id: 'a' })).toEqual({ id: 'a' });
});

test('`await using` disposes of a backlog, once its deliveries have ended', async () => {
  let isDelivered = false;
  const { backlog } = watchedBacklog(async () => {
    await new Promise(setImmediate);
    isDelivered = true;
  });
  {
    await using held = backlog;
    await new Promise((resolve) => void held.enqueue('order').then(() => setImmediate(resolve)));
  }
  expect(isDelivered).toBe(true);
  await expect(backlog.stats()).rejects.toMatchObject({ code: 'BACKLOG_DISPOSED' });
});

// Delayed entries that come through the inbox, which only PostgreSQL has.
import { postgresStore } from 'recloser/postgres';
import { expect, onTestFinished, test } from 'vitest';
import { commit, letter, scratchPool, scratchSchema, storedIds } from '../support/postgres.js';

async function setUp() {
  const [pool, schema] = [scratchPool(), scratchSchema()];
  const clock = { time: Date.now(), now: () => clock.time };
  const store = postgresStore(pool, { schema, clock });
  await store.backlogs();
  const storage = store.backlog('events');
  const enqueue = (id, { delay, via = pool, maxEntries, ...more } = {}) =>
    storage.enqueue({
      message: letter(id, more),
      hasOwnId: true,
      delay,
      maxEntries,
      query: (text, values) => via.query(text, values),
    });
  const inSql = (args) => pool.query(`SELECT ${schema}.recloser_enqueue('events', '1', ${args})`);
  return { pool, clock, store, storage, enqueue, inSql };
}

test('a key has its entries in the order of their times, however late they are taken in', async () => {
  const { clock, store, enqueue } = await setUp();
  await enqueue('third', { key: 'k', delay: 200 });
  await enqueue('first', { key: 'k' });
  clock.time += 100;
  await enqueue('second', { key: 'k' });
  clock.time += 200;
  await enqueue('fourth', { key: 'k' });
  await commit(store);
  const { entries } = await store.backlog('events').list({ key: 'k', limit: 9 });
  expect(entries.map(({ id }) => id)).toEqual(['first', 'second', 'third', 'fourth']);
});

test('its id and its room are taken, both before and after a commit has seen it', async () => {
  const { store, storage, enqueue } = await setUp();
  await enqueue('x', { delay: 500 });
  expect(await store.poll()).toMatchObject([{ name: 'events', hasWork: true }]);
  for (const _ of ['in the inbox', 'in the schedule']) {
    const answers = [await enqueue('x'), await enqueue('x', { key: 'other' }), await enqueue('y', { maxEntries: 1 })];
    expect(answers).toEqual(['stored', 'conflict', 'full']);
    expect(await storage.get('x')).toMatchObject({ state: 'scheduled', dueIn: 500 });
    expect(await store.backlogs()).toMatchObject([{ pending: 0, scheduled: 1 }]);
    await commit(store);
  }
});

test('what is still in the inbox can be cancelled and erased', async () => {
  const { store, storage, enqueue } = await setUp();
  await enqueue('x', { delay: 500 });
  expect(await storage.drop({ id: 'x' })).toBe(1);
  await enqueue('y', { delay: 500, partition: 'p' });
  await enqueue('z', { partition: 'p' });
  expect(await storage.erase({ partition: 'p' })).toMatchObject({ entries: 2, next: undefined });
  expect(await store.backlogs()).toEqual([]);
});

test('serializable transactions both commit, and a second message with one id is kept dead', async () => {
  const { pool, store, storage, enqueue } = await setUp();
  const clients = [await pool.connect(), await pool.connect()];
  onTestFinished(() => clients.forEach((client) => void client.release(true)));
  for (const [index, via] of clients.entries()) {
    await via.query('BEGIN ISOLATION LEVEL SERIALIZABLE');
    await enqueue('x', { via, delay: 500, key: `k${index}` });
  }
  for (const [index, via] of clients.entries()) await enqueue(`y${index}`, { via, delay: 500 });
  for (const via of clients) expect((await via.query('COMMIT')).command).toBe('COMMIT');
  expect(await commit(store)).toMatchObject({ conflicting: [{ key: 'k1' }], overview: { scheduled: 3, dead: 1 } });
  expect(await storage.get('x')).toMatchObject({ key: 'k0' });
});

test('recloser_enqueue takes an interval', async () => {
  const { store, storage, inSql } = await setUp();
  await inSql(`'k', 'later', '2 hours'`);
  await inSql(`id => 'past', delay => '-1 second'`);
  await expect(inSql(`delay => '11 years'`)).rejects.toThrow('a delay is at most ten years');
  await commit(store);
  expect(await storedIds(store)).toEqual(['past']);
  expect(await storage.get('later')).toMatchObject({ state: 'scheduled', key: 'k', dueIn: 7_200_000 });
});

import { postgresStore } from 'recloser/postgres';
import { sqliteStore } from 'recloser/sqlite';
import { expect, onTestFinished, test } from 'vitest';
import { commit, letter, scratchPool, scratchSchema } from '../support/postgres.js';
import { scratchFile } from '../support/scratch.js';

const range = (length) => Array.from({ length }, (_, index) => index);

function onSqlite() {
  const store = sqliteStore(scratchFile());
  onTestFinished(() => store.close());
  return store;
}

test.each([
  ['SQLite', onSqlite],
  ['PostgreSQL', () => postgresStore(scratchPool(), { schema: scratchSchema() })],
])('%s pages through a key in its order, over all partitions, and a retry moves nothing', async (_, open) => {
  const store = open();
  const storage = store.backlog('events');
  const add = range(12).map((n) => letter(`${n}`, { key: n % 4 === 3 ? 'other' : 'k', partition: `p${n % 3}` }));
  await commit(store, { add });
  await storage.retry({ id: '0' });

  const listed = [];
  let after: unknown;
  do {
    const page = await storage.list({ key: 'k', limit: 2, after });
    listed.push(...page.entries.map(({ id }) => Number(id)));
    after = page.next;
  } while (after);
  expect(listed).toEqual([0, 1, 2, 4, 5, 6, 8, 9, 10]);
});

test('the first entry of a long key is found without reading the rest', async () => {
  const pool = scratchPool({ max: 1 });
  const schema = scratchSchema();
  const store = postgresStore(pool, { schema });
  await commit(store, { add: range(1_000).map((n) => letter(`${n}`, { key: 'k' })) });
  async function rowsRead() {
    await pool.query('SELECT pg_stat_force_next_flush()');
    const counted = `SELECT idx_tup_fetch + seq_tup_read AS rows FROM pg_stat_user_tables WHERE relid = $1::regclass`;
    return Number((await pool.query(counted, [`${schema}.recloser_entries`])).rows[0].rows);
  }

  const before = await rowsRead();
  const { entries } = await store.backlog('events').list({ key: 'k', limit: 1 });
  expect(entries).toMatchObject([{ id: '0' }]);
  const read = (await rowsRead()) - before;
  expect(read).toBeGreaterThan(0);
  expect(read).toBeLessThan(20);
});

import { existsSync, writeFileSync } from 'node:fs';
import { postgresStore } from 'recloser/postgres';
import { sqliteStore } from 'recloser/sqlite';
import { testStore } from 'recloser/testing';
import { expect, onTestFinished, test, vi } from 'vitest';
import { commit, letter, scratchPool, scratchSchema, sql, storedIds, uniqueName } from '../support/postgres.js';
import { scratchFile } from '../support/scratch.js';

function sqlite(file = scratchFile()) {
  const store = sqliteStore(file);
  onTestFinished(() => store.close());
  return store;
}

test.each([
  ['SQLite', sqlite],
  ['the test store', testStore],
  ['PostgreSQL', () => postgresStore(scratchPool(), { schema: scratchSchema() })],
])('%s: migrating again keeps what is stored', async (_, open) => {
  const store = open();
  await Promise.all([store.migrate(), store.migrate()]);
  await commit(store, { add: [letter('x')] });
  expect(await store.migrate()).toBeUndefined();
  expect(await storedIds(store)).toEqual(['x']);
});

test('SQLite creates its file, and rejects if the file is no database', async () => {
  const [fresh, other] = [scratchFile(), scratchFile()];
  await sqlite(fresh).migrate();
  expect(existsSync(fresh)).toBe(true);
  writeFileSync(other, 'not a database '.repeat(100));
  await expect(sqlite(other).migrate()).rejects.toThrow(other);
});

test('a role that may not create the schema is told so, and may call it once the owner has', async () => {
  const [role, schema] = [uniqueName(), scratchSchema()];
  await sql(`CREATE ROLE ${role}`);
  onTestFinished(() => sql(`DROP OWNED BY ${role} CASCADE; DROP ROLE ${role}`));
  const store = postgresStore(scratchPool({ options: `-c role=${role}` }), { schema });
  await expect(store.migrate()).rejects.toThrow('call store.migrate() as one that has it');
  await postgresStore(scratchPool(), { schema }).migrate();
  await sql(`GRANT USAGE ON SCHEMA ${schema} TO ${role}; GRANT SELECT ON ALL TABLES IN SCHEMA ${schema} TO ${role}`);
  await store.migrate();
});

test('on PostgreSQL it outlasts the deadline of a request', async () => {
  const [schema, pool] = [scratchSchema(), scratchPool()];
  const obstacle = await pool.connect();
  onTestFinished(() => obstacle.release(true));
  await obstacle.query(`BEGIN; SELECT pg_advisory_xact_lock(hashtextextended('recloser migrations ${schema}', 0))`);
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] });
  onTestFinished(() => void vi.useRealTimers());

  const store = postgresStore(scratchPool({ application_name: schema }), { schema });
  const migration = store.migrate();
  const request = store.backlogs().catch(({ message }) => message);
  const waiting = `SELECT FROM pg_stat_activity WHERE application_name = $1 AND wait_event = 'advisory'`;
  while ((await pool.query(waiting, [schema])).rowCount === 0);
  await vi.advanceTimersByTimeAsync(6_000);
  expect(await request).toContain('still being migrated');
  await obstacle.query('COMMIT');
  await migration;
  await sql(`SELECT ${schema}.recloser_enqueue('events', '1')`);
});

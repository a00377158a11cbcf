// Stores that the releases wrote (see released/write.ts) open whole, and later upgrades stop no running process.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import Sqlite from 'better-sqlite3';
import { createBacklog, createCircuit } from 'recloser';
import { postgresStore } from 'recloser/postgres';
import { sqliteStore } from 'recloser/sqlite';
import { describe, expect, onTestFinished, test } from 'vitest';
import { decodeRequest } from '../../dist/gateway/backlog/stored-request.js';
import { migrationScripts, SCHEMA_VERSION, setupScripts } from '../../dist/stores/postgres/setup.js';
import { commit, letter, scratchPool, scratchSchema, sql, storedIds, TERMS, uniqueName } from '../support/postgres.js';
import { scratchFile } from '../support/scratch.js';

const fixture = (name, version) => gunzipSync(readFileSync(new URL(`released/${version}/${name}.gz`, import.meta.url)));

function releasedSqlite(version = '0.1.0') {
  const path = scratchFile();
  writeFileSync(path, fixture('sqlite.db', version));
  const store = sqliteStore(path);
  onTestFinished(() => store.close());
  return { path, store };
}

async function releasedPostgres(version = '0.1.0') {
  const schema = scratchSchema();
  await sql(String(fixture('postgres.sql', version)).replace(/\brecloser(?=[.;'])/g, schema));
  return { schema, store: postgresStore(scratchPool({ application_name: schema }), { schema }) };
}

async function expectWhole(store) {
  const held = createCircuit({ name: 'payments', store });
  onTestFinished(() => held.dispose());
  await expect.poll(() => held.state).toBe('open');

  const requests = store.backlog('requests');
  const stored = await Promise.all((await requests.list({ limit: 9 })).entries.map(({ id }) => requests.get(id)));
  expect(stored.map(({ payload }) => decodeRequest(Buffer.from(payload.bytes)))).toMatchObject(
    ['first', 'second'].map((body) => ({ method: 'PUT', path: '/orders/1?v=1', body: Buffer.from(body) })),
  );
  const { entries } = await store.backlog('events').list({ limit: 99 });
  expect(entries).toMatchObject([
    { id: 'behind', key: 'held', isBlocked: true },
    { id: 'claimed', key: 'order-1' },
    { id: 'denied', deniedWith: 'HTTP 401', status: 401, cause: 'HTTP 401', attempts: 1 },
    { id: 'failed', cause: 'ECONNRESET', lastError: 'ECONNRESET: socket hang up' },
    { id: 'second', isBlocked: true },
    { id: 'third', isBlocked: true },
    { id: 'bytes' },
    { id: 'dead', state: 'dead', status: 422, lastError: 'HTTP 422' },
  ]);

  const received = [];
  const deliver = (payload, { key }) => void received.push({ key, payload });
  const events = createBacklog({ name: 'events', circuit: createCircuit({ name: 'orders' }), store, deliver });
  onTestFinished(() => events.dispose());
  const ofKey = (key) => received.filter((entry) => entry.key === key).map(({ payload }) => payload);
  await events.drained();
  expect(ofKey('order-1')).toEqual(['hangs', { n: 2, text: 'é\0🧾' }, { n: 3 }]);
  expect(new Set(ofKey(undefined))).toEqual(new Set([{ status: 401 }, 'reset', Uint8Array.of(0, 255)]));
  expect([ofKey('held'), await events.causes()]).toMatchObject([[], [{ cause: 'HTTP 422', count: 1 }]]);
  await events.retry();
  await events.drained();
  expect(ofKey('held')).toEqual([{ status: 422 }, 'behind the dead one']);
  expect(await events.stats()).toMatchObject({ pending: 0, dead: 0, bytes: 0 });
}

describe.each(
  ['0.1.0', '0.2.0'].flatMap((version) => [
    [releasedSqlite, version],
    [releasedPostgres, version],
  ]),
)('%o of %s', (openAt, version) => {
  const open = () => openAt(version);

  test('it opens with its entries, requests and hold, and is replayed in order', async () => {
    await expectWhole((await open()).store);
  });

  test('its dead entry is kept for keepDead from the time of its death', async () => {
    const events = (await open()).store.backlog('events');
    // The entry died within moments of being stored.
    const { age } = await events.summary('dead');
    const deadAfter = async (keepDead) => (await events.commit({ terms: { ...TERMS, keepDead } })).overview.dead;
    expect([await deadAfter(age + 60_000), await deadAfter(age - 5_000)]).toEqual([1, 0]);
  });

  test('it takes delays and pauses, and its entries can be erased', async () => {
    const { store } = await open();
    await store.backlog('events').pause();
    const { overview } = await commit(store, { add: [letter('later', { key: 'order-1', delay: 60_000 })] });
    expect(overview).toMatchObject({ pending: 7, scheduled: 1, hasWaiting: false });
    expect(await store.backlog('events').erase({ key: 'order-1' })).toMatchObject({ entries: 4 });
  });

  test("its requests expire by a gateway's terms, and not by a program's", async () => {
    const requests = (await open()).store.backlog('requests');
    const terms = { owner: 'a', claimFor: 1, deadHoldsKey: true, expireAfter: 1 };
    const expired = async (payloadKind) => (await requests.commit({ terms: { ...terms, payloadKind } })).expired.length;
    expect([await expired('value'), await expired('request-1')]).toEqual([0, 2]);
  });
});

// The other fixtures are from version 12 of the driver. The suite runs with 12 on Node 20, and with 13 on later ones.
test('a SQLite file that version 13 of the driver wrote opens whole', async () => {
  await expectWhole(releasedSqlite('0.2.0/driver-13').store);
});

test('a SQLite file is whole after a kill in mid-migration', async () => {
  const { path, store } = releasedSqlite();
  // Enough dead entries of another backlog that the migration spills into the WAL long before it commits.
  new Sqlite(path)
    .exec(`
      INSERT INTO recloser_backlogs VALUES (99, 'bulk', 0, 100000, 0, 0, NULL, 0, 0, 0);
      WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100000)
      INSERT INTO recloser_entries (backlog, id, bytes, dead, blocked, queued_at, due_at, attempts, last_error)
      SELECT 99, 'e' || i, 0, 1, 0, 0, 0, 1, 'Error: ' || hex(zeroblob(100)) FROM n`)
    .close();
  const script = `(await import('recloser/sqlite')).sqliteStore(process.argv[1]).backlogs()`;
  const child = spawn(process.execPath, ['--input-type=module', '--eval', script, path]);
  const exit = once(child, 'exit');
  await expect.poll(() => statSync(`${path}-wal`, { throwIfNoEntry: false })?.size, { interval: 1 }).toBeGreaterThan(0);
  child.kill('SIGKILL');
  expect(await exit).toEqual([null, 'SIGKILL']);

  const left = new Sqlite(path);
  expect(left.prepare('SELECT max(version) AS version FROM recloser_migrations').get()).toEqual({ version: 2 });
  left.close();
  expect(await store.backlog('bulk').causes({})).toMatchObject([{ cause: 'Error', count: 100_000 }]);
  await expectWhole(store);
});

describe('PostgreSQL', () => {
  test('a schema is whole after a kill in mid-migration', async () => {
    const { schema, store } = await releasedPostgres();
    // The migration has changed the entries by the time it needs this table.
    const obstacle = await scratchPool().connect();
    await obstacle.query(`BEGIN; LOCK ${schema}.recloser_backlogs IN ROW SHARE MODE`);
    const first = store.backlogs().catch(({ message }) => message);
    const kill = `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = $1 AND wait_event_type = 'Lock'`;
    await expect.poll(() => sql(kill, [schema])).toHaveLength(1);
    obstacle.release(true);
    expect(await first).toContain('terminating connection');
    expect(await sql(`SELECT max(version) FROM ${schema}.recloser_migrations`)).toEqual([{ max: 1 }]);
    await expectWhole(store);
  });

  test("a role that could use the released schema needs no new grant, and the release's own call is refused", async () => {
    const { schema, store } = await releasedPostgres();
    const role = uniqueName();
    await sql(`CREATE ROLE ${role}; GRANT USAGE ON SCHEMA ${schema} TO ${role};
      GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA ${schema} TO ${role}`);
    onTestFinished(() => sql(`DROP OWNED BY ${role} CASCADE; DROP ROLE ${role}`));
    await store.backlogs();
    const pool = scratchPool({ options: `-c role=${role}` });
    await pool.query(`SELECT ${schema}.recloser_enqueue('events', '1', id => 'new')`);
    await commit(postgresStore(pool, { schema }));
    expect(await storedIds(store)).toContain('new');
    const [{ reply }] = await sql(`CALL ${schema}.recloser_call('{"version": 1}', '', NULL, NULL)`);
    expect(JSON.parse(reply)).toEqual({ status: 'other-version', version: 2 });
  });

  test("the last release's functions run beside these, and see no scheduled entry", async () => {
    const { schema, store } = await releasedPostgres('0.2.0');
    const [{ call }] = await sql(
      `SELECT proname AS call FROM pg_proc WHERE pronamespace = $1::regnamespace AND proname LIKE 'recloser_call_v%'`,
      [schema],
    );
    await store.backlogs();
    const args = { name: 'fresh', owner: 'old', claim_for: 6_000, room: 1e6, skips_inbox: 0 };
    const commitAsReleased = async () => {
      const request = { schema, operation: 'commit', args };
      return JSON.parse((await sql(`CALL ${schema}.${call}($1, '', NULL, NULL)`, [request]))[0].reply).result.overview;
    };
    await sql(
      `SELECT ${schema}.recloser_enqueue('fresh', '1', delay => delay) FROM unnest('{1 hour, 0}'::interval[]) delay`,
    );
    for (const _ of ['in the inbox', 'in the schedule']) {
      expect(await commitAsReleased()).toMatchObject([{ pending: 1 }]);
      const { overview } = await store.backlog('fresh').commit({ terms: TERMS });
      expect(overview).toMatchObject({ pending: 1, scheduled: 1, bytes: 2 });
    }
  });

  test('recloser_enqueue keeps its grants, and what depends on it goes on working', async () => {
    const { schema, store } = await releasedPostgres('0.2.0');
    const role = uniqueName();
    await sql(`CREATE ROLE ${role}; REVOKE ALL ON FUNCTION ${schema}.recloser_enqueue FROM PUBLIC;
      GRANT EXECUTE ON FUNCTION ${schema}.recloser_enqueue TO ${role};
      CREATE VIEW ${schema}.enqueuing AS SELECT ${schema}.recloser_enqueue('events', '1', id => 'viewed')`);
    onTestFinished(() => sql(`DROP OWNED BY ${role} CASCADE; DROP ROLE ${role}`));
    await store.backlogs();
    const signature = `${schema}.recloser_enqueue(text, jsonb, text, text, interval)`;
    const mayCall = `SELECT has_function_privilege(who, $1, 'EXECUTE') AS may FROM unnest($2::text[]) who`;
    expect(await sql(mayCall, [signature, [role, 'public']])).toEqual([{ may: true }, { may: false }]);
    await sql(`TABLE ${schema}.enqueuing`);
    await commit(store);
    expect(await storedIds(store)).toContain('viewed');
  });

  test("a later release's functions and additive migration stop neither a running store nor a new one", async () => {
    const schema = scratchSchema();
    const running = postgresStore(scratchPool(), { schema });
    await commit(running, { add: [letter('x')] });
    await sql(
      setupScripts(schema)
        .at(-1)
        .replace(/_v[0-9a-f]{10}\b/g, '_v0123456789'),
    );
    const later = { name: 'later', isAdditive: true, sql: 'ALTER TABLE recloser_entries ADD note text;' };
    await sql(migrationScripts(schema, Array(SCHEMA_VERSION + 1).fill(later)).at(-1));

    await commit(running, { add: [letter('y')] });
    await sql(`SELECT ${schema}.recloser_enqueue('events', '1', id => 'z')`);
    await commit(postgresStore(scratchPool(), { schema }));
    expect(await storedIds(running)).toEqual(['x', 'y', 'z']);
  });
});

test("a later release's additive migration does not stop a SQLite store", async () => {
  const { path, store } = releasedSqlite();
  await store.backlogs();
  new Sqlite(path)
    .exec(`ALTER TABLE recloser_entries ADD note TEXT;
      INSERT INTO recloser_migrations VALUES (999, 'later'); INSERT INTO recloser_additive_migrations VALUES (999)`)
    .close();
  expect((await commit(store, { add: [letter('x')] })).added).toMatchObject([{ status: 'stored' }]);
});

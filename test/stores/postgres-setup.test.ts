// What the PostgreSQL store is given, and how it sets up its schema.
import { readFileSync } from 'node:fs';
import pg from 'pg';
import { postgresStore } from 'recloser/postgres';
import { describe, expect, onTestFinished, test } from 'vitest';
import { migrationScripts, SCHEMA_VERSION, setupScripts } from '../../dist/stores/postgres/setup.js';
import { range } from '../support/backlog.js';
import { commit, letter, scratchPool, scratchSchema, sql, storedIds, uniqueName } from '../support/postgres.js';
import { ownPostgres } from '../support/stores.js';

describe('arguments', () => {
  test.each([
    ['a string', 'postgres://app:hunter2@db/app'],
    ['a single client', new pg.Client()],
    ['not a pool', { connectionString: 'postgres://app:hunter2@db/app' }],
    ['not a pool', undefined],
  ])('what is %s is refused, without showing it', (found, pool) => {
    const message = `pool is ${found}; give a Pool from pg, such as new pg.Pool({ connectionString })`;
    expect(() => postgresStore(pool)).toThrow(expect.objectContaining({ code: 'INVALID_OPTION', message }));
  });

  test.each(['', 'a\0b', 'é'.repeat(32), 'pg_temp', '$user', 7])('the schema %j is refused', (schema) => {
    expect(() => postgresStore(scratchPool(), { schema })).toThrow(expect.objectContaining({ path: 'schema' }));
  });

  test.each([`A "b", c'; \\ --`, '$migration$ $$ $1 %s', 'заказы.public'])('the schema %j stays text', async (text) => {
    const schema = scratchSchema(onTestFinished, text + uniqueName().slice(-12));
    const store = postgresStore(scratchPool(), { schema });
    await commit(store, { add: [letter('x')] });
    expect(await sql(`SELECT id FROM ${pg.escapeIdentifier(schema)}.recloser_entries`)).toEqual([{ id: 'x' }]);
  });

  test('a connection goes back to the pool with its settings as they were, and no lock', async () => {
    const pool = scratchPool({ max: 1, options: '-c synchronous_commit=off' });
    const state = async () => [
      (await pool.query(`SELECT pg_backend_pid(), name, setting FROM pg_settings WHERE name !~ '^plpgsql'`)).rows,
      (await pool.query(`SELECT FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'advisory'`)).rows,
    ];
    const schema = scratchSchema();
    await commit(postgresStore(scratchPool(), { schema }));
    const before = await state();
    await commit(postgresStore(pool, { schema }), { add: [letter('x')] });
    expect(await state()).toEqual(before);
  });

  test('a connection that was left in a transaction acknowledges nothing', async () => {
    const pool = scratchPool({ max: 1 });
    const store = postgresStore(pool, { schema: scratchSchema() });
    await commit(store);
    await pool.query('BEGIN');
    await expect(commit(store, { add: [letter('x')] })).rejects.toThrow('invalid transaction termination');
    await commit(store, { add: [letter('y')] });
    expect(await storedIds(store)).toEqual(['y']);
  });
});

describe('migrations', () => {
  test('twenty stores that start at once migrate once, whatever their default isolation', async () => {
    const schema = scratchSchema();
    const pools = range(20).map(() => scratchPool({ options: '-c default_transaction_isolation=serializable' }));
    const stores = pools.map((pool) => postgresStore(pool, { schema }));
    await Promise.all(stores.map((store, n) => commit(store, { add: [letter(`e${n}`)] })));
    expect(await stores[0].backlogs()).toMatchObject([{ name: 'events', pending: 20, dead: 0 }]);
    expect(await sql(`SELECT * FROM ${schema}.recloser_migrations`)).toEqual([
      { version: 1, name: '0001-initial' },
      { version: 2, name: '0002-outbox' },
      { version: 3, name: '0003-gaps' },
      { version: 4, name: '0004-delays-and-pauses' },
      { version: 5, name: '0005-keys' },
    ]);
  });

  test('many backlogs that start at once on a missing schema cost no connection each', async () => {
    const pool = scratchPool();
    let connections = 0;
    pool.on('connect', () => connections++);
    const store = postgresStore(pool, { schema: scratchSchema() });
    expect(await Promise.all(range(100).map((n) => store.backlog(`b${n}`).get('x')))).toHaveLength(100);
    expect(connections).toBeLessThan(10);
  });

  test('a newer schema is refused untouched, by a running store and by a new one', async () => {
    const schema = scratchSchema();
    const running = postgresStore(scratchPool(), { schema });
    await commit(running, { add: [letter('x')] });
    await sql(`INSERT INTO ${schema}.recloser_migrations VALUES (99, 'later')`);
    for (const store of [running, postgresStore(scratchPool(), { schema })]) {
      await expect(commit(store, { add: [letter('y')] })).rejects.toThrow('version 99, from a newer Recloser');
    }
    expect(await sql(`SELECT id FROM ${schema}.recloser_entries`)).toEqual([{ id: 'x' }]);
  });

  test('a newer release migrates after the writes that are under way, and those that come later are refused', async () => {
    const schema = scratchSchema();
    const pool = scratchPool({ application_name: schema });
    const store = postgresStore(pool, { schema });
    await commit(store);
    const later = { name: 'later', sql: 'CREATE TABLE migrated AS SELECT id FROM recloser_entries;' };
    const script = migrationScripts(schema, Array(SCHEMA_VERSION + 1).fill(later)).at(-1);
    const waiting = `SELECT FROM pg_stat_activity WHERE application_name = $1 AND wait_event_type = 'Lock'`;
    const untilWaiting = (count) => expect.poll(async () => (await pool.query(waiting, [schema])).rowCount).toBe(count);

    const obstacle = await pool.connect();
    onTestFinished(() => obstacle.release(true));
    await obstacle.query(`BEGIN; LOCK ${schema}.recloser_payloads`);
    const early = commit(store, { add: [letter('early')] });
    await untilWaiting(1);
    const migration = pool.query(script);
    await untilWaiting(2);
    const late = commit(store, { add: [letter('late')] }).catch(({ message }) => message);
    await untilWaiting(3);
    await Promise.all([obstacle.query('COMMIT'), early, migration]);

    expect(await late).toContain('from a newer Recloser');
    expect(await sql(`SELECT id FROM ${schema}.migrated`)).toEqual([{ id: 'early' }]);
  });

  test('a database that cannot hold every character is refused before it takes an entry', async () => {
    const { url } = await ownPostgres();
    await sql(`CREATE DATABASE western ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0`, [], url);
    const connectionString = Object.assign(new URL(url), { pathname: 'western' }).href;
    const store = postgresStore(scratchPool({ connectionString }));
    await expect(commit(store, { add: [letter('x')] })).rejects.toThrow('encoding is LATIN1');
  });

  test('a dropped schema is made again, and no seq of the old one comes back', async () => {
    const schema = scratchSchema();
    const store = postgresStore(scratchPool(), { schema });
    const before = await commit(store, { add: range(500).map((n) => letter(`e${n}`, { claim: true })) });
    await sql(`DROP SCHEMA ${schema} CASCADE`);
    const after = await commit(store, { add: [letter('new', { claim: true })] });
    expect(after.added[0].seq).toBeGreaterThan(before.added.at(-1).seq);
    await commit(store, { settle: before.added.map(({ seq }) => ({ seq, result: 'remove' })) });
    expect(await storedIds(store)).toEqual(['new']);
  });
});

describe('a role without the right to create schemas', () => {
  async function setUp() {
    const [role, schema] = [uniqueName(), scratchSchema()];
    await sql(`CREATE ROLE ${role}`);
    onTestFinished(() => sql(`DROP OWNED BY ${role} CASCADE; DROP ROLE ${role}`));
    return { role, schema, store: postgresStore(scratchPool({ options: `-c role=${role}` }), { schema }) };
  }

  test('is told what to do, and works once another has migrated', async () => {
    const { role, schema, store } = await setUp();
    await expect(commit(store)).rejects.toThrow(/this role may not set it up .* Grant the role CREATE/);
    await postgresStore(scratchPool(), { schema }).migrate();
    await sql(`GRANT USAGE ON SCHEMA ${schema} TO ${role};
      GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA ${schema} TO ${role}`);
    await commit(store, { add: [letter('x')] });
    expect(await storedIds(store)).toEqual(['x']);
  });

  test("the docs' grants are enough where PUBLIC may run no function, and last through an upgrade", async () => {
    const { role, schema, store } = await setUp();
    const owner = uniqueName();
    await sql(`CREATE ROLE ${owner}; CREATE SCHEMA ${schema} AUTHORIZATION ${owner};
      ALTER DEFAULT PRIVILEGES FOR ROLE ${owner} REVOKE EXECUTE ON ROUTINES FROM PUBLIC`);
    onTestFinished(() => sql(`DROP OWNED BY ${owner} CASCADE; DROP ROLE ${owner}`));
    const asOwner = scratchPool({ options: `-c role=${owner}` });
    await postgresStore(asOwner, { schema }).migrate();
    await sql(`GRANT USAGE ON SCHEMA ${schema} TO ${role}`);
    await expect(commit(store)).rejects.toThrow('permission denied for procedure');

    const page = readFileSync(new URL('../../docs/outbox.md', import.meta.url), 'utf8');
    const grants = page.match(/^GRANT .*/gm).join('');
    await asOwner.query(grants.replaceAll('recloser TO app', `${schema} TO ${role}`));
    const app = scratchPool({ options: `-c role=${role}` });
    const enqueue = (id) => app.query(`SELECT ${schema}.recloser_enqueue('events', '1', id => $1)`, [id]);
    await enqueue('x');
    await commit(store, { add: [letter('y')] });
    const laterRelease = setupScripts(schema).map((script) => script.replace(/_v[0-9a-f]{10}\b/g, '_v0123456789'));
    await asOwner.query(laterRelease.at(-1));
    await enqueue('z');
    await commit(store);
    expect(await storedIds(store)).toEqual(['x', 'y', 'z']);
  });

  test('migrates a schema that was made for it', async () => {
    const { role, schema, store } = await setUp();
    await sql(`CREATE SCHEMA ${schema} AUTHORIZATION ${role}`);
    await commit(store, { add: [letter('x')] });
    expect(await storedIds(store)).toEqual(['x']);
  });
});

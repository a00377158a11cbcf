// `recloser backlog move`, as a process of its own, between real stores.
import { copyFileSync, existsSync, linkSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { gunzipSync } from 'node:zlib';
import Sqlite from 'better-sqlite3';
import pg from 'pg';
import { createBacklog, createCircuit } from 'recloser';
import { postgresStore } from 'recloser/postgres';
import { sqliteStore } from 'recloser/sqlite';
import { describe, expect, onTestFinished, test } from 'vitest';
import { send } from '../support/clients.js';
import { RECLOSER, runNode, serve } from '../support/command.js';
import { recordingService } from '../support/gateway-backlog.js';
import { commit, letter, sql, storedIds, TERMS, uniqueName } from '../support/postgres.js';
import { scratchFile } from '../support/scratch.js';
import { postgresUrl } from '../support/stores.js';

const fixture = (name) => gunzipSync(readFileSync(`test/stores/released/0.1.0/${name}.gz`));

/** `use` opens the store for one piece of work, since a move refuses a file that is open. */
function sqlite() {
  const path = scratchFile();
  const use = async (work, now) => {
    const store = sqliteStore(path, now ? { clock: { now: () => now } } : {});
    return work(store).finally(() => store.close());
  };
  return { url: `sqlite:${path}`, path, use, fillAsReleased: () => writeFileSync(path, fixture('sqlite.db')) };
}

/** A database of its own. `inSchema` gives the same for another schema of it. */
async function postgres() {
  const name = uniqueName();
  await sql(`CREATE DATABASE ${name}`);
  onTestFinished(() => sql(`DROP DATABASE ${name} WITH (FORCE)`));
  const url = Object.assign(new URL(postgresUrl()), { pathname: name }).href;
  const inSchema = (schema) => ({
    url,
    async use(work, now) {
      const pool = new pg.Pool({ connectionString: url }).on('error', () => {});
      return work(postgresStore(pool, { schema, clock: now ? { now: () => now } : undefined })).finally(() =>
        pool.end(),
      );
    },
  });
  return { ...inSchema(undefined), inSchema, fillAsReleased: () => sql(String(fixture('postgres.sql')), [], url) };
}

const start = (from, to, ...flags) =>
  runNode([RECLOSER, 'backlog', 'move', '--from', from.url, '--to', to.url, ...flags]);
const move = (from, to, ...flags) => start(from, to, ...flags).ended;
const moveAll = async (from, to) => expect(await move(from, to)).toMatchObject({ code: 0 });
const untilWaiting = ({ stderr }) =>
  new Promise((resolve) => stderr.on('data', (text) => text.includes('waiting') && resolve()));

const keyed = (id, key = 'k') => letter(id, { key });
const add = (place, additions, now) => place.use((store) => commit(store, { add: additions }), now);
const counts = (place) => place.use((store) => store.backlogs());
const failure = (next, kind, status) => ({
  next,
  failure: { error: `HTTP ${status}`, kind, cause: `HTTP ${status}`, status, answer: 'no', streak: 1, ownFailures: 1 },
});
const CLAIM = { replay: [{ partition: '', lease: 'take', claim: 1_000, order: 'oldest' }] };

/** Claims and removes whatever can be claimed now, as a replay does, and gives the ids in that order. */
async function deliver(store) {
  const ids = [];
  for (let claimed = []; ; ) {
    ({ claimed } = await commit(store, { settle: claimed.map(({ seq }) => ({ seq, result: 'remove' })), ...CLAIM }));
    if (claimed.length === 0) return ids;
    ids.push(...claimed.map(({ id }) => id));
  }
}

/** All that a store tells of its entries, but for what depends on the moment of asking. */
async function contents(store) {
  const all = {};
  for (const { name } of await store.backlogs()) {
    const backlog = store.backlog(name);
    for (const { age, revision, ...entry } of (await backlog.list({ limit: 1_000 })).entries) {
      const { format, bytes } = (await backlog.get(entry.id)).payload;
      all[`${name} ${entry.id}`] = { ...entry, ...(await backlog.result(entry.id)), format, body: [...bytes] };
    }
  }
  return all;
}

describe.each([
  [sqlite, sqlite],
  [sqlite, postgres],
  [postgres, sqlite],
  [postgres, postgres],
])('from %o to %o', (newSource, newTarget) => {
  test('scheduled entries keep their time and order, and pauses hold in the target', async () => {
    const [from, to] = [await newSource(), await newTarget()];
    const now = Date.now();
    const later = (id, delay) => letter(id, { key: 'k', partition: 'eu', delay });
    await add(from, [later('c', 700_000), later('a', 600_000), later('b', 600_000), letter('held')], now);
    await from.use(async (store) => {
      await store.backlog('events').pause();
      await store.backlog('events').pause('eu');
      await store.backlog('empty').pause('us');
    });
    const before = await counts(from);

    const { code, stdout, stderr } = await move(from, to);

    expect([code, stderr]).toEqual([0, '']);
    expect(stdout).toMatch(/events: moved 4 entries to .*; copied 2 pauses\n/);
    expect(await counts(to)).toEqual(before);
    expect((await counts(from))[1]).toMatchObject({ pending: 0, scheduled: 0, paused: true });
    await to.use(async (store) => {
      expect(await deliver(store)).toEqual([]);
      expect((await store.backlog('events').list({ key: 'k', limit: 9 })).entries).toMatchObject([
        { id: 'a' },
        { id: 'b' },
      ]);
      expect(await store.backlog('events').get('c')).toMatchObject({ partition: 'eu', dueIn: 100_000 });
    }, now + 600_000);
  });

  test('entries and results arrive as they were, past the limits of the target', async () => {
    const [from, to] = [await newSource(), await newTarget()];
    const result = { id: 'done', partition: '', attempts: 2, status: 201, result: '{"n":1}', queuedAt: 5 };
    const before = await from.use(async (store) => {
      await store
        .backlog('other')
        .commit({ terms: TERMS, add: [letter('empty', { payload: { format: 'buffer', bytes: Buffer.of() } })] });
      await commit(store, {
        terms: { ...TERMS, keepResults: 600_000, maxResults: 9 },
        results: [result],
        add: [
          letter('dead', { key: 'k', failedAttempt: failure('dead', 'rejected', 422) }),
          keyed('behind'),
          letter('dead alone', { failedAttempt: failure('dead', 'rejected', 400) }),
          letter('backing off', { failedAttempt: failure(600_000, 'denied', 401) }),
          letter('placed', { key: 'k', partition: 'eu' }),
          letter('plain é🧾'),
        ],
      });
      return [await contents(store), await store.backlog('events').result('done'), await store.backlogs()];
    });
    await to.use((store) => commit(store, { terms: { ...TERMS, maxEntries: 1 } }));

    const { code, stdout } = await move(from, to);

    expect(stdout).toMatch(/events: moved 6 entries to .*; copied 1 kept result\n/);
    expect([code, await counts(from)]).toEqual([0, []]);
    await to.use(async (store) => {
      expect([await contents(store), await store.backlog('events').result('done'), await store.backlogs()]).toEqual(
        before,
      );
      expect(await deliver(store)).toEqual(['plain é🧾']);
    });
    await moveAll(from, to);
  });
});

describe.each([sqlite, postgres])('to %o', (newTarget) => {
  test("several files are merged with the target's entries by the time of storing", async () => {
    const [first, second, to] = [sqlite(), sqlite(), await newTarget()];
    const began = Date.now() - 60_000;
    const owners = [second, first, to, first, second, to, first];
    for (const [n, place] of owners.entries()) await add(place, [keyed(`${n}a`), keyed(`${n}b`)], began + n * 1_000);

    await moveAll(first, to);
    await moveAll(second, to);
    await add(to, [keyed('new')]);

    expect(await to.use(deliver)).toEqual([...owners.flatMap((_, n) => [`${n}a`, `${n}b`]), 'new']);
  });

  test('an older entry waits for the one in flight, and the replay takes no other meanwhile', async () => {
    const [from, to] = [sqlite(), await newTarget()];
    await add(from, [keyed('older')], Date.now() - 60_000);
    await to.use(async (store) => {
      const terms = { ...TERMS, claimFor: 60_000 };
      const [{ seq }] = (await commit(store, { terms, add: [keyed('newer')], ...CLAIM })).claimed;
      const { child, ended } = start(from, to);
      await untilWaiting(child);

      const { claimed } = await commit(store, { settle: [{ seq, result: failure(0, 'failed', 503) }], ...CLAIM });

      expect([claimed, (await ended).code]).toEqual([[], 0]);
      expect(await deliver(store)).toEqual(['older', 'newer']);
    });
  });

  test('an id that is taken stays in the source with the rest of its key, and a true repeat does not', async () => {
    const [from, to] = [sqlite(), await newTarget()];
    await add(from, [keyed('ahead'), keyed('taken'), keyed('behind'), letter('same'), keyed('other', 'z')]);
    await add(to, [{ ...keyed('else'), id: 'taken' }, letter('same')]);

    const { code, stderr } = await move(from, to);

    expect(stderr).toMatch(/events: taken stays.*\nerror: .* still has 2 entries/);
    expect(code).toBe(1);
    expect(await from.use(deliver)).toEqual(['taken', 'behind']);
    expect((await to.use(storedIds)).sort()).toEqual(['ahead', 'other', 'same', 'taken']);
  });

  test('an entry that was in flight is not sent again under resend: false, and a running backlog notices', async () => {
    const [from, to] = [sqlite(), await newTarget()];
    await add(from, [letter('in flight', { claim: true }), letter('untried')], Date.now() - 60_000);
    await to.use(async (store) => {
      const got = [];
      const circuit = createCircuit({ name: 'orders', healthCheck: async () => {} });
      const options = { name: 'events', circuit, store, resend: false };
      const events = createBacklog({ ...options, deliver: (_, { id }) => void got.push(id) });
      await events.stats();

      await moveAll(from, to);

      await expect.poll(() => got).toEqual(['untried']);
      await expect.poll(() => events.result('in flight')).toMatchObject({ state: 'dead' });
      await events.dispose();
    });
  });

  test('an entry that the target delivered before the source could remove it is not moved again', async () => {
    const [from, to] = [sqlite(), await newTarget()];
    await add(from, [keyed('first'), keyed('second'), letter('keyless')]);
    const inSource = (statement) => new Sqlite(from.path).exec(statement).close();
    inSource(`CREATE TRIGGER fault BEFORE DELETE ON recloser_entries BEGIN SELECT raise(ABORT, 'disk trouble'); END`);
    expect(await move(from, to)).toMatchObject({ code: 1, stderr: expect.stringContaining('disk trouble') });
    expect(await to.use(deliver)).toEqual(['first', 'second']);
    inSource('DROP TRIGGER fault');

    expect((await move(from, to)).stdout).toContain('2 had arrived before');

    expect([await to.use(deliver), await counts(from)]).toEqual([['keyless'], []]);
  });
});

describe.each([sqlite, postgres])('from %o', (newSource) => {
  test('a store of the first release moves whole', async () => {
    const [from, twin, to] = [await newSource(), await newSource(), sqlite()];
    await Promise.all([from.fillAsReleased(), twin.fillAsReleased()]);

    await moveAll(from, to);

    const moved = await to.use(contents);
    expect(Object.keys(moved)).toHaveLength(10);
    expect(moved).toEqual(await twin.use(contents));
  });
});

test.each([
  [sqlite, postgres, 7],
  [postgres, sqlite, 11],
])(
  'from %o to %o, kills neither lose, repeat nor reorder an entry (seed %i)',
  async (newSource, newTarget, seed) => {
    const [from, to] = [await newSource(), await newTarget()];
    const ids = Array.from({ length: 6_000 }, (_, n) => String(n));
    const keyOf = (id) => String(id % 350);
    await add(
      from,
      ids.map((id) => keyed(id, keyOf(id))),
    );
    const delivered = [];

    await to.use(async (store) => {
      const pending = async () => (await store.backlogs())[0]?.pending ?? 0;
      for (let kills = 0, random = seed; kills < 2; kills++) {
        const { child, ended } = start(from, to);
        await expect.poll(pending, { interval: 2, timeout: 30_000 }).toBeGreaterThan(0);
        random = (random * 48_271) % 2_147_483_647;
        await sleep(random % 40);
        child.kill('SIGKILL');
        expect((await ended).code).toBeNull();
        // The target delivers all that it has, once the killed move's pause has run out.
        while ((await pending()) > 0) delivered.push(...(await sleep(200).then(() => deliver(store))));
      }
      await moveAll(from, to);
      delivered.push(...(await deliver(store)));
    });

    const byKey = (list) => list.toSorted((a, b) => keyOf(a) - keyOf(b));
    expect(byKey(delivered)).toEqual(byKey(ids));
    expect(await counts(from)).toEqual([]);
  },
  120_000,
);

test('a source in use finishes its delivery in flight, and starts no other', async () => {
  const [from, to] = [await postgres(), sqlite()];
  await from.use(async (store) => {
    const terms = { ...TERMS, claimFor: 60_000 };
    const [{ seq }] = (await commit(store, { terms, add: [keyed('in flight'), keyed('next')], ...CLAIM })).claimed;
    const { child, ended } = start(from, to);
    await untilWaiting(child);

    const { claimed } = await commit(store, { settle: [{ seq, result: 'remove' }], ...CLAIM });

    expect([claimed, (await ended).code]).toEqual([[], 0]);
  });
  expect(await to.use(deliver)).toEqual(['next']);
});

test("rows in PostgreSQL's inbox move, and --backlog leaves the other backlogs", async () => {
  const [from, to] = [await postgres(), sqlite()];
  await add(from, [letter('stays')]);
  await sql(
    `SELECT recloser.recloser_enqueue('outbox', to_jsonb(n), 'k', n::text) FROM generate_series(1, 2500) n`,
    [],
    from.url,
  );

  expect(await move(from, to, '--backlog', 'outbox')).toMatchObject({ code: 0 });

  expect(await counts(from)).toMatchObject([{ name: 'events', pending: 1, dead: 0 }]);
  expect(await counts(to)).toMatchObject([{ name: 'outbox', pending: 2_500, dead: 0 }]);
  expect(await move(from, to, '--backlog', 'outbox')).toMatchObject({ code: 0 });
  expect(await move(from, to, '--backlog', 'otubox')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('no backlog otubox'),
  });
});

test('one store under two names is refused, but a copy of it is another store', async () => {
  const [file, symlink, hardLink, copy, database] = [sqlite(), sqlite(), sqlite(), sqlite(), await postgres()];
  for (const place of [file, database]) await add(place, [letter('kept')]);
  symlinkSync(file.path, symlink.path);
  linkSync(file.path, hardLink.path);
  copyFileSync(file.path, copy.path);
  const respelt = { url: database.url.replace(/^postgres:/, 'postgresql:').replace('127.0.0.1', 'localhost') };

  for (const [from, to] of [
    [file, symlink],
    [file, hardLink],
    [database, respelt],
  ]) {
    expect(await move(from, to)).toMatchObject({ code: 1, stderr: expect.stringContaining('the same store') });
    expect(await from.use(storedIds)).toEqual(['kept']);
  }
  await moveAll(file, copy);
});

test('a source that is missing, is no store or is in use is refused, and nothing is created', async () => {
  const [missing, foreign, text, open, to] = [sqlite(), sqlite(), sqlite(), sqlite(), sqlite()];
  const database = await postgres();
  new Sqlite(foreign.path).exec('CREATE TABLE orders (id)').close();
  writeFileSync(text.path, 'A shopping list. '.repeat(100));
  const expectRefusal = async (from, reason) =>
    expect(await move(from, to)).toEqual({ code: 1, stdout: '', stderr: expect.stringContaining(reason) });

  await expectRefusal(missing, 'there is no file');
  await expectRefusal(foreign, 'not a backlog store');
  await expectRefusal(text, 'not a database');
  await expectRefusal(database, 'has never held a backlog');
  await open.use((store) => commit(store, { add: [letter('a')] }).then(() => expectRefusal(open, 'a running process')));

  expect([readdirSync(dirname(missing.path)), existsSync(to.path)]).toEqual([[], false]);
  // This fails if the schema exists.
  await sql('CREATE SCHEMA recloser', [], database.url);
});

test("a library's store in another schema is pointed out, and moves to a third", async () => {
  const database = await postgres();
  const [from, to] = [database.inSchema('Old Jobs'), database.inSchema('jobs')];
  await add(from, [keyed('a'), keyed('b')]);

  expect((await move(from, to)).stderr).toContain('has no store in the schema recloser; give --from-schema Old Jobs');
  expect((await move(from, sqlite(), '--to-schema', 'jobs')).stderr).toContain('--to-schema is only for PostgreSQL');
  const { code, stdout } = await move(from, to, '--from-schema', 'Old Jobs', '--to-schema', 'jobs');

  expect(stdout).toMatch(/moved 2 entries to .*\(schema jobs\)/);
  expect([code, await counts(from), await to.use(deliver)]).toEqual([0, [], ['a', 'b']]);
});

test('a target that refuses the connection loses nothing, and its password is not shown', async () => {
  const from = sqlite();
  await add(from, [letter('kept')]);
  const url = Object.assign(new URL(postgresUrl()), { username: 'hunter2', password: 'hunter2' }).href;

  const { code, stdout, stderr } = await move(from, { url });

  expect(stdout + stderr).toMatch(/^error: postgres/);
  expect(stdout + stderr).not.toContain('hunter2');
  expect([code, await from.use(deliver)]).toEqual([1, ['kept']]);
});

test('writes that a gateway stored in SQLite are delivered in order by another on PostgreSQL', async () => {
  const [from, to, service] = [sqlite(), await postgres(), await recordingService(503)];
  const gatewayOn = ({ url }) => serve('--upstream', service.url, '--backlog', '--backlog-store', url);
  const bodies = Array.from({ length: 30 }, (_, n) => `version ${n}`);
  const first = await gatewayOn(from);
  const answers = [];
  for (const body of bodies) answers.push(await send(`${first.url}/orders/7`, { method: 'PUT', body }));
  expect(new Set(answers.map(({ status }) => status))).toEqual(new Set([202]));
  first.child.kill();
  await first.ended;
  const second = await gatewayOn(to);
  service.status = 200;

  await moveAll(from, to);

  const delivered = () => service.got.filter(({ status }) => status === 200).map(({ text }) => text);
  await expect.poll(delivered, { timeout: 30_000 }).toEqual(bodies);
  const outcome = await send(new URL(answers[0].headers.location, second.url).href);
  expect(String(outcome.body)).toContain('delivered');
  second.child.kill();
  await second.ended;
});

test("no payload can be read in a source's file after the move, though an earlier release wrote it", async () => {
  const [from, to] = [sqlite(), sqlite()];
  from.fillAsReleased();
  const released = new Sqlite(from.path);
  released.exec(`
    INSERT INTO recloser_payloads VALUES (-1, 'bytes', CAST(replace(hex(zeroblob(9000)), '00', 'SECRET') AS BLOB));
    DELETE FROM recloser_payloads WHERE seq = -1`);
  const bodies = released.prepare('SELECT body FROM recloser_payloads WHERE length(body) > 12').pluck().all();
  released.close();
  const readable = () => ['SECRET', ...bodies].filter((body) => readFileSync(from.path).includes(body)).length;
  expect(readable()).toBeGreaterThan(1);

  await moveAll(from, to);
  expect([readable(), readdirSync(dirname(from.path))]).toEqual([0, ['backlog.db']]);
});

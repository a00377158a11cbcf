// Whatever befalls the file, a send is refused with the reason or is safely stored, and what was stored stays.
import { execFile } from 'node:child_process';
import { mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { promisify } from 'node:util';
import Sqlite from 'better-sqlite3';
import { createBacklog, createCircuit } from 'recloser';
import { sqliteStore } from 'recloser/sqlite';
import { expect, onTestFinished, test } from 'vitest';
import { Database } from '../../dist/stores/sqlite/database.js';
import { errorOf } from '../support/circuit.js';
import { seededClock } from '../support/clock.js';
import { scratchFile } from '../support/scratch.js';

/** A backlog that stores all it is sent, and never polls. */
function open(path) {
  const circuit = createCircuit({ name: 'orders', clock: seededClock() });
  circuit.hold('open');
  const store = sqliteStore(path);
  const backlog = createBacklog({ name: 'events', circuit, store, deliver() {} });
  const close = () => backlog.dispose().then(store.close);
  onTestFinished(close);
  return {
    store,
    close,
    send: async (id) => (await backlog.send(id, { id })).status,
    ids: async () => (await backlog.list({ limit: 1_000 })).entries.map(({ id }) => id),
  };
}

/** A closed file that holds the entry "a". */
async function fileWithEntry() {
  const path = scratchFile();
  const { send, close } = open(path);
  await send('a');
  await close();
  return path;
}

/** Another program's connection. */
function connect(path) {
  const connection = new Sqlite(path);
  onTestFinished(() => void connection.close());
  return connection;
}

async function expectRefusal(sending, path, reason) {
  expect(await errorOf(sending)).toMatchObject({
    code: 'BACKLOG_STORE_FAILED',
    message: expect.stringContaining(`${path}: ${reason}`),
  });
}

/** Runs a script that has such a `backlog`, after a line of shell, and gives what it printed. */
async function outputOf(shell, path, script) {
  const source = `
    import { createBacklog, createCircuit } from 'recloser';
    import { sqliteStore } from 'recloser/sqlite';
    const circuit = createCircuit({ name: 'orders' });
    circuit.hold('open');
    const backlog = createBacklog({ name: 'events', circuit, store: sqliteStore(process.argv[1]), deliver() {} });
    ${script}`;
  const args = ['-c', `${shell} && exec "$@"`, 'sh', process.execPath, '--input-type=module', '--eval', source, path];
  return (await promisify(execFile)('sh', args, { timeout: 45_000 })).stdout.trim();
}

test('the file, its WAL and the folders made for it are for their owner alone', async () => {
  const path = scratchFile('new/folder/backlog.db');
  await outputOf('umask 000', path, `await backlog.send('secret'); process.kill(process.pid, 'SIGKILL');`).catch(
    () => {},
  );
  const modes = [dirname(path), path, `${path}-wal`, `${path}-shm`].map((file) => statSync(file).mode & 0o777);
  expect(modes).toEqual([0o700, 0o600, 0o600, 0o600]);
});

test('every commit is synced, so that a power cut cannot undo it', () => {
  const db = new Database(scratchFile());
  const FULL = 2;
  expect(db.get('SELECT * FROM pragma_synchronous, pragma_journal_mode, pragma_fullfsync')).toEqual({
    fullfsync: 1,
    synchronous: FULL,
    journal_mode: 'wal',
  });
  db.close();
});

test('when the file can grow no more, sends are refused, and exactly those that were queued are there', async () => {
  const path = scratchFile();
  const output = await outputOf(
    'ulimit -f 2000',
    path,
    `
    const answers = [];
    for (let n = 0; n < 60; n++) {
      answers.push(await backlog.send('x'.repeat(50_000), { id: 'e' + n }).catch(({ code }) => ({ code })));
    }
    console.log(JSON.stringify(answers));`,
  );
  const answers = JSON.parse(output);
  expect(new Set(answers.map(({ status, code }) => status ?? code))).toEqual(
    new Set(['queued', 'BACKLOG_STORE_FAILED']),
  );
  const { ids, send } = open(path);
  expect(await ids()).toEqual(answers.flatMap(({ id }) => id ?? []));
  expect(await send('later')).toBe('queued');
});

test('a locked file refuses sends until it is free, and keeps no script from exiting', async () => {
  const path = await fileWithEntry();
  const { send, ids } = open(path);
  await ids();
  const other = connect(path).exec('BEGIN IMMEDIATE');
  const script = outputOf('true', path, `await backlog.send('c').catch(({ code }) => console.log(code));`);
  await expectRefusal(send('b'), path, 'database is locked');
  expect(await script).toBe('BACKLOG_STORE_FAILED');
  other.exec('ROLLBACK');
  expect([await send('d'), await ids()]).toEqual(['queued', ['a', 'd']]);
});

test('a lock that passes among busy writers is waited for longer than one that is stuck', async () => {
  const path = await fileWithEntry();
  const { send, ids } = open(path);
  await ids();
  const other = connect(path).exec('BEGIN IMMEDIATE');
  const sending = send('b');
  setTimeout(() => other.exec('CREATE TABLE theirs (n); COMMIT; BEGIN IMMEDIATE'), 1_500);
  const end = new Promise((resolve) => setTimeout(() => resolve(other.exec('ROLLBACK')), 3_500));
  expect((await Promise.all([sending, end]))[0]).toBe('queued');
});

test('a short lock is waited out', async () => {
  const path = await fileWithEntry();
  const other = connect(path).exec('BEGIN IMMEDIATE');
  const sending = open(path).send('b');
  setTimeout(() => other.exec('ROLLBACK'), 200);
  expect(await sending).toBe('queued');
});

test.each([
  ['is not a database', () => Buffer.from('Dear diary,\n'.repeat(100)), 'file is not a database'],
  ['is damaged', (bytes) => Buffer.from(bytes).fill(0xab, 4_096), 'database disk image is malformed'],
  ['was cut short', (bytes) => bytes.subarray(0, 8_192), 'database disk image is malformed'],
])('a file that %s is refused and left as it is, and works once it is restored', async (_, spoil, reason) => {
  const path = await fileWithEntry();
  const sound = readFileSync(path);
  writeFileSync(path, spoil(sound));
  const { send, ids } = open(path);
  await expectRefusal(send('b'), path, reason);
  await errorOf(ids());
  expect(readFileSync(path).equals(spoil(sound))).toBe(true);

  writeFileSync(path, sound);
  expect([await send('c'), await ids()]).toEqual(['queued', ['a', 'c']]);
});

test('a file from a newer Recloser is refused, and left as it is', async () => {
  const path = await fileWithEntry();
  connect(path).exec(`INSERT INTO recloser_migrations VALUES (999, 'future')`).close();
  const before = readFileSync(path);
  const { send, close } = open(path);
  await expectRefusal(send('b'), path, 'its schema is version 999, from a newer Recloser');
  await close();
  expect(readFileSync(path).equals(before)).toBe(true);
});

test('a store that is in use stops reading and writing when a newer Recloser migrates its file', async () => {
  const path = scratchFile();
  const { store, send } = open(path);
  await send('a');
  const newer = connect(path).exec(`INSERT INTO recloser_migrations VALUES (999, 'future')`);
  const reason = 'its schema is version 999, from a newer Recloser';
  await expectRefusal(send('b'), path, reason);
  await expect(store.backlog('events').get('a')).rejects.toThrow(reason);
  await expect(store.backlogs()).rejects.toThrow(reason);
  expect(newer.prepare('SELECT id FROM recloser_entries').all()).toEqual([{ id: 'a' }]);
});

test("a database of the user's own keeps its tables and its version", async () => {
  const path = scratchFile();
  const own = connect(path).exec('CREATE TABLE orders (id); INSERT INTO orders VALUES (42); PRAGMA user_version = 7');
  expect(await open(path).send('a')).toBe('queued');
  expect(own.prepare('SELECT * FROM orders, pragma_user_version').all()).toEqual([{ id: 42, user_version: 7 }]);
});

test.each([
  ['the file is deleted', (path) => rmSync(path), []],
  ['its folder is deleted', (path) => rmSync(dirname(path), { recursive: true }), []],
  ['its WAL is deleted', (path) => rmSync(`${path}-wal`), ['a']],
])('when %s in use, nothing is queued where the next process would not find it', async (_, remove, kept) => {
  const path = scratchFile();
  const { send } = open(path);
  await send('a');
  remove(path);
  await expectRefusal(send('b'), path, 'the file was deleted or replaced while in use');
  expect(await send('c')).toBe('queued');
  const found = await outputOf('true', path, `console.log((await backlog.list()).entries.map(({ id }) => id).join());`);
  expect(found).toBe([...kept, 'c'].join());
});

test('a path that is a folder is refused', async () => {
  const path = scratchFile();
  mkdirSync(path);
  await expectRefusal(open(path).send('a'), path, 'unable to open database file');
});

test.each([':memory:', '', undefined])('the path %j is refused at once', (path) => {
  expect(() => sqliteStore(path)).toThrow(expect.objectContaining({ code: 'INVALID_OPTION', path: 'path' }));
});

test('a closed store finishes what it was asked, and refuses the rest', async () => {
  const { store, send } = open(await fileWithEntry());
  const reading = store.backlog('events').get('a');
  await store.close();
  expect(await reading).toMatchObject({ id: 'a' });
  await expectRefusal(send('b'), store.path, 'the store has been closed');
});

test("when the machine's clock is set back, the store's time goes on from where it was", async () => {
  let now = 3_600_000;
  const store = sqliteStore(scratchFile(), { clock: { now: () => now } });
  onTestFinished(store.close);
  const terms = { owner: 'a', claimFor: 6_000, maxEntries: 9, maxBytes: 9, deadHoldsKey: true };
  const commit = (batch) => store.backlog('events').commit({ terms, ...batch });
  await commit({ add: [{ id: 'a', payload: { format: 'bytes', bytes: Uint8Array.of(1) }, claim: true }] });
  now = 0;
  expect((await commit()).overview.oldestAge).toBe(0);
  now = 6_000;
  expect((await commit()).abandoned).toHaveLength(1);
});

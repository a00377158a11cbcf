// What has been delivered, dropped or pruned cannot be read in the store's files.

import { readFileSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { gunzipSync } from 'node:zlib';
import Sqlite from 'better-sqlite3';
import { sqliteStore } from 'recloser/sqlite';
import { expect, onTestFinished, test } from 'vitest';
import { runNode } from '../support/command.js';
import { scratchFile } from '../support/scratch.js';

const LIMITS = { maxEntries: 1e6, maxBytes: 1e9, keepResults: 1_000, maxResults: 9 };
const terms = { owner: 'a', claimFor: 6_000, deadHoldsKey: true, ...LIMITS };

function open(path, options) {
  const store = sqliteStore(path, options);
  onTestFinished(store.close);
  const storage = store.backlog('events');
  return { ...storage, close: store.close, commit: (batch) => storage.commit({ terms, ...batch }) };
}

/** An entry whose payload is its secret, many times over. Some fit in a page, and some take several. */
function entry(n, repeats = n % 2 ? 3 : 2_000) {
  return {
    id: `e${n}`,
    claim: true,
    payload: { format: 'bytes', bytes: Buffer.from(`<secret ${n}>`.repeat(repeats)) },
  };
}

const numbers = (length) => Array.from({ length }, (_, n) => n);
const removal = (n) => ({ seq: n + 1, result: 'remove' });

/** The numbers of the secrets in the files. Another process reads them, since closing a file drops SQLite's locks. */
async function secretsIn(path) {
  const script = `
    const fs = require('node:fs');
    const text = fs.readdirSync('.').map((name) => fs.readFileSync(name, 'latin1')).join();
    console.log([...new Set(text.match(/(?<=<secret )\\d+(?=>)/g))].join());`;
  const { stdout } = await runNode(['--eval', script], { cwd: dirname(path) }).ended;
  return (stdout.match(/\d+/g) ?? []).map(Number).sort((a, b) => a - b);
}

const eventuallyIn = (path) => expect.poll(() => secretsIn(path), { interval: 400 });

test('delivered and dropped entries, their answers and expired results are erased while the store is open', async () => {
  const path = scratchFile();
  let now = 1_000_000;
  const store = open(path, { clock: { now: () => now } });
  const failure = {
    error: 'HTTP 400',
    kind: 'failed',
    cause: 'HTTP 400',
    answer: '<secret 4>',
    streak: 1,
    ownFailures: 1,
  };
  await store.commit({ add: numbers(4).map((n) => entry(n)) });
  await store.commit({
    settle: [{ seq: 3, result: { next: 'dead', failure } }],
    results: [{ id: 'r', partition: '', attempts: 1, queuedAt: now, result: '"<secret 5>"' }],
  });
  expect(await secretsIn(path)).toEqual([0, 1, 2, 3, 4, 5]);

  await store.drop({ id: 'e2' });
  now += 120_000;
  await store.commit({ settle: [0, 1].map(removal) });
  await eventuallyIn(path).toEqual([3]);
});

test('a store that closes erases what it deleted, though another has the file open', async () => {
  const path = scratchFile();
  const store = open(path);
  await store.commit({ add: [entry(0), entry(1)] });
  const other = new Sqlite(path);
  onTestFinished(() => void other.close());
  other.pragma('schema_version');
  await store.commit({ settle: [removal(0)] });
  await store.close();
  expect(await secretsIn(path)).toEqual([1]);
});

test('what a killed process deleted is erased by the next, which only reads', async () => {
  const path = scratchFile();
  const program = `
    import { sqliteStore } from 'recloser/sqlite';
    const storage = sqliteStore(${JSON.stringify(path)}).backlog('events');
    const terms = ${JSON.stringify(terms)};
    await storage.commit({ terms, add: [{ id: 'a', payload: { format: 'bytes', bytes: Buffer.from('<secret 7>') } }] });
    await storage.drop({ id: 'a' });
    process.kill(process.pid, 'SIGKILL');`;
  await runNode(['--input-type=module', '--eval', program]).ended;
  await open(path).get('a');
  await eventuallyIn(path).toEqual([]);
});

test('no copy stays behind when SQLite moves rows between pages', async () => {
  const path = scratchFile();
  const store = open(path);
  const all = numbers(5_000);
  const kept = all.filter((n) => n % 11 === 0);
  await store.commit({ add: all.map((n) => entry(n, 3 + ((n * n) % 47))) });
  const removed = all.map((n) => (n * 1_237) % 5_000).filter((n) => n % 11 !== 0);
  while (removed.length > 0) await store.commit({ settle: removed.splice(0, 20).map(removal) });
  await store.close();
  expect(await secretsIn(path)).toEqual(kept);
});

test('what an earlier release deleted is erased, and what it kept is whole', async () => {
  const path = scratchFile();
  writeFileSync(path, gunzipSync(readFileSync(new URL('released/0.2.0/sqlite.db.gz', import.meta.url))));
  const earlier = new Sqlite(path);
  const insert = earlier.prepare(`INSERT INTO recloser_payloads VALUES (1000 + ?, 'bytes', ?)`);
  earlier.transaction(() => numbers(1_000).map((n) => insert.run(n, entry(n).payload.bytes)))();
  earlier
    .exec(`
      DELETE FROM recloser_payloads WHERE seq >= 1000 AND seq NOT IN (1001, 1500);
      INSERT INTO recloser_entries (seq, backlog, id, bytes, blocked, queued_at, due_at)
      SELECT seq, id, 'e' || (seq - 1000), length(body), 0, 0, 0 FROM recloser_payloads, recloser_backlogs
      WHERE seq >= 1000 AND name = 'events';`)
    .close();
  expect((await secretsIn(path)).length).toBeGreaterThan(400);

  const store = open(path);
  await store.get('e1');
  await eventuallyIn(path).toEqual([1, 500]);
  expect(Buffer.from((await store.get('e500')).payload.bytes).equals(entry(500).payload.bytes)).toBe(true);
});

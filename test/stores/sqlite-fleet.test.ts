import Sqlite from 'better-sqlite3';
import { createCircuit } from 'recloser';
import { sqliteStore } from 'recloser/sqlite';
import { expect, onTestFinished, test } from 'vitest';
import { Channel } from '../../dist/stores/sqlite/channel.js';
import { MIGRATIONS } from '../../dist/stores/sqlite/migrations.js';
import { fleetStorage } from '../../dist/stores/sqlite/store.js';
import { runNode } from '../support/command.js';
import { scratchFile } from '../support/scratch.js';
import { fleetStorageContract } from './fleet-contract.js';

function storageAt(path) {
  const channel = new Channel(path, () => undefined);
  onTestFinished(() => channel.close());
  return fleetStorage(channel);
}

fleetStorageContract(
  () => {
    const path = scratchFile();
    return () => storageAt(path);
  },
  { watches: false },
);

test('a file of version 1 opens with its entries whole, and takes circuits', async () => {
  const path = scratchFile();
  new Sqlite(path)
    .exec(`
      PRAGMA journal_mode = WAL;
      CREATE TABLE recloser_migrations (version INTEGER PRIMARY KEY, name TEXT NOT NULL);
      INSERT INTO recloser_migrations VALUES (1, '0001-backlog');
      ${MIGRATIONS[0].sql}
      INSERT INTO recloser_backlogs VALUES (1, 'events', 1, 1, 12, 0, NULL, 0, 1000, 0);
      INSERT INTO recloser_entries (backlog, id, key, bytes, dead, blocked, queued_at, due_at, attempts, last_error)
        VALUES (1, 'a', 'order-1', 6, 0, 0, 1000, 1000, 0, NULL), (1, 'b', NULL, 6, 1, 0, 1000, 1000, 3, 'HTTP 400');
      INSERT INTO recloser_payloads VALUES (1, 'json', CAST('"paid"' AS BLOB)), (2, 'json', CAST('"sent"' AS BLOB));`)
    .close();
  const store = sqliteStore(path);
  onTestFinished(() => store.close());
  const circuit = createCircuit({ name: 'orders', store });
  onTestFinished(() => circuit.dispose());
  circuit.hold('open');
  await expect.poll(() => circuit.flush()).toBe(true);

  const [a, b] = await Promise.all(['a', 'b'].map((id) => store.backlog('events').get(id)));
  expect(await store.backlogs()).toMatchObject([{ name: 'events', pending: 1, dead: 1 }]);
  expect([a, b]).toMatchObject([{ key: 'order-1' }, { attempts: 3, lastError: 'HTTP 400' }]);
  expect([a, b].map(({ payload }) => Buffer.from(payload.bytes).toString())).toEqual(['"paid"', '"sent"']);
});

test('a new connection reads while another holds the write lock', async () => {
  const path = scratchFile();
  const record = { version: '1', document: '{}' };
  await storageAt(path).compareAndSet([{ name: 'orders', next: record }]);
  const writer = new Sqlite(path).exec('BEGIN IMMEDIATE; DELETE FROM recloser_circuits');
  onTestFinished(() => void writer.close());

  expect((await storageAt(path).read(['orders'])).records).toEqual([record]);
});

test('a process that closes nothing exits by itself, and the next finds its hold', async () => {
  const path = scratchFile();
  const run = (lines) => {
    const program = `
      import { createCircuit } from 'recloser';
      import { sqliteStore } from 'recloser/sqlite';
      const circuit = createCircuit({ name: 'orders', store: sqliteStore(${JSON.stringify(path)}) });
      while (!(await circuit.ready()));
      ${lines}`;
    return runNode(['--input-type=module', '--eval', program]).ended;
  };

  expect(await run(`circuit.hold('open'); await circuit.flush();`)).toEqual({ code: 0, stdout: '', stderr: '' });
  expect(await run('console.log(circuit.state);')).toEqual({ code: 0, stdout: 'open\n', stderr: '' });
});

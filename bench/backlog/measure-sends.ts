// Prints how many events a second reach the disk: measure-sends.ts recloser|plain
import assert from 'node:assert/strict';
import Sqlite from 'better-sqlite3';
import { createBacklog, createCircuit } from 'recloser';
import { sqliteStore } from 'recloser/sqlite';
import { scratchFolder } from '../scratch.js';
import { orderEvent } from './event.js';

const CALLERS = 64;
const DURATION = 3_000;
const path = `${scratchFolder()}/sends.db`;

async function recloser(): Promise<number> {
  const circuit = createCircuit({ name: 'bench' });
  circuit.hold('open');
  const backlog = createBacklog({ name: 'bench', circuit, store: sqliteStore(path), deliver: () => assert.fail() });
  await backlog.stats();

  const start = performance.now();
  let sent = 0;
  const caller = async (): Promise<void> => {
    while (performance.now() - start < DURATION) await backlog.send(orderEvent(sent++));
  };
  await Promise.all(Array.from({ length: CALLERS }, caller));
  const elapsed = performance.now() - start;
  assert.equal((await backlog.stats()).pending, sent);
  return (sent * 1_000) / elapsed;
}

/** The least that one could write by hand: one table, no index, one synced insert at a time. */
function plain(): number {
  const db = new Sqlite(path);
  db.pragma('journal_mode = WAL');
  db.pragma('synchronous = FULL');
  db.exec('CREATE TABLE events (seq INTEGER PRIMARY KEY, body TEXT)');
  const insert = db.prepare('INSERT INTO events (body) VALUES (?)');

  const start = performance.now();
  let sent = 0;
  while (performance.now() - start < DURATION) insert.run(JSON.stringify(orderEvent(sent++)));
  return (sent * 1_000) / (performance.now() - start);
}

console.log(process.argv[2] === 'plain' ? plain() : await recloser());

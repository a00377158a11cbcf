import type { FleetRecord, Reading, Write } from '../../fleet/store.js';
import type { Connection } from './connection.js';

// The fleet's contract, within the worker.

/** Every process asks five times a second, so this neither takes the write lock nor waits for it. */
export function read(db: Connection, names: readonly string[], now: () => number): Reading {
  return db.read(() => ({ records: names.map((name) => recordOf(db, name)), now: now() }));
}

export function compareAndSet(db: Connection, writes: readonly Write[], now: () => number): Reading {
  return db.writeIfRoom(() => ({ records: writes.map((write) => recordAfter(db, write)), now: now() }));
}

function recordAfter(db: Connection, { name, expected, next }: Write): FleetRecord | undefined {
  const found = recordOf(db, name);
  if (found?.version !== expected) return found;
  db.run('REPLACE INTO recloser_circuits VALUES (?, ?, ?)', JSON.stringify(name), next.version, next.document);
  return next;
}

function recordOf(db: Connection, name: string): FleetRecord | undefined {
  return db.get('SELECT version, document FROM recloser_circuits WHERE name = ?', JSON.stringify(name));
}

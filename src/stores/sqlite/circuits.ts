import type { FleetRecord, Reading } from '../../fleet/store.js';
import type { Connection } from './connection.js';

// The fleet's contract, within the worker.

/** Every process asks five times a second, so this neither takes the write lock nor waits for it. */
export function read(db: Connection, names: readonly string[], now: () => number): Reading {
  return db.read(() => ({ records: names.map((name) => recordOf(db, name)), now: now() }));
}

export function compareAndSet(
  db: Connection,
  name: string,
  expected: string | undefined,
  next: FleetRecord,
  now: () => number,
): Reading {
  return db.write(() => {
    const found = recordOf(db, name);
    if (found?.version !== expected) return { records: [found], now: now() };
    const sql = 'REPLACE INTO recloser_circuits VALUES (@name, @version, @document)';
    db.run(sql, { name: JSON.stringify(name), ...next });
    return { records: [next], now: now() };
  });
}

function recordOf(db: Connection, name: string): FleetRecord | undefined {
  return db.get('SELECT version, document FROM recloser_circuits WHERE name = @name', { name: JSON.stringify(name) });
}

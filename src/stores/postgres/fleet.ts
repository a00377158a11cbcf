import type { FleetRecord, FleetStorage, Reading } from '../../fleet/store.js';
import type { Database, Operation } from './database.js';
import { CHANNEL, type Listener } from './listener.js';

/** A circuit's name may hold NUL or half of a surrogate pair, and PostgreSQL's text cannot. */
const encodeName = (name: string): string => JSON.stringify(name);

export function fleetStorage(db: Database, listener: Listener): FleetStorage {
  async function ask(operation: Operation, args: object): Promise<Reading> {
    const { now, result } = await db.ask<(FleetRecord | null)[]>(operation, args);
    return { now, records: result.map((record) => record ?? undefined) };
  }

  return {
    read: (names) => ask('read', { names: names.map(encodeName) }),

    compareAndSet: (name, expected, { version, document }, announce) =>
      ask('compare-and-set', {
        name: encodeName(name),
        expected,
        version,
        document,
        channel: CHANNEL,
        announcement: announce ? JSON.stringify([db.schema, name]) : undefined,
      }),

    watch: (onChange) =>
      listener.watch((payload) => {
        const [schema, name] = readAnnouncement(payload);
        if (schema === db.schema && typeof name === 'string') onChange(name);
      }),
  };
}

/** The channel is the whole database's, and anyone may write to it. */
function readAnnouncement(payload: string): unknown[] {
  try {
    return [...JSON.parse(payload)];
  } catch {
    return [];
  }
}

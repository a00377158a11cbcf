import type { FleetRecord, FleetStorage, Reading } from '../../fleet/store.js';
import { completed, type SentRecord } from '../sent-records.js';
import type { Database, Operation } from './database.js';
import { CHANNEL, type Listener } from './listener.js';

/** A circuit's name may hold NUL or half of a surrogate pair, and PostgreSQL's text cannot. */
const encodeName = (name: string): string => JSON.stringify(name);

export function fleetStorage(db: Database, listener: Listener): FleetStorage {
  async function ask(
    operation: Operation,
    args: object,
    known: readonly (FleetRecord | undefined)[],
  ): Promise<Reading> {
    const { now, result } = await db.ask<SentRecord[]>(operation, args);
    return { now, records: completed(result, known) };
  }

  return {
    read(names, known = []) {
      const circuits = names.map((name, index) => ({ name: encodeName(name), known: known[index]?.version }));
      return ask('read', { circuits }, known);
    },

    compareAndSet(writes) {
      const encoded = writes.map(({ name, expected, next, announce }) => ({
        name: encodeName(name),
        expected,
        ...next,
        announcement: announce ? JSON.stringify([db.schema, name]) : undefined,
      }));
      const written = writes.map(({ next }) => next);
      return ask('compare-and-set', { writes: encoded, channel: CHANNEL }, written);
    },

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

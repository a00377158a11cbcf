// Schemas, roles and pools on the run's shared PostgreSQL, which end with the test.
import pg from 'pg';
import { onTestFinished } from 'vitest';
import { postgresUrl } from './stores.js';

export const uniqueName = (): string => `test_${crypto.randomUUID().replaceAll('-', '')}`;

/** Runs a statement on a connection of its own, and gives the rows. */
export async function sql(text: string, values = [], url = postgresUrl()) {
  const client = new pg.Client(url);
  await client.connect();
  try {
    return (await client.query(text, values)).rows;
  } finally {
    await client.end();
  }
}

/** The name of a schema that does not exist yet. A concurrent test passes its own `onTestFinished`. */
export function scratchSchema(atEnd = onTestFinished, name = uniqueName()): string {
  atEnd(() => sql(`DROP SCHEMA IF EXISTS ${pg.escapeIdentifier(name)} CASCADE`));
  return name;
}

export function scratchPool(options = {}, atEnd = onTestFinished): pg.Pool {
  const pool = new pg.Pool({ connectionString: postgresUrl(), ...options });
  atEnd(() => pool.ending || pool.end());
  return pool;
}

export const TERMS = { owner: 'a', claimFor: 6_000, maxEntries: 1e7, maxBytes: 2 ** 40, deadHoldsKey: true };

export const letter = (id: string, more = {}) => ({
  id,
  payload: { format: 'bytes', bytes: Buffer.from(id) },
  ...more,
});

/** Commits to the backlog "events". */
export const commit = (store, batch = {}) => store.backlog('events').commit({ terms: TERMS, ...batch });

export async function storedIds(store): Promise<string[]> {
  const { entries } = await store.backlog('events').list({ limit: 1_000 });
  return entries.map(({ id }) => id);
}

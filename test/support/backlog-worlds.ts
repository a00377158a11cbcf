// A world in virtual time on each of the stores, for `describe.each`.
import { postgresStore } from 'recloser/postgres';
import { world } from './backlog.js';
import { scratchPool, scratchSchema } from './postgres.js';

export function onPostgres() {
  const schema = scratchSchema();
  return { ...world({ open: (clock) => postgresStore(scratchPool({ max: 2 }), { schema, clock }) }), schema };
}

export const WORLDS = [
  ['SQLite', world],
  ['PostgreSQL', onPostgres],
];

/** For `join`: a backlog that only stores. */
export const STORE_ONLY = { circuit: undefined, deliver: undefined };

import type { Pool } from 'pg';
import type { BacklogStore } from '../../backlog/store.js';
import { fleetStore } from '../../fleet/fleet-store.js';
import type { FleetStore } from '../../fleet/link.js';
import type { Clock } from '../../support/clock.js';
import { defaulted, isObject, OptionError, object, optional, reader } from '../../support/readers.js';
import { backlogStore } from './backlog.js';
import { Database, DEFAULT_SCHEMA } from './database.js';
import { fleetStorage } from './fleet.js';
import { Listener } from './listener.js';

export { fromDrizzle, fromKnex, fromKysely, fromPrisma } from './transactions.js';

/** The options of `postgresStore`. */
export interface PostgresStoreOptions {
  /** Where it keeps its tables. Default `recloser`. */
  schema?: string | undefined;
  /** For tests: takes the place of the server's clock. Give it the circuit's manual clock. */
  clock?: Pick<Clock, 'now'> | undefined;
}

/** A schema in PostgreSQL, for the circuits and the backlogs of any number of machines. */
export interface PostgresStore extends FleetStore, BacklogStore {
  /** Creates or upgrades the schema now, and waits however long that takes. Otherwise the first use does it. */
  migrate(): Promise<void>;
}

/** PostgreSQL would cut a longer name short without a word, and gives the others a meaning of its own. */
const readSchema = reader<string>(
  'a name of 1 to 63 bytes, with no NUL, that is not "$user" and does not start with "pg_"',
  (name) =>
    typeof name === 'string' && /^(?!pg_|\$user$)[^\0\p{Surrogate}]+$/u.test(name) && Buffer.byteLength(name) <= 63,
);

const readOptions = object({
  schema: defaulted(readSchema, DEFAULT_SCHEMA),
  clock: optional(reader<Clock>('a clock', (clock) => typeof (clock as Clock | null)?.now === 'function')),
});

/** A store on your `pg` pool, which it never ends. The schema is created on first use. */
export function postgresStore(pool: Pool, options: PostgresStoreOptions = {}): PostgresStore {
  checkPool(pool);
  const { schema, clock } = readOptions(options, '');
  const db = new Database(pool, schema, clock);
  const listener = new Listener(pool);
  return { ...fleetStore(fleetStorage(db, listener)), ...backlogStore(db, listener), migrate: () => db.migrate() };
}

/** The message never shows the value, since a URL holds a password. */
function checkPool(pool: unknown): void {
  const canConnect = isObject(pool) && typeof pool.connect === 'function';
  if (canConnect && typeof pool.totalCount === 'number') return;
  const found = typeof pool === 'string' ? 'a string' : canConnect ? 'a single client' : 'not a pool';
  throw new OptionError('pool', `is ${found}; give a Pool from pg, such as new pg.Pool({ connectionString })`);
}

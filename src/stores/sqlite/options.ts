// The public types import this file. It must not lead to the driver's types, which users need not have.
import type { BacklogStore } from '../../backlog/store.js';
import type { FleetStore } from '../../fleet/link.js';
import type { Clock } from '../../support/clock.js';
import { object, optional, reader } from '../../support/readers.js';

/** A SQLite database for circuits and backlogs. */
export interface SqliteDatabaseStore extends FleetStore, BacklogStore {
  /** Creates or upgrades the schema now, and waits however long that takes. Otherwise the first use does it. */
  migrate(): Promise<void>;
}

/** The options of `sqliteStore` and `testStore`. */
export interface SqliteStoreOptions {
  /** For tests: takes the place of the machine's clock. Give it the circuit's manual clock. */
  clock?: Pick<Clock, 'now'> | undefined;
}

export const readStoreOptions = object({
  clock: optional(reader<Clock>('a clock', (clock) => typeof (clock as Clock | null)?.now === 'function')),
});

// The public types import this file. It must not lead to the driver's types, which users need not have.
import type { Clock } from '../../support/clock.js';
import { object, optional, reader } from '../../support/readers.js';

/** The options of `sqliteStore` and `testStore`. */
export interface SqliteStoreOptions {
  /** For tests: takes the place of the machine's clock. Give it the circuit's manual clock. */
  clock?: Pick<Clock, 'now'> | undefined;
}

export const readStoreOptions = object({
  clock: optional(reader<Clock>('a clock', (clock) => typeof (clock as Clock | null)?.now === 'function')),
});

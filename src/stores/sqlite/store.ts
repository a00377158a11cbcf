import type { BacklogStore } from '../../backlog/store.js';
import { fleetStore } from '../../fleet/fleet-store.js';
import type { FleetStore } from '../../fleet/link.js';
import type { Clock } from '../../support/clock.js';
import { object, optional, reader } from '../../support/readers.js';
import { queueStore } from '../queue/queue-store.js';
import type { Channel } from './channel.js';
import { fleetStorage } from './fleet.js';

/** The options of `sqliteStore` and `testStore`. */
export interface SqliteStoreOptions {
  /** For tests: takes the place of the machine's clock. Give it the circuit's manual clock. */
  clock?: Pick<Clock, 'now'> | undefined;
}

export const readStoreOptions = object({
  clock: optional(reader<Clock>('a clock', (clock) => typeof (clock as Clock | null)?.now === 'function')),
});

export function storeOn(channel: Pick<Channel, 'ask'>, clock: SqliteStoreOptions['clock']): FleetStore & BacklogStore {
  return {
    ...fleetStore(fleetStorage(channel)),
    ...queueStore({
      run: (routine, request, bodies) => channel.ask('runRoutine', routine, request(), bodies),
      time: () => clock?.now() ?? Date.now(),
      mostClaimedBytes: Infinity,
    }),
  };
}

// What `sqliteStore` and `testStore` share: the store on top of a channel to the database.
import { fleetStore } from '../../fleet/fleet-store.js';
import type { FleetStorage } from '../../fleet/store.js';
import { queueStore } from '../queue/queue-store.js';
import type { Channel } from './channel.js';
import type { SqliteDatabaseStore, SqliteStoreOptions } from './options.js';

/** A reply is copied twice on its way from the worker, so it is kept small. The next batch takes more. */
const MOST_CLAIMED_BYTES = 8 * 2 ** 20;

export function storeOn(channel: Pick<Channel, 'ask'>, clock: SqliteStoreOptions['clock']): SqliteDatabaseStore {
  const queue = queueStore({
    async run(routine, request, bodies) {
      const { lists, payloads } = await channel.ask('runRoutine', routine, JSON.stringify(request()), bodies);
      return { lists: JSON.parse(lists), payloads };
    },
    time: () => clock?.now() ?? Date.now(),
    mostClaimedBytes: MOST_CLAIMED_BYTES,
  });
  return {
    ...fleetStore(fleetStorage(channel)),
    ...queue,
    // The database is migrated as it is opened, which any request does.
    migrate: async () => void (await queue.backlogs()),
  };
}

/** The fleet's storage in a file. It has no watch: SQLite tells no connection of another's write. */
export function fleetStorage(channel: Pick<Channel, 'ask'>): FleetStorage {
  return {
    read: (names) => channel.ask('readCircuits', names),
    compareAndSet: (writes) => channel.ask('setCircuits', writes),
  };
}

import type { FleetStorage } from '../../fleet/store.js';
import type { Channel } from './channel.js';

/** The fleet's storage in a file. It has no watch: SQLite tells no connection of another's write. */
export function fleetStorage(channel: Pick<Channel, 'ask'>): FleetStorage {
  return {
    read: (names) => channel.ask('readCircuits', names),
    compareAndSet: (writes) => channel.ask('setCircuits', writes),
  };
}

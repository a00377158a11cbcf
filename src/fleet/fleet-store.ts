import type { Clock } from '../support/clock.js';
import { Hub } from './hub.js';
import type { FleetStore } from './link.js';
import { Membership } from './membership.js';
import type { FleetStorage } from './store.js';

/** Puts the fleet's policy on top of plain storage. */
export function fleetStore(storage: FleetStorage): FleetStore {
  const hubs = new WeakMap<Clock, Hub>();
  return {
    join(replica) {
      const hub = hubs.get(replica.clock) ?? new Hub(storage, replica.clock);
      hubs.set(replica.clock, hub);
      return new Membership(replica, hub);
    },
  };
}

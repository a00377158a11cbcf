// A fleet is the processes whose circuits have the same name and the same store. Each process decides every call with
// its own breaker, so no call waits for the store. In the background, the processes keep their breakers in step through
// one shared JSON document, which they change by compare-and-set.
//
// An example, with three processes A, B and C and the default rules:
//
// 1. All is well. Twice a second, each process adds a tally of its calls to the document, and the time of its last
//    success.
// 2. The service goes down. A is the first to see enough failures. Its breaker opens, and it writes a pending trip. The
//    fleet does not open yet: B and C succeeded within the last second, so the fault may be A's own network.
// 3. The store announces the write, and B and C start to report every 25 ms. A success after A's trip would cancel it,
//    and only A would stay open. Here their calls fail too. Once each has failed three times in a row, or its last
//    success is a second old, the next process to write makes the shared state open. B and C read it and open.
// 4. A process that refuses calls joins the probe queue in the document. Say that B is first, so it has the turn. After
//    the cooldown only B probes, while A and C go on refusing. B's probe fails, so it writes a new open state with a
//    longer cooldown, and leaves the queue. The turn passes to C.
// 5. The service is back, and C's probes pass. C writes the closed state, and the store announces it. A and B read it
//    and close. If they miss the announcement, their next poll finds it within a second. Each of the three then ramps
//    up its own share of the traffic, from what the fleet remembers of the healthy service (`recovery.ts`).
//
// One document for each circuit stops scaling at a few hundred processes. Steady writes do not grow with the fleet, but
// reads do, and when all processes have news at once nearly every write loses its race.
//
// Read `breaker-sync.ts` next for what a process sends and when, and `reconcile.ts` for how that changes the document.

import type { Clock } from '../support/clock.js';
import { BreakerSync } from './breaker-sync.js';
import { convertingFormat1 } from './format-1.js';
import type { FleetStore } from './link.js';
import { SharedRate } from './shared-rate.js';
import type { FleetStorage } from './store.js';
import { StoreClient } from './store-client.js';

/** Makes a circuit's `store` from storage that only reads and writes records. */
export function fleetStore(storage: FleetStorage): FleetStore {
  const clients = new WeakMap<Clock, StoreClient>();
  function clientFor(clock: Clock): StoreClient {
    const client = clients.get(clock) ?? new StoreClient(convertingFormat1(storage), clock);
    clients.set(clock, client);
    return client;
  }
  return {
    join: (replica) => new BreakerSync(replica, clientFor(replica.clock)),
    shareRate: (owner) => new SharedRate(owner, clientFor(owner.clock)),
  };
}

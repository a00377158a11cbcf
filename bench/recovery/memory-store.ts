import { fleetStore } from '../../dist/fleet/fleet-store.js';
import type { FleetStore } from '../../dist/fleet/link.js';
import type { FleetRecord, Reading } from '../../dist/fleet/store.js';
import type { World } from './world.js';

/** How long a message takes, each way. */
const TRAVEL_TIME = 1;

/** A store in virtual time. Each process's clock gives it a connection of its own. */
export function memoryStore(world: World): FleetStore {
  const records = new Map<string, FleetRecord>();
  const watchers = new Set<(name: string) => void>();
  const reading = (names: readonly string[]): Reading => ({
    now: world.now,
    records: names.map((name) => records.get(name)),
  });
  const exchange = (operation: () => Reading): Promise<Reading> =>
    new Promise((resolve) => {
      world.after(TRAVEL_TIME, () => {
        const answer = operation();
        world.after(TRAVEL_TIME, () => resolve(answer));
      });
    });

  return fleetStore({
    read: (names) => exchange(() => reading(names)),
    compareAndSet: (writes) =>
      exchange(() => {
        for (const { name, expected, next, announce } of writes) {
          if (records.get(name)?.version !== expected) continue;
          records.set(name, next);
          if (announce) for (const watcher of watchers) world.after(TRAVEL_TIME, () => watcher(name));
        }
        return reading(writes.map(({ name }) => name));
      }),
    watch(onChange) {
      watchers.add(onChange);
      return () => watchers.delete(onChange);
    },
  });
}

import { fleetStore } from '../../dist/fleet/fleet-store.js';
import type { FleetStore } from '../../dist/fleet/link.js';
import type { FleetRecord, Reading } from '../../dist/fleet/store.js';
import type { World } from './world.js';

/** How long a message takes, each way. */
const TRAVEL_TIME = 1;

/** A store in virtual time. Returns a way to connect to it. While a connection `isCutOff`, its requests get no answer. */
export function memoryStore(world: World): (isCutOff?: () => boolean) => FleetStore {
  const records = new Map<string, FleetRecord>();
  const watchers = new Set<(name: string) => void>();
  const reading = (names: readonly string[]): Reading => ({
    now: world.now,
    records: names.map((name) => records.get(name)),
  });
  const exchange = (isCutOff: () => boolean, operation: () => Reading): Promise<Reading> =>
    new Promise((resolve) => {
      if (isCutOff()) return;
      world.after(TRAVEL_TIME, () => {
        const answer = operation();
        world.after(TRAVEL_TIME, () => resolve(answer));
      });
    });

  return (isCutOff = () => false) =>
    fleetStore({
      read: (names) => exchange(isCutOff, () => reading(names)),
      compareAndSet: (writes) =>
        exchange(isCutOff, () => {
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

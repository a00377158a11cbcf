import type { FleetStore } from '../../../fleet/link.js';

/**
 * A fleet remembers the latency of each operation by its name, which has parts of a path. While `isEncrypted`, a
 * gateway keeps those names to itself. A process that starts during an outage then goes by the mean of all operations.
 */
export function withoutOperations(store: FleetStore, isEncrypted: () => boolean): FleetStore {
  return {
    ...store,
    join: (replica) =>
      store.join({
        ...replica,
        usual: () => (isEncrypted() ? { ...replica.usual(), operations: new Map() } : replica.usual()),
      }),
  };
}

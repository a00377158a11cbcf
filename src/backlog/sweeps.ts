import { type BacklogStorage, type DeadCause, type EntryFilter, SWEEP_SIZE } from './store.js';

/** The `upTo` that covers all these causes' entries. */
export function latestRevision(causes: readonly DeadCause[]): number {
  return causes.reduce((latest, { revision }) => Math.max(latest, revision), 0);
}

/**
 * Retries or drops the dead entries that match, and resolves with how many it changed. It takes a few at a time, so
 * that sends are not kept waiting. It leaves those that die after `upTo`, which is by default the present.
 */
export async function sweepDead(
  storage: BacklogStorage,
  action: 'retry' | 'drop',
  { upTo: given, ...filter }: EntryFilter & { readonly upTo?: number | undefined },
): Promise<number> {
  const upTo = given ?? latestRevision(await storage.causes(filter));
  for (let count = 0; ; ) {
    const changed = await storage[action]({ ...filter, dead: SWEEP_SIZE, upTo });
    count += changed;
    if (changed < SWEEP_SIZE) return count;
  }
}

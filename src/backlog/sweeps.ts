import { OptionError } from '../support/readers.js';
import { fromStore } from './errors.js';
import type { StoringSettings } from './options.js';
import { decodePayload } from './payload.js';
import {
  type BacklogStorage,
  type DeadCause,
  type EntryFilter,
  type EraseSelector,
  type Payload,
  type Position,
  SWEEP_SIZE,
} from './store.js';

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

/** Erases the entries that match, a few at a time, and resolves with how many they were. It is safe to repeat. */
export async function eraseEntries(
  storage: BacklogStorage,
  selector: EraseSelector,
  { name, partitionOf }: Pick<StoringSettings, 'name' | 'partitionOf'>,
): Promise<number> {
  // Those without a partition are the last of their keys, so they go first. An interruption then leaves no hole in a key.
  const canTell = partitionOf && selector.partition !== undefined;
  const dropped = canTell ? await fromStore(name, dropUnassigned(storage, selector, partitionOf)) : 0;
  const { entries, unassigned } = await fromStore(name, eraseAll(storage, selector));
  if (canTell || unassigned === 0) return dropped + entries;
  const problem = `is not known yet for ${unassigned} entries, which were left`;
  throw new OptionError('partition', `${problem}; erase through a backlog that has the option partition`);
}

/** Erases what the store knows to match. `unassigned` counts the entries that it left, since they have no partition yet. */
export async function eraseAll(
  storage: BacklogStorage,
  selector: EraseSelector,
): Promise<{ entries: number; unassigned: number }> {
  for (let entries = 0, next: number | undefined; ; ) {
    const step = await storage.erase(selector, next);
    entries += step.entries;
    next = step.next;
    if (next === undefined) return { entries, unassigned: step.unassigned };
  }
}

/** Entries that came through SQL have no partition until a worker has seen them, so their payloads have to tell. */
async function dropUnassigned(
  storage: BacklogStorage,
  { key, partition }: EraseSelector,
  partitionOf: (payload: unknown) => string,
): Promise<number> {
  const belongs = (payload: Payload): boolean => {
    try {
      return partitionOf(decodePayload(payload)) === partition;
    } catch {
      return false;
    }
  };
  const ids: string[] = [];
  // An entry can move on to a later state of these during the search, and is then still found.
  for (const state of ['scheduled', 'pending', 'dead'] as const) {
    let after: Position | undefined;
    do {
      const page = await storage.list({ state, partition: '', key, limit: SWEEP_SIZE, after });
      for (const { id } of page.entries) {
        const entry = await storage.get(id);
        if (entry && belongs(entry.payload)) ids.push(id);
      }
      after = page.next;
    } while (after);
  }
  let count = 0;
  for (const id of ids.reverse()) count += await storage.drop({ id });
  return count;
}

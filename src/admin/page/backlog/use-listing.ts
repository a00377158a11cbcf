import { useRef } from 'preact/hooks';
import type { EntryFilter } from '../../../index.js';
import type { BacklogFigures, BacklogView, CausesView, EntriesView, EntryRowView } from '../../backlog-views.js';
import { useSession } from '../session.js';
import { type Polled, usePolled } from '../use-polled.js';

const PAGE_SIZE = 10;
const CAUSES_KEPT_MS = 30_000;

/** The backlog that is being browsed. */
export interface Source extends BacklogView {
  readonly stats: BacklogFigures;
  /** Whether anything replays it. */
  readonly isUsed: boolean;
  /** The store is asked only for lists that can be seen. */
  readonly isOnScreen: boolean;
}

export interface Choice {
  readonly state: EntryRowView['state'];
  readonly filter: EntryFilter;
  /** Where each page after the first begins, up to the chosen one. */
  readonly trail: readonly string[];
}

/** It carries the choice that it was read for, so that its rows never pass for those of a later choice. */
export interface Listing extends Choice, EntriesView {
  /** Of the dead entries that match the filter, whatever its `cause`. */
  readonly causes: CausesView | undefined;
}

/** Polls a page of entries, and the causes of the dead ones. */
export function useListing(source: Source, choice: Choice | undefined): Polled<Listing> {
  const { client } = useSession();
  const { name } = source;
  const dead = useRef(0);
  dead.current = source.stats.dead;
  const counted = useRef<{ version: string; at: number; causes: CausesView }>(undefined);

  const list = (state: Choice['state'], filter: EntryFilter, limit: number, after?: string) => {
    const order = state === 'dead' ? 'latest' : undefined;
    return client.ask<EntriesView>('GET', 'backlogs/entries', { name, state, order, ...filter, limit, after });
  };

  // Counting goes through every dead entry. The counts cannot change unless the total does, or there is a new death.
  async function readCauses({ key, partition }: EntryFilter): Promise<CausesView> {
    const { entries } = await list('dead', { key, partition }, 1);
    const version = JSON.stringify([key, partition, dead.current, entries[0]?.revision]);
    const last = counted.current;
    if (last?.version === version && performance.now() - last.at < CAUSES_KEPT_MS) return last.causes;
    const causes = await client.ask<CausesView>('GET', 'backlogs/causes', { name, key, partition });
    counted.current = { version, at: performance.now(), causes };
    return causes;
  }

  async function read({ state, filter, trail }: Choice): Promise<Listing> {
    const page = await list(state, filter, PAGE_SIZE, trail.at(-1));
    if (page.entries.length === 0 && trail.length > 0) return read({ state, filter, trail: trail.slice(0, -1) });
    return { state, filter, trail, ...page, causes: state === 'dead' ? await readCauses(filter) : undefined };
  }

  return usePolled(choice && source.isOnScreen ? () => read(choice) : undefined, [name, JSON.stringify(choice)]);
}

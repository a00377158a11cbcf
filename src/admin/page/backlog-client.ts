import type { EntryFilter } from '../../index.js';
import type {
  BacklogsView,
  CausesView,
  ChangeCount,
  EntriesView,
  EntryView,
  FoundView,
  PartitionsView,
} from '../backlog-views.js';
import { ask, type Query } from './client.js';

/** One entry, or the dead ones that match. The page always gives `upTo`, so that it changes only what it showed. */
export type Selection = ({ readonly id: string } | ({ readonly state: 'dead' } & EntryFilter)) & {
  readonly upTo: number;
};

export const backlogApi = {
  backlogs: () => ask<BacklogsView>('GET', 'backlogs', {}),
  entries: (name: string, page: Query) => ask<EntriesView>('GET', 'backlogs/entries', { name, ...page }),
  entry: (name: string, id: string) => ask<EntryView>('GET', 'backlogs/entry', { name, id }),
  find: (id: string, name: string | undefined) => ask<FoundView>('GET', 'backlogs/find', { name, id }),
  causes: (name: string, filter: EntryFilter) => ask<CausesView>('GET', 'backlogs/causes', { name, ...filter }),
  partitions: (name: string, limit: number) => ask<PartitionsView>('GET', 'backlogs/partitions', { name, limit }),
  retry: (name: string, which: Selection) => ask<ChangeCount>('POST', 'backlogs/retry', { name, ...which }),
  drop: (name: string, which: Selection) => ask<ChangeCount>('POST', 'backlogs/drop', { name, ...which }),
};

import type { BacklogsView, ChangeCount, EntriesView, EntryView } from '../backlog-views.js';
import { ask, type Query } from './client.js';

/** One entry, or all the dead ones. */
export type Selection = { readonly id: string } | { readonly state: 'dead' };

export const backlogApi = {
  backlogs: () => ask<BacklogsView>('GET', 'backlogs', {}),
  entries: (name: string, page: Query) => ask<EntriesView>('GET', 'backlogs/entries', { name, ...page }),
  entry: (name: string, id: string) => ask<EntryView>('GET', 'backlogs/entry', { name, id }),
  retry: (name: string, which: Selection) => ask<ChangeCount>('POST', 'backlogs/retry', { name, ...which }),
  drop: (name: string, which: Selection) => ask<ChangeCount>('POST', 'backlogs/drop', { name, ...which }),
};

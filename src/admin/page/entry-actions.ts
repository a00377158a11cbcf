// Retry and drop. Each carries the revision that the operator saw, so it leaves whatever has changed since.
import type { EntryFilter } from '../../index.js';
import type { EntryRowView } from '../backlog-views.js';
import { count, figure } from '../wording.js';
import { backlogApi } from './backlog-client.js';
import { confirmed } from './dialog.js';
import { element } from './dom.js';
import { perform } from './outcome.js';

export type Action = 'retry' | 'drop';

export interface EntrySource {
  readonly backlog: string;
  /** Whether anything replays it. If nothing does, there is nothing to retry with. */
  readonly isUsed: boolean;
  /** Keeps an entry in view until its outcome is known. */
  readonly follow?: (id: string) => void;
}

/** Dead entries as they were counted. */
export interface DeadGroup {
  readonly filter: EntryFilter;
  readonly count: number;
  readonly revision: number;
}

export const LABELS = { retry: 'Retry', drop: 'Drop' };
const DONE = { retry: 'queued again', drop: 'dropped' };

export const actionsOf = ({ isUsed }: EntrySource): Action[] => (isUsed ? ['retry', 'drop'] : ['drop']);

const entries = (many: number): string => count(many, 'entry', 'entries');

export async function changeEntry(
  action: Action,
  { backlog, follow }: EntrySource,
  entry: EntryRowView,
): Promise<void> {
  const { id, state, preview, revision } = entry;
  const what = `the ${state} entry ${id}${preview ? ` (${preview})` : ''}`;
  if (!(await confirm(action, 'this entry', effect(action, what, backlog)))) return;
  await perform(async () => {
    let isDropped = false;
    try {
      const changed = await backlogApi[action](backlog, { id, upTo: revision });
      if (changed.count === 0) throw new Error('the entry had left the backlog already, so nothing was changed.');
      isDropped = action === 'drop';
      return `1 entry ${DONE[action]}.`;
    } finally {
      if (!isDropped) follow?.(id);
    }
  });
}

export async function changeGroup(action: Action, { backlog }: EntrySource, group: DeadGroup): Promise<void> {
  const dead = count(group.count, 'dead entry', 'dead entries');
  const conditions = Object.entries(group.filter).flatMap(([name, value]) => (value ? `the ${name} ${value}` : []));
  const what = conditions.length > 0 ? `${dead} with ${conditions.join(' and ')}` : dead;
  const later = action === 'retry' ? ' Any that die again will be at the top of the list.' : '';
  if (
    !(await confirm(
      action,
      dead,
      effect(action, what, backlog),
      `Entries that have died or changed since this count are left.${later}`,
    ))
  )
    return;
  await perform(async () => {
    const changed = await backlogApi[action](backlog, { state: 'dead', ...group.filter, upTo: group.revision });
    if (changed.count >= group.count) return `${entries(changed.count)} ${DONE[action]}.`;
    const left = figure(group.count - changed.count);
    return `${figure(changed.count)} of ${entries(group.count)} ${DONE[action]}. Left alone: ${left} that had been retried or dropped meanwhile.`;
  });
}

function effect(action: Action, what: string, backlog: string): string {
  return action === 'retry'
    ? `From ${backlog}, this sends ${what} to the service again.`
    : `From ${backlog}, this deletes ${what}, undelivered. It cannot be undone.`;
}

function confirm(action: Action, subject: string, ...paragraphs: string[]): Promise<boolean> {
  return confirmed({
    title: `${LABELS[action]} ${subject}?`,
    content: paragraphs.map((text) => element('p', {}, text)),
    verb: action === 'retry' ? 'Retry' : 'Drop for good',
    isDestructive: action === 'drop',
  });
}

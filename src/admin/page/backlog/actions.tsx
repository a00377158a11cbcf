// What an operator can do to a backlog. Each action is built from what was on the page when its button was pressed.
import type { ComponentChildren } from 'preact';
import type { EntryFilter } from '../../../index.js';
import type { ChangeCount, EntryRowView, Erasure, PauseChange, Retried } from '../../backlog-views.js';
import { count, figure, sentence } from '../../wording.js';
import type { Client } from '../client.js';
import { UserText } from '../user-text.js';

export interface Action {
  readonly title: string;
  /** What it will do, in sentences. */
  readonly effect: ComponentChildren;
  /** The label of the button that confirms it. */
  readonly verb: string;
  readonly isDestructive: boolean;
  /** Resolves with what to tell the operator. `follow` keeps an entry in view until its outcome is known. */
  run(client: Client, follow: (id: string) => void): Promise<string>;
}

export type Change = 'retry' | 'drop';

/** Dead entries as they were counted. */
export interface DeadGroup {
  readonly filter: EntryFilter;
  readonly count: number;
  readonly revision: number;
}

const DONE = { retry: 'queued again', drop: 'dropped', pause: 'paused', resume: 'resumed' };

const entries = (amount: number) => count(amount, 'entry', 'entries');

const named = (name: string) => (
  <b>
    <UserText>{name}</UserText>
  </b>
);

export function conditionsOf(filter: EntryFilter): [field: string, value: string][] {
  return Object.entries(filter).filter(([, value]) => value !== undefined);
}

export function changeEntry(change: Change, name: string, { id, state, preview, revision }: EntryRowView): Action {
  const what = (
    <>
      the {state} entry {named(id)}
      {preview && <> ({<UserText>{preview}</UserText>})</>}
    </>
  );
  return {
    ...describeChange(change, name, 'this entry', what),
    async run(client, follow) {
      let isDropped = false;
      try {
        const changed = await client.ask<Retried>('POST', `backlogs/${change}`, { name, id, upTo: revision });
        if (changed.count === 0) throw new Error('the entry had left the backlog already, so nothing was changed.');
        isDropped = change === 'drop';
        if (!changed.waitsFor) return `1 entry ${DONE[change]}.`;
        return `The entry has not been sent. It waits for the ${changed.waitsFor.state} entry ${changed.waitsFor.id}.`;
      } finally {
        if (!isDropped) follow(id);
      }
    },
  };
}

export function changeGroup(change: Change, name: string, group: DeadGroup): Action {
  const dead = count(group.count, 'dead entry', 'dead entries');
  const conditions = conditionsOf(group.filter).map(([field, value], index) => (
    <>
      {index === 0 ? ' with' : ' and'} the {field} {named(value)}
    </>
  ));
  const note = 'Entries that have died or changed since this count are left.';
  return {
    ...describeChange(change, name, dead, [dead, conditions], note),
    async run(client) {
      const query = { name, state: 'dead', ...group.filter, upTo: group.revision };
      const changed = await client.ask<ChangeCount>('POST', `backlogs/${change}`, query);
      if (changed.count >= group.count) return `${entries(changed.count)} ${DONE[change]}.`;
      const left = `Left alone: ${figure(group.count - changed.count)} that had been retried or dropped meanwhile.`;
      return `${figure(changed.count)} of ${entries(group.count)} ${DONE[change]}. ${left}`;
    },
  };
}

function describeChange(change: Change, name: string, subject: string, what: ComponentChildren, note?: string) {
  const isDestructive = change === 'drop';
  return {
    title: `${sentence(change)} ${subject}?`,
    verb: isDestructive ? 'Drop for good' : 'Retry',
    isDestructive,
    effect: (
      <>
        From {named(name)}, this {isDestructive ? 'deletes' : 'queues'} {what}
        {isDestructive ? ', undelivered. It cannot be undone.' : ' for another attempt.'} {note}
      </>
    ),
  };
}

/** Without a partition, it is for the whole backlog. */
export function changePause(change: 'pause' | 'resume', name: string, partition?: string): Action {
  const kind = partition === undefined ? 'backlog' : 'partition';
  return {
    title: `${sentence(change)} this ${kind}?`,
    verb: sentence(change),
    isDestructive: false,
    effect: (
      <>
        The entries of the {kind} {named(partition ?? name)}{' '}
        {change === 'pause'
          ? 'are kept, and no process delivers them until it is resumed.'
          : 'are delivered again, unless another pause holds them.'}
      </>
    ),
    async run(client) {
      const { changed } = await client.ask<PauseChange>('POST', `backlogs/${change}`, { name, partition });
      return `The ${kind} ${partition ?? name} is ${DONE[change]}${changed ? '' : ' already'}.`;
    },
  };
}

export function erasePartition(name: string, partition: string): Action {
  return {
    title: 'Erase this partition?',
    verb: 'Erase for good',
    isDestructive: true,
    effect: (
      <>
        From {named(name)}, this deletes every entry of the partition {named(partition)}, whether it is pending,
        scheduled or dead, and the results of those that were delivered. It cannot be undone.
      </>
    ),
    async run(client) {
      const erased = await client.ask<Erasure>('POST', 'backlogs/erase', { name, partition });
      const left = erased.unassigned ? ` Left alone: ${entries(erased.unassigned)} with no partition yet.` : '';
      return `The partition ${partition} is erased, with ${entries(erased.count)}.${left}`;
    },
  };
}

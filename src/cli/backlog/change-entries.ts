// The commands that change entries: `retry` and `drop`. Each takes `[backlog] <id>`, or `[backlog] --all-dead`.

import type { Command } from 'commander';
import type { CausesView, Retried } from '../../admin/backlog-views.js';
import type { EntryFilter } from '../../index.js';
import { type AdminClient, backlogName, choose, Failure } from '../operator/client.js';
import { operate, type Report } from '../operator/command.js';
import { canAsk, isYes } from '../operator/question.js';
import { printable } from '../operator/terminal.js';
import { filterOf, parseSeen, type Seen, withFilterFlags } from './filter.js';
import { causeTable } from './listings.js';
import { findEntry, withEntryArguments } from './show.js';

/** Adds `recloser backlog retry`. */
export function addRetryCommand(backlog: Command): void {
  const command = backlog.command('retry').description('give an entry, or all the dead ones, a fresh start');
  changeEntries(command, 'retry', 'Requeued');
}

/** Adds `recloser backlog drop`. */
export function addDropCommand(backlog: Command): void {
  const command = backlog.command('drop').description('remove an entry, or all the dead ones, for good');
  changeEntries(command, 'drop', 'Dropped');
  command.option('-y, --yes', 'with --all-dead at a terminal, do not ask first');
}

type Action = 'retry' | 'drop';

interface Flags extends EntryFilter {
  readonly allDead?: boolean;
  readonly seen?: Seen;
  readonly yes?: boolean;
  readonly json?: boolean;
}

/** Makes `command` retry or drop one entry, or the dead ones. */
function changeEntries(command: Command, action: Action, done: string): void {
  withEntryArguments(command).option(
    '--all-dead',
    `${action} every dead entry that matches, in place of one by its id`,
  );
  withFilterFlags(command).option(
    '--seen <mark>',
    'leave what has died or changed since the listing that printed this mark',
    parseSeen,
  );
  const advice = `give an entry's id, or --all-dead to ${action} every dead entry`;

  operate<Flags>(command, async (admin, words, flags): Promise<Report> => {
    const { allDead, yes, json } = flags;
    const filter = filterOf(flags);
    if (words.length === (allDead ? 2 : 0)) throw new Failure(allDead ? `${advice}, but not both` : advice);
    if (!allDead && Object.values(filter).some((value) => value !== undefined)) {
      throw new Failure('--key, --partition and --cause go with --all-dead, and not with an id');
    }
    const query = allDead
      ? { name: await backlogName(admin, words[0]), state: 'dead', ...filter }
      : await oneEntry(admin, words);
    const mustAsk = action === 'drop' && allDead && !yes && !json && canAsk();
    const seen = flags.seen ?? (mustAsk ? await confirmDrop(admin, query.name, filter) : undefined);
    const change = await admin.post<Retried>(`api/backlogs/${action}`, 'count', { ...query, upTo: seen?.revision });
    const { count, waitsFor } = change;
    if (count === 0 && 'id' in query) throw new Failure(`${query.name} has no entry "${query.id}"; ${advice}`);
    const lines = [`${done} ${count} ${count === 1 ? 'entry' : 'entries'} of ${query.name}.`];
    if (waitsFor)
      lines.push(
        `It is not sent yet: it waits for the ${waitsFor.state} entry ${waitsFor.id}, which has the same key.`,
      );
    if (seen && count < seen.count)
      lines.push(`Left alone: ${seen.count - count} that had been retried or dropped meanwhile.`);
    return { json: change, lines };
  });
}

/** The only backlog needs no search. An id that is a `Location` always does. */
async function oneEntry(admin: AdminClient, words: string[]): Promise<{ name: string; id: string }> {
  const id = words.at(-1) as string;
  const { backlogs } = await admin.backlogs();
  const isKnown = words.length > 1 || backlogs.length < 2;
  if (isKnown && !id.includes('/.recloser/')) return { name: choose('backlog', backlogs, words.at(-2)).name, id };
  const entry = await findEntry(admin, words);
  return { name: entry.backlog, id: entry.id };
}

/** Shows the dead entries before they are dropped. Resolves with what the person has agreed to, and throws if they decline. */
async function confirmDrop(admin: AdminClient, name: string, filter: EntryFilter): Promise<Seen> {
  const dead = await admin.get<CausesView>('api/backlogs/causes', 'causes', { name, ...filterOf(filter) });
  if (dead.count === 0) return dead;
  process.stderr.write(`${causeTable(dead).join('\n')}\n\n`);
  const subject = `${dead.count} dead ${dead.count === 1 ? 'entry' : 'entries'} of ${printable(name)}`;
  if (await isYes(`Drop ${subject} for good? [y/N] `)) return dead;
  throw new Failure('nothing was dropped');
}

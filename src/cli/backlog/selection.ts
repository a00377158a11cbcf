// Which entries a command is about: `[backlog] <id>`, or `[backlog] --all-dead`.
import type { Command } from 'commander';
import type { ChangeCount, FoundEntry, FoundView } from '../../admin/backlog-views.js';
import type { EntryFilter } from '../../index.js';
import type { AdminClient } from '../operator/client.js';
import { operate, type Report } from '../operator/command.js';
import { Failure } from '../operator/failure.js';
import { backlogName, choose } from '../operator/names.js';
import { canAsk, confirmDrop } from './confirm-drop.js';
import { filterOf, parseSeen, type Seen, withFilterFlags } from './filter.js';

type Action = 'retry' | 'drop';

interface Flags extends EntryFilter {
  readonly allDead?: boolean;
  readonly seen?: Seen;
  readonly yes?: boolean;
  readonly json?: boolean;
}

export function withEntryArguments(command: Command): Command {
  return command
    .usage('[backlog] <id> [options]')
    .argument('[backlog]', 'its name, if several have this id')
    .argument('[id]', "the entry's id, or the Location of a gateway's 202");
}

/** Finds the entry in the backlog that was named, or else in whichever has it. */
export async function findEntry(admin: AdminClient, words: string[]): Promise<FoundEntry> {
  const id = words.at(-1);
  if (!id) throw new Failure("give an entry's id; `recloser backlog list` shows them");
  const name = words.length > 1 ? await backlogName(admin, words.at(-2)) : undefined;
  const { found, note } = await admin.get<FoundView>('api/backlogs/find', 'found', { id, name });
  if (found.length === 0) throw new Failure(note ?? `there is no entry "${id}"`);
  return choose(
    'backlog',
    found.map((entry) => ({ name: entry.backlog, entry })),
  ).entry;
}

/** Makes `command` retry or drop one entry, or the dead ones. */
export function changeEntries(command: Command, action: Action, done: string): void {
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
    const change = await admin.post<ChangeCount>(`api/backlogs/${action}`, 'count', { ...query, upTo: seen?.revision });
    const { count } = change;
    if (count === 0 && 'id' in query) throw new Failure(`${query.name} has no entry "${query.id}"; ${advice}`);
    const lines = [`${done} ${count} ${count === 1 ? 'entry' : 'entries'} of ${query.name}.`];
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

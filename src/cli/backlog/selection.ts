// Which entries a command is about: `[backlog] <id>`, or `[backlog] --all-dead`.
import type { Command } from 'commander';
import type { ChangeCount } from '../../admin/backlog-views.js';
import type { AdminClient } from '../operator/client.js';
import { operate } from '../operator/command.js';
import { Failure } from '../operator/failure.js';
import { backlogName } from '../operator/names.js';

export function withEntryArguments(command: Command): Command {
  return command
    .usage('[backlog] <id> [options]')
    .argument('[backlog]', 'its name, if the gateway has several')
    .argument('[id]', "the entry's id, as in the client's 202");
}

export async function oneEntry(admin: AdminClient, words: string[]): Promise<{ name: string; id: string }> {
  const id = words.at(-1);
  if (!id) throw new Failure("give an entry's id; `recloser backlog list` shows them");
  return { name: await backlogName(admin, words.at(-2)), id };
}

/** Makes `command` retry or drop one entry, or all the dead ones. */
export function changeEntries(command: Command, action: 'retry' | 'drop', done: string): void {
  withEntryArguments(command).option('--all-dead', `${action} every dead entry, in place of one by its id`);
  const advice = `give an entry's id, or --all-dead to ${action} every dead entry`;

  operate<{ allDead?: boolean }>(command, async (admin, words, { allDead }) => {
    if (words.length === (allDead ? 2 : 0)) throw new Failure(allDead ? `${advice}, but not both` : advice);
    const query = allDead ? { name: await backlogName(admin, words[0]), state: 'dead' } : await oneEntry(admin, words);
    const change = await admin.post<ChangeCount>(`api/backlogs/${action}`, 'count', query);
    const { count } = change;
    if (count === 0 && 'id' in query) throw new Failure(`${query.name} has no entry "${query.id}"; ${advice}`);
    return { json: change, lines: [`${done} ${count} ${count === 1 ? 'entry' : 'entries'} of ${query.name}.`] };
  });
}

import type { Command } from 'commander';
import type { EntriesView, Erasure } from '../../admin/backlog-views.js';
import { count } from '../../admin/wording.js';
import type { EraseSelector } from '../../backlog/store.js';
import { type AdminClient, backlogName, Failure } from '../operator/client.js';
import { operate } from '../operator/command.js';
import { canAsk, isYes } from '../operator/question.js';
import { printable } from '../operator/terminal.js';
import { entryTable } from './listings.js';

interface Flags extends EraseSelector {
  readonly yes?: boolean;
  readonly json?: boolean;
}

const ENTRIES_SHOWN = 5;

/** Adds `recloser backlog erase`. */
export function addEraseCommand(backlog: Command): void {
  const command = backlog
    .command('erase')
    .description("remove a partition's or a key's entries in every state, and their results, for good")
    .argument('[backlog]', 'its name, if there are several')
    .option('--partition <name>', 'the partition to erase')
    .option('--key <key>', 'the key to erase, given in full or as a listing shows it')
    .option('-y, --yes', 'at a terminal, do not ask first');

  operate<Flags>(command, async (admin, [given], { partition, key, yes, json }) => {
    if (partition === undefined && key === undefined) throw new Failure('give --partition, --key or both');
    const query = { name: await backlogName(admin, given), partition, key };
    const subject = [key && `key ${key}`, partition && `partition ${partition}`, query.name]
      .filter(Boolean)
      .join(' of ');
    if (!yes && !json && canAsk()) await confirm(admin, query, subject);
    const erasure = await admin.post<Erasure>('api/backlogs/erase', 'count', query);
    const lines = [`Erased ${subject}: ${count(erasure.count, 'entry', 'entries')}, and any results.`];
    return { json: erasure, lines, failure: erasure.unassigned ? leftUnassigned(erasure.unassigned) : undefined };
  });
}

/** Shows a few of the entries, so that a person can see whose they are. It throws if they decline. */
async function confirm(admin: AdminClient, query: { name: string } & EraseSelector, subject: string): Promise<void> {
  const page = await admin.get<EntriesView>('api/backlogs/entries', 'entries', { ...query, limit: ENTRIES_SHOWN });
  const lines = page.entries.length > 0 ? entryTable(page.entries) : ['It has no pending or dead entries.'];
  process.stderr.write(`${[...lines, ...(page.next ? ['There are more.'] : [])].join('\n')}\n\n`);
  const question = `Erase ${printable(subject)} for good, with its undelivered entries and its results? [y/N] `;
  if (!(await isYes(question))) throw new Failure('nothing was erased');
}

function leftUnassigned(unassigned: number): Failure {
  const left = `left ${count(unassigned, 'entry', 'entries')} without a partition yet, which may belong to this one`;
  return new Failure(`${left}; erase again once the program that delivers this backlog has run`);
}

import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import type { DeliveredEntry, EntryView, FoundEntry, FoundView, StoredEntry } from '../../admin/backlog-views.js';
import { shortDuration } from '../../admin/wording.js';
import { type AdminClient, backlogName, choose, Failure } from '../operator/client.js';
import { operate } from '../operator/command.js';
import { table } from '../operator/terminal.js';
import { adviceToChange } from './filter.js';

const POLL_EVERY = 500;

/** Adds `recloser backlog show`. */
export function addShowCommand(backlog: Command): void {
  const command = backlog
    .command('show')
    .description('show whether an entry is scheduled, pending, dead or delivered, without credentials or body')
    .option('--wait', 'wait until it is delivered or dead');

  operate<{ wait?: boolean }>(withEntryArguments(command), async (admin, words, { wait }) => {
    let found = await findEntry(admin, words);
    const { backlog: name, id } = found;
    while (wait && (found.state === 'scheduled' || found.state === 'pending') && found.isUsed) {
      await sleep(POLL_EVERY);
      found = await findEntry(admin, [name, id]);
    }
    const entry = found.state === 'delivered' ? found : await withPayload(admin, found);
    if (entry.state === 'delivered') return { json: entry, lines: summary(entry) };

    const answer = entry.answer
      ? [
          '',
          entry.isAnswerCut ? 'The start of what the service answered:' : 'The service answered:',
          ...entry.answer.split('\n'),
        ]
      : [];
    const seen = { count: 1, revision: entry.revision };
    const advice =
      entry.state === 'dead' ? adviceToChange('To act on it only if it has not changed:', [name, id], seen) : undefined;
    return { json: entry, lines: [...summary(entry), '', ...payloadLines(entry), ...answer], advice };
  });
}

/** The entry may be delivered between the request that found it and this one. It then has no payload any more. */
async function withPayload(
  admin: AdminClient,
  found: StoredEntry,
): Promise<(StoredEntry & EntryView) | DeliveredEntry> {
  const { backlog: name, id } = found;
  try {
    return { ...found, ...(await admin.get<EntryView>('api/backlogs/entry', 'attempts', { name, id })) };
  } catch (error) {
    const latest = await findEntry(admin, [name, id]);
    if (latest.state === 'delivered') return latest;
    throw error;
  }
}

function summary(entry: FoundEntry): string[] {
  const time = (at: number | undefined) => at && new Date(at).toISOString();
  const stored = entry.state === 'delivered' ? undefined : entry;
  const rows = [
    ['Id', entry.id],
    ['State', entry.state],
    ['Due in', stored?.dueIn === undefined ? undefined : shortDuration(stored.dueIn)],
    ['Age', stored && shortDuration(stored.age)],
    ['Attempts', entry.attempts],
    ['Key', stored && (stored.key ?? '-')],
    ['Waits for', stored?.waitsFor && `${stored.waitsFor.id} (${stored.waitsFor.state})`],
    ['Last error', stored && (stored.lastError ?? '-')],
    ['Status', entry.status],
    ['Backlog', entry.backlog],
    ['Partition', entry.partition],
    ['Stored', time(entry.queuedAt)],
    ['Retried', time(stored?.retriedAt)],
    ['Delivered', entry.state === 'delivered' ? time(entry.deliveredAt) : undefined],
  ];
  return table(rows.filter(([, value]) => value !== undefined));
}

function payloadLines({ request, shown, notShown }: EntryView): string[] {
  if (!request)
    return (notShown ?? (typeof shown === 'string' ? shown : JSON.stringify(shown, undefined, 2))).split('\n');
  const { method, path, headers, bodyBytes } = request;
  const headerLines = headers.map(([name, value]) => `${name}: ${value}`);
  return [`${method} ${path}`, ...headerLines, '', `(a ${bodyBytes}-byte body, not shown)`];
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

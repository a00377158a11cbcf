// The commands that list a backlog: `list`, `causes` and `partitions`.

import { type Command, Option } from 'commander';
import type { CausesView, EntriesView, EntryRowView, PartitionsView } from '../../admin/backlog-views.js';
import { shortDuration } from '../../admin/wording.js';
import type { EntryFilter } from '../../index.js';
import { backlogName } from '../operator/client.js';
import { operate } from '../operator/command.js';
import { table } from '../operator/terminal.js';
import { adviceForDead, filterOf, seenMark, withFilterFlags } from './filter.js';

interface Flags extends EntryFilter {
  readonly state?: string;
  readonly latest?: boolean;
  readonly limit?: string;
  readonly after?: string;
  readonly json?: boolean;
}

const LONGEST_ANSWER = 60;

const STALLED = { paused: 'paused', 'accepts-nothing': 'accepts nothing', 'behind-dead': 'behind a dead entry' };

/** Adds `recloser backlog list`. */
export function addListCommand(backlog: Command): void {
  const command = backlog
    .command('list')
    .description('list entries: the pending and then the dead, oldest first')
    .argument('[backlog]', 'its name, if there are several')
    .addOption(
      new Option('--state <state>', 'only those in this state; the scheduled are listed only so').choices([
        'pending',
        'dead',
        'scheduled',
      ]),
    )
    .addOption(new Option('--latest', 'only the dead, the latest to die first').implies({ state: 'dead' }))
    .option('--limit <count>', 'how many, up to 1000 (default: 100)')
    .option('--after <place>', 'go on from where the page before ended');

  operate<Flags>(withFilterFlags(command), async (admin, [given], flags) => {
    const { state, latest, limit, after, json } = flags;
    const filter = filterOf(flags);
    const name = await backlogName(admin, given);
    // The count comes first, so that it covers no entry that died too late to be listed.
    const dead =
      state === 'dead' && !json
        ? await admin.get<CausesView>('api/backlogs/causes', 'causes', { name, ...filter })
        : undefined;
    const query = { name, state, order: latest ? 'latest' : undefined, limit, after, ...filter };
    const page = await admin.get<EntriesView>('api/backlogs/entries', 'entries', query);
    if (page.entries.length === 0) {
      const matching = Object.values(filter).some(Boolean) ? ' that match' : '';
      return { json: page, lines: [`${name} has no ${state ?? 'pending or dead'} entries${matching}.`] };
    }

    const lines = entryTable(page.entries);
    if (page.next) lines.push('', `There are more: add --after ${page.next}`);
    return { json: page, lines, advice: dead?.count ? adviceForDead(name, filter, dead) : undefined };
  });
}

/** The columns after the last error appear only if some entry has something in them. */
export function entryTable(entries: readonly EntryRowView[]): string[] {
  const extras = Object.entries<(entry: EntryRowView) => string | undefined>({
    'DUE IN': ({ dueIn }) => (dueIn === undefined ? undefined : shortDuration(dueIn)),
    'WAITS FOR': ({ waitsFor }) => waitsFor?.id,
    PARTITION: ({ partition }) => partition,
    WHAT: ({ preview }) => preview,
    ANSWER: ({ answer }) => answer && shorten(answer.replace(/\s+/g, ' ')),
  }).filter(([, cell]) => entries.some(cell));
  const rows = entries.map((entry) => {
    const { id, state, age, attempts, key, lastError } = entry;
    return [id, state, shortDuration(age), attempts, key, lastError, ...extras.map(([, cell]) => cell(entry))];
  });
  return table([['ID', 'STATE', 'AGE', 'ATTEMPTS', 'KEY', 'LAST ERROR', ...extras.map(([title]) => title)], ...rows]);
}

function shorten(text: string): string {
  return text.length > LONGEST_ANSWER ? `${text.slice(0, LONGEST_ANSWER)}…` : text;
}

/** Adds `recloser backlog causes`. */
export function addCausesCommand(backlog: Command): void {
  const command = backlog
    .command('causes')
    .description('count the dead entries by their cause')
    .argument('[backlog]', 'its name, if there are several');

  operate<EntryFilter>(withFilterFlags(command), async (admin, [given], flags) => {
    const filter = filterOf(flags);
    const name = await backlogName(admin, given);
    const view = await admin.get<CausesView>('api/backlogs/causes', 'causes', { name, ...filter });
    const [commonest] = view.causes;
    if (!commonest) return { json: view, lines: [`${name} has no dead entries that match.`] };

    const advice = adviceForDead(name, { ...filter, cause: commonest.cause }, commonest);
    return { json: view, lines: causeTable(view), advice };
  });
}

export function causeTable({ causes, count }: CausesView): string[] {
  const lines = table([
    ['CAUSE', 'DEAD', 'SEEN'],
    ...causes.map((group) => [group.cause, group.count, seenMark(group)]),
  ]);
  const rest = causes.reduce((left, group) => left - group.count, count);
  return rest > 0 ? [...lines, '', `Another ${rest} have rarer causes.`] : lines;
}

/** Adds `recloser backlog partitions`. */
export function addPartitionsCommand(backlog: Command): void {
  const command = backlog
    .command('partitions')
    .description('list the partitions that are furthest behind, the worst first')
    .argument('[backlog]', 'its name, if there are several')
    .option('--limit <count>', 'how many, up to 1000', '20')
    .option('--paused', 'only those that are paused');

  operate<{ limit: string; paused?: boolean }>(command, async (admin, [given], { limit, paused }) => {
    const name = await backlogName(admin, given);
    const query = { name, limit, paused: paused ? 1 : undefined };
    const view = await admin.get<PartitionsView>('api/backlogs/partitions', 'partitions', query);
    const none = `${name} has no partition that ${paused ? 'is paused' : 'is behind, or holds dead or scheduled entries'}.`;
    return { json: view, lines: view.partitions.length > 0 ? partitionTable(view) : [none] };
  });
}

/** The last two columns appear only if some partition is stalled. */
function partitionTable({ partitions }: PartitionsView): string[] {
  const time = (milliseconds?: number) => (milliseconds === undefined ? undefined : shortDuration(milliseconds));
  const hasStalled = partitions.some(({ stalled }) => stalled && stalled !== 'paused');
  const rows = partitions.map(({ partition, pending, dead, oldestAge, scheduled, paused, stalled, nextTryIn }) => [
    ...[partition, pending, dead, time(oldestAge), scheduled, paused ? 'yes' : undefined],
    ...(hasStalled ? [stalled && STALLED[stalled], time(nextTryIn)] : []),
  ]);
  const header = ['PARTITION', 'PENDING', 'DEAD', 'OLDEST', 'SCHEDULED', 'PAUSED'];
  return table([[...header, ...(hasStalled ? ['STALLED', 'NEXT TRY'] : [])], ...rows]);
}

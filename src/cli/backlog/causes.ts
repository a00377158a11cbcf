import type { Command } from 'commander';
import type { CausesView } from '../../admin/backlog-views.js';
import type { EntryFilter } from '../../index.js';
import { operate } from '../operator/command.js';
import { backlogName } from '../operator/names.js';
import { table } from '../operator/terminal.js';
import { adviceForDead, filterOf, seenMark, withFilterFlags } from './filter.js';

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

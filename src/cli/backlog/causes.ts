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

    const lines = table([
      ['CAUSE', 'DEAD', 'SEEN'],
      ...view.causes.map((group) => [group.cause, group.count, seenMark(group)]),
    ]);
    const rest = view.causes.reduce((left, { count }) => left - count, view.count);
    if (rest > 0) lines.push('', `Another ${rest} have rarer causes.`);
    return { json: view, lines, advice: adviceForDead(name, { ...filter, cause: commonest.cause }, commonest) };
  });
}

import type { Command } from 'commander';
import type { PartitionsView } from '../../admin/backlog-views.js';
import { operate } from '../operator/command.js';
import { backlogName } from '../operator/names.js';
import { span, table } from '../operator/terminal.js';

/** Adds `recloser backlog partitions`. */
export function addPartitionsCommand(backlog: Command): void {
  const command = backlog
    .command('partitions')
    .description('list the partitions that are furthest behind')
    .argument('[backlog]', 'its name, if there are several')
    .option('--limit <count>', 'how many, up to 1000', '20');

  operate<{ limit: string }>(command, async (admin, [given], { limit }) => {
    const name = await backlogName(admin, given);
    const view = await admin.get<PartitionsView>('api/backlogs/partitions', 'partitions', { name, limit });
    if (view.partitions.length === 0) return { json: view, lines: [`${name} has no partition that holds entries.`] };
    const rows = view.partitions.map(({ partition, pending, dead, oldestAge }) => {
      return [partition, pending, dead, oldestAge === undefined ? undefined : span(oldestAge)];
    });
    return { json: view, lines: table([['PARTITION', 'PENDING', 'DEAD', 'OLDEST'], ...rows]) };
  });
}

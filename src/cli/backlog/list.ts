import { type Command, Option } from 'commander';
import type { EntriesView } from '../../admin/backlog-views.js';
import { operate } from '../operator/command.js';
import { backlogName } from '../operator/names.js';
import { span, table } from '../operator/terminal.js';

/** Adds `recloser backlog list`. */
export function addListCommand(backlog: Command): void {
  const command = backlog
    .command('list')
    .description('list entries: the pending and then the dead, oldest first')
    .argument('[backlog]', 'its name, if the gateway has several')
    .addOption(new Option('--state <state>', 'only those in this state').choices(['pending', 'dead']))
    .option('--limit <count>', 'how many, up to 1000 (default: 100)')
    .option('--after <place>', 'go on from where the page before ended');

  operate<{ state?: string; limit?: string; after?: string }>(command, async (admin, [given], flags) => {
    const { state, limit, after } = flags;
    const name = await backlogName(admin, given);
    const page = await admin.get<EntriesView>('api/backlogs/entries', 'entries', { name, state, limit, after });
    if (page.entries.length === 0) return { json: page, lines: [`${name} has no ${state ?? 'stored'} entries.`] };

    const rows = page.entries.map((entry) => {
      return [entry.id, entry.state, span(entry.age), entry.attempts, entry.key, entry.lastError];
    });
    const lines = table([['ID', 'STATE', 'AGE', 'ATTEMPTS', 'KEY', 'LAST ERROR'], ...rows]);
    if (page.next) lines.push('', `There are more: add --after ${page.next}`);
    return { json: page, lines };
  });
}

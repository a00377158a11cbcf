import type { Command } from 'commander';
import type { KeysView, KeyView } from '../../admin/backlog-views.js';
import { operate } from '../operator/command.js';
import { table } from '../operator/terminal.js';

const MEANINGS: Record<KeyView['state'], string> = {
  encrypts: 'encrypts what is stored now',
  needed: 'is still needed',
  unused: 'can go, once no gateway has it first',
  missing: 'is missing from backlogStore.keys',
};

/** Adds `recloser backlog keys`. */
export function addKeysCommand(backlog: Command): void {
  const command = backlog.command('keys').description('count what each encryption key is needed for');
  operate(command, async (admin) => {
    const json = await admin.get<KeysView>('api/backlogs/keys', 'keys');
    const rows = json.keys.map(({ id, entries, results, state }) => [id, entries, results, MEANINGS[state]]);
    const { entries, results } = json.unencrypted;
    const lines = table([['KEY', 'ENTRIES', 'RESULTS', 'STATE'], ...rows, ['none', entries, results, 'not encrypted']]);
    return { json, lines };
  });
}

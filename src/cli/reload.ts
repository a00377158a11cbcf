import type { Command } from 'commander';
import type { Reload } from '../admin/views.js';
import { operate } from './operator/command.js';

/** Adds `recloser reload`. */
export function addReloadCommand(program: Command): void {
  const command = program.command('reload').description('have a gateway read its config and certificates again');
  operate(command, async (admin) => {
    const json = await admin.post<Reload>('api/reload', 'needsRestart', {});
    const pending = json.needsRestart.map((key) => `The change to ${key} needs a restart.`);
    const unused = json.unusedBacklogs.map((name) => `No route uses backlog ${name}, so its entries are not replayed.`);
    return { json, lines: ['Reloaded the config.', ...pending, ...unused] };
  });
}

import type { Command } from 'commander';
import type { MoveFlags } from '../move/move-backlogs.js';
import { printable } from '../operator/terminal.js';

/** Adds `recloser backlog move`. */
export function addMoveCommand(backlog: Command): void {
  backlog
    .command('move')
    .description('take all entries to another store, without a gateway; safe to repeat')
    .requiredOption('--from <url>', 'the store to empty: a sqlite: or postgres:// URL')
    .requiredOption('--to <url>', 'the store that takes the entries, which may be in use')
    .option('--from-schema <name>', "the source's schema in PostgreSQL (default: recloser)")
    .option('--to-schema <name>', "the target's schema in PostgreSQL (default: recloser)")
    .option('--backlog <name>', 'only this backlog (default: all)')
    .action(async (flags: MoveFlags, command: Command) => {
      // Loaded only now, so that the other commands start without the stores.
      const { moveBacklogs } = await import('../move/move-backlogs.js');
      await moveBacklogs(flags).catch((error: Error) => command.error(`error: ${printable(error.message)}`));
    });
}

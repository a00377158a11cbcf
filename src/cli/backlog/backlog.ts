import type { Command } from 'commander';
import type { MoveFlags } from '../move/move-backlogs.js';
import { printable } from '../operator/terminal.js';
import { addDropCommand, addRetryCommand } from './change-entries.js';
import { addEraseCommand } from './erase.js';
import { addKeysCommand } from './keys.js';
import { addCausesCommand, addListCommand, addPartitionsCommand } from './listings.js';
import { addPauseCommand, addResumeCommand } from './pause.js';
import { addShowCommand } from './show.js';

/** Adds `recloser backlog`, and the commands under it. */
export function addBacklogCommand(program: Command): void {
  const backlog = program
    .command('backlog')
    .description("list, show, retry, drop, erase or move a backlog's entries, or pause it");
  const readers = [addListCommand, addShowCommand, addCausesCommand, addPartitionsCommand, addKeysCommand];
  const changers = [addRetryCommand, addDropCommand, addEraseCommand, addPauseCommand, addResumeCommand];
  for (const add of [...readers, ...changers, addMoveCommand]) add(backlog);
}

/** Adds `recloser backlog move`. */
function addMoveCommand(backlog: Command): void {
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

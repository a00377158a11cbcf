import type { Command } from 'commander';
import { changeEntries } from './selection.js';

/** Adds `recloser backlog drop`. */
export function addDropCommand(backlog: Command): void {
  const command = backlog.command('drop').description('remove an entry, or all the dead ones, for good');
  changeEntries(command, 'drop', 'Dropped');
  command.option('-y, --yes', 'with --all-dead at a terminal, do not ask first');
}

import type { Command } from 'commander';
import { changeEntries } from './selection.js';

/** Adds `recloser backlog retry`. */
export function addRetryCommand(backlog: Command): void {
  const command = backlog.command('retry').description('give an entry, or all the dead ones, a fresh start');
  changeEntries(command, 'retry', 'Requeued');
}

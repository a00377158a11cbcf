import type { Command } from 'commander';
import { addCausesCommand } from './causes.js';
import { addDropCommand } from './drop.js';
import { addListCommand } from './list.js';
import { addMoveCommand } from './move.js';
import { addPartitionsCommand } from './partitions.js';
import { addRetryCommand } from './retry.js';
import { addShowCommand } from './show.js';

/** Adds `recloser backlog`, and the commands under it. */
export function addBacklogCommand(program: Command): void {
  const backlog = program.command('backlog').description("list, show, retry, drop or move a backlog's entries");
  const readers = [addListCommand, addShowCommand, addCausesCommand, addPartitionsCommand];
  for (const add of [...readers, addRetryCommand, addDropCommand, addMoveCommand]) add(backlog);
}

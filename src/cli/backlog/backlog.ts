import type { Command } from 'commander';
import { addDropCommand } from './drop.js';
import { addListCommand } from './list.js';
import { addMoveCommand } from './move.js';
import { addRetryCommand } from './retry.js';
import { addShowCommand } from './show.js';

/** Adds `recloser backlog`, and the commands under it. */
export function addBacklogCommand(program: Command): void {
  const backlog = program.command('backlog').description("list, show, retry, drop or move a gateway's stored requests");
  for (const add of [addListCommand, addShowCommand, addRetryCommand, addDropCommand, addMoveCommand]) add(backlog);
}

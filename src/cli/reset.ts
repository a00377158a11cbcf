import type { Command } from 'commander';
import { changeCircuit } from './operator/circuit-change.js';
import { operate } from './operator/command.js';

/** Adds `recloser reset`. */
export function addResetCommand(program: Command): void {
  const command = program
    .command('reset')
    .description('close a circuit at once, and clear its counts')
    .argument('[circuit]', 'its name, if there are several; in a group, GROUP:KEY');
  operate(command, (admin, [name]) => changeCircuit(admin, 'reset', name));
}

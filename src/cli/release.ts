import type { Command } from 'commander';
import { changeCircuit } from './operator/circuit-change.js';
import { operate } from './operator/command.js';

/** Adds `recloser release`. */
export function addReleaseCommand(program: Command): void {
  const command = program
    .command('release')
    .description('end a hold; the circuit takes the state that its calls have earned')
    .argument('[circuit]', 'its name, if there are several; in a group, GROUP:KEY');
  operate(command, (admin, [name]) => changeCircuit(admin, 'release', name));
}

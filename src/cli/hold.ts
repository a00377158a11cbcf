import type { Command } from 'commander';
import { parseDuration } from './flags.js';
import { changeCircuit } from './operator/circuit-change.js';
import { operate } from './operator/command.js';
import { Failure } from './operator/failure.js';

/** Adds `recloser hold`. */
export function addHoldCommand(program: Command): void {
  const command = program
    .command('hold')
    .description('keep a circuit open or closed, whatever its calls say')
    .usage('[circuit] <open|closed> [options]')
    .argument('[circuit]', 'its name, if there are several; in a group, GROUP:KEY')
    .argument('[state]', 'open refuses every call; closed lets every call through')
    .option('--for <duration>', 'end the hold by itself after, say, 30m (default: until released)', parseDuration)
    .option('--reason <text>', 'shown to whoever looks next (default: that of the hold that it extends)');

  operate<{ for?: number; reason?: string }>(command, (admin, words, flags) => {
    // Either order is understood.
    const state = words.findLast((word) => word === 'open' || word === 'closed');
    if (!state) throw new Failure('say which way: open refuses every call, and closed lets every call through');
    const [name] = words.toSpliced(words.lastIndexOf(state), 1);
    return changeCircuit(admin, 'hold', name, { state, for: flags.for, reason: flags.reason });
  });
}

// The commands that change a circuit: `hold`, `release` and `reset`.

import type { Command } from 'commander';
import type { CircuitChange, CircuitView, HoldRequest } from '../admin/views.js';
import { shortDuration } from '../admin/wording.js';
import { parseDuration } from './flags.js';
import { type AdminClient, EXIT, Failure, oneCircuit } from './operator/client.js';
import { operate, type Report } from './operator/command.js';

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

/** Adds `recloser release`. */
export function addReleaseCommand(program: Command): void {
  const command = program
    .command('release')
    .description('end a hold; the circuit takes the state that its calls have earned')
    .argument('[circuit]', 'its name, if there are several; in a group, GROUP:KEY');
  operate(command, (admin, [name]) => changeCircuit(admin, 'release', name));
}

/** Adds `recloser reset`. */
export function addResetCommand(program: Command): void {
  const command = program
    .command('reset')
    .description('close a circuit at once, and clear its counts')
    .argument('[circuit]', 'its name, if there are several; in a group, GROUP:KEY');
  operate(command, (admin, [name]) => changeCircuit(admin, 'reset', name));
}

/** Holds, releases or resets a circuit, and reports the state that it is left in. */
async function changeCircuit(
  admin: AdminClient,
  action: 'hold' | 'release' | 'reset',
  given: string | undefined,
  hold?: HoldRequest,
): Promise<Report> {
  const {
    circuits: [before],
    groups: [group],
  } = await oneCircuit(admin, given);
  if (!before) throw new Failure(`that is a group; name one of its circuits, as ${group?.name}:KEY`);
  const { name, hold: earlierHold } = before;
  const circuit = await admin.post<CircuitChange>(`api/circuits/${action}`, 'flushed', { name, ...hold });
  const lines = [`${name} is ${stateInWords(circuit)}: ${circuit.reason}`];
  if (action !== 'reset' && earlierHold) lines.push(`It was ${stateInWords(before)}: ${before.reason}`);
  if (action === 'release' && !earlierHold) lines.push('It had no hold to release.');
  if (action === 'reset' && circuit.hold) lines.push('A reset leaves a hold in force; `recloser release` ends it.');
  if (circuit.flushed) return { json: circuit, lines };

  const why = circuit.fleet?.problem ?? 'no answer in time';
  const problem = `done in this process, but its store has not confirmed it (${why}); repeat it on the others, and after a restart`;
  return { json: circuit, lines, failure: new Failure(problem, EXIT.unconfirmed) };
}

export function stateInWords({ state, hold }: CircuitView): string {
  if (!hold) return state;
  return `held ${state} ${hold.timeLeft === undefined ? 'until released' : `for ${shortDuration(hold.timeLeft)} more`}`;
}

import type { CircuitChange, CircuitView, HoldRequest } from '../../admin/views.js';
import type { AdminClient } from './client.js';
import type { Report } from './command.js';
import { EXIT, Failure } from './failure.js';
import { oneCircuit } from './names.js';
import { span } from './terminal.js';

/** Holds, releases or resets a circuit, and reports the state that it is left in. */
export async function changeCircuit(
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
  return `held ${state} ${hold.timeLeft === undefined ? 'until released' : `for ${span(hold.timeLeft)} more`}`;
}

import { CircuitContract } from '../../circuit/contract.js';
import type { Circuit } from '../../index.js';
import { concernFields } from '../concerns/concern.js';
import { circuitConcerns } from '../concerns/of-circuit.js';
import type { Headline } from '../views.js';
import { failureInWords } from '../wording.js';
import { timeAgo } from './circuit-time.js';
import { heldBack, pressureOn } from './held-back.js';
import { holdTag, isInOutage } from './seen.js';

const DISPOSED = 'The program has disposed of the circuit, so it takes no more calls.';

export function headlineOf(circuit: Circuit, snapshot = circuit.snapshot()): Headline {
  const { name, state, hold, outage, lastFailure } = snapshot;
  // Each probe gives the state a new reason and age, which would hide the outage's cause and length.
  const { reason, age } = (!hold && outage) || snapshot;
  const isDown = isInOutage(snapshot) || undefined;
  const pressure = pressureOn(circuit);
  const { isDisposed } = new CircuitContract(circuit).standing;
  return {
    name,
    state,
    why: !hold && reason === 'created' ? 'no change seen' : reason,
    lasted: Math.round(age),
    since: timeAgo(circuit, age),
    cause: isDown && lastFailure && failureInWords(lastFailure),
    holdTag: holdTag(circuit, snapshot),
    isInOutage: isDown,
    ...concernFields(circuitConcerns(circuit, snapshot)),
    heldBack: isDisposed ? [DISPOSED] : unlessEmpty(heldBack(snapshot, pressure)),
  };
}

export function needsLook(circuit: Circuit): boolean {
  return circuit.state !== 'closed' || circuitConcerns(circuit, circuit.snapshot()).length > 0;
}

function unlessEmpty(list: string[]): string[] | undefined {
  return list.length > 0 ? list : undefined;
}

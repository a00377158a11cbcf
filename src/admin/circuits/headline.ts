// The one judgement of how a circuit is doing, for the page and the commands.
import { CircuitContract } from '../../circuit/contract.js';
import type { Circuit, CircuitSnapshot } from '../../index.js';
import type { Headline } from '../views.js';
import { count, failureInWords, figure } from '../wording.js';
import { timeAgo } from './circuit-time.js';
import { heldBack, type Pressure, pressureOn } from './held-back.js';
import { countHosts } from './hosts.js';
import { holdTag, isInOutage } from './seen.js';

/** A closed circuit is called failing after so many failures in a row, if the last is at most so many milliseconds old. */
const FAILING = { streak: 3, within: 60_000 };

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
    concerns: isDisposed ? ['disposed'] : unlessEmpty(concernsOf(snapshot, pressure)),
    heldBack: isDisposed ? [DISPOSED] : unlessEmpty(heldBack(snapshot, pressure)),
  };
}

export function needsLook(circuit: Circuit): boolean {
  return circuit.state !== 'closed' || concernsOf(circuit.snapshot(), pressureOn(circuit)).length > 0;
}

function concernsOf(snapshot: CircuitSnapshot, pressure: Pressure | undefined): string[] {
  const { state, hold, counts, lastFailureAge = Infinity, pacer, fleet, refusedOperations } = snapshot;
  const { ejected } = countHosts(snapshot.hosts ?? []);
  const isClosed = state === 'closed';
  const isFailing = !isInOutage(snapshot) && counts.streak >= FAILING.streak && lastFailureAge < FAILING.within;
  return [
    hold ? `held ${state}` : !isClosed && state,
    isClosed && isInOutage(snapshot) && 'failing beneath the hold',
    isClosed && isFailing && `${figure(counts.streak)} failures in a row`,
    pacer?.ramping && 'ramping',
    pacer?.pausedFor ? 'paused' : isClosed && !pacer?.ramping && pressure?.isRefusing && 'at its limit',
    ejected > 0 && `${count(ejected, 'host')} ejected`,
    refusedOperations && `${count(refusedOperations.length, 'operation')} refused`,
    fleet?.store === 'lost' && 'state store lost',
  ].filter((concern) => typeof concern === 'string');
}

export function unlessEmpty(list: string[]): string[] | undefined {
  return list.length > 0 ? list : undefined;
}

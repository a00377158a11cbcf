// Keeps an action to what the operator saw, so that nobody ends or replaces a hold that a colleague has just set.
import { createHash } from 'node:crypto';
import type { Circuit, CircuitSnapshot } from '../../index.js';
import { AdminProblem } from '../http/problem.js';
import { momentAhead } from './circuit-time.js';

/** Two processes, or two readings, put the end of one hold up to so many milliseconds apart. */
const SAME_END_WITHIN = 2_000;

export interface Seen {
  /** The `holdTag` that was shown, which is empty if there was no hold. `null` asks for no check. */
  readonly hold: string | null;
  /** Whether the circuit was shown with no outage. */
  readonly isHealthy: boolean;
}

/** A digest of the hold's state and reason, and then its end, or 0 if it has none. */
export function holdTag(circuit: Circuit, { hold, state, reason }: CircuitSnapshot): string | undefined {
  if (!hold) return undefined;
  const digest = createHash('sha256').update(`${state} ${reason}`).digest('hex').slice(0, 12);
  return `${digest}.${hold.timeLeft === undefined ? 0 : momentAhead(circuit, hold.timeLeft)}`;
}

/** Whether it is open or half-open, beneath any hold. */
export function isInOutage({ hold, state }: CircuitSnapshot): boolean {
  return (hold?.overrides ?? state) !== 'closed';
}

export function refuseIfChanged(circuit: Circuit, seen: Seen): void {
  const snapshot = circuit.snapshot();
  const { name, state, reason, hold, outage } = snapshot;
  const changed = (how: string) => new AdminProblem('CIRCUIT_CHANGED', `${name} ${how}, so nothing was done.`);
  if (seen.hold !== null && !isSameHold(seen.hold, holdTag(circuit, snapshot) ?? '')) {
    throw changed(hold ? `has been held ${state} anew since you looked (${reason})` : 'is no longer held');
  }
  if (seen.isHealthy && isInOutage(snapshot))
    throw changed(`has opened since you looked (${outage?.reason ?? reason})`);
}

function isSameHold(one: string, other: string): boolean {
  const [digest, end = 0] = one.split('.');
  const [otherDigest, otherEnd = 0] = other.split('.');
  return digest === otherDigest && Math.abs(Number(end) - Number(otherEnd)) <= SAME_END_WITHIN;
}

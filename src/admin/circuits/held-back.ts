// Says why a circuit is holding calls back right now. The page and `recloser status` both show these sentences.

import { hasLine, type ReachedLimit, reachedLimit } from '../../circuit/contract.js';
import type { Circuit, CircuitSnapshot } from '../../index.js';
import { count, countdown, figure } from '../wording.js';

const OPERATIONS_NAMED = 3;

/** It is empty while every call goes straight through. */
export function heldBack(snapshot: CircuitSnapshot, pressure: Pressure | undefined): string[] {
  const reasons =
    snapshot.state === 'closed'
      ? [byPause(snapshot), pressure && byLimit(snapshot, pressure), byOperation(snapshot)]
      : [byState(snapshot)];
  return reasons.filter((reason) => reason !== undefined);
}

function byState({ state, hold, retryAfter, fleet }: CircuitSnapshot): string {
  if (hold) {
    const length = hold.timeLeft === undefined ? 'until it is released' : `for ${countdown(hold.timeLeft)} more`;
    return `The hold lets no call through ${length}.`;
  }
  const alone = fleet?.isApart ? ' Only this process cannot reach the service.' : '';
  if (state === 'open') return `No call gets through until the next probe, in ${countdown(retryAfter)}.${alone}`;
  return `Only probes get through, until they show that the service is back.${alone}`;
}

function byPause({ pacer }: CircuitSnapshot): string | undefined {
  if (!pacer?.pausedFor) return undefined;
  return `The service has asked for a pause with Retry-After, which ends in ${countdown(pacer.pausedFor)}.`;
}

function byLimit({ pacer }: CircuitSnapshot, { limit, isRefusing }: Pressure): string | undefined {
  // A backlog stores what its circuit refuses.
  const effect = isRefusing ? 'Some calls are refused or queued' : 'Calls wait their turn';
  if (limit && 'concurrency' in limit)
    return `${effect}: limit.concurrency allows ${figure(limit.concurrency)} at once.`;
  if (limit) {
    const amount = `${limit.unit === 'cost' ? 'a cost of ' : ''}${figure(limit.limit)}`;
    return `${effect}: limit.rate allows ${amount} in ${figure(limit.per / 1_000)} s${limit.shared ? ' for the fleet' : ''}.`;
  }
  if (pacer?.rate) return `${effect}: the service has been found to allow about ${figure(pacer.rate)} a second.`;
  if (!pacer || pacer.pausedFor) return undefined;
  const atOnce = `${figure(pacer.limit)} at once`;
  if (pacer.ramping) return `${effect}: the circuit is ramping up after an outage, and allows ${atOnce}.`;
  return `${effect}: the pacer allows ${atOnce}, going by how the service answers.`;
}

function byOperation({ refusedOperations = [], hold }: CircuitSnapshot): string | undefined {
  if (hold || refusedOperations.length === 0) return undefined;
  const names = refusedOperations.slice(0, OPERATIONS_NAMED).map(({ operation }) => operation);
  const others = refusedOperations.length - names.length;
  const list = new Intl.ListFormat('en-GB').format(others > 0 ? [...names, count(others, 'other operation')] : names);
  return `Calls to ${list} are refused, since they keep failing while others succeed.`;
}

// A limit holds nothing back until calls press on it. A full limit may have room again a millisecond later, so one
// look each second would miss it. So the moment of a refusal is remembered too.

/** A refusal counts for so many milliseconds. That spans two refreshes of the page. */
const REFUSAL_COUNTS_FOR = 3_000;
/** In a flood of refusals, only one in so many milliseconds is looked into. */
const NOTE_EVERY = 500;

export interface Pressure {
  /** Whether calls are being refused, and not merely made to wait. */
  readonly isRefusing: boolean;
  /** Missing if it is the pacer that leaves no room. */
  readonly limit: ReachedLimit | undefined;
}

const latest = new WeakMap<Circuit, Pressure & { readonly at: number }>();

/** Call it when a circuit refuses a call with `CIRCUIT_BUSY`. */
export function noteBusy(circuit: Circuit): void {
  const at = performance.now();
  if (at - (latest.get(circuit)?.at ?? -Infinity) < NOTE_EVERY) return;
  latest.set(circuit, { at, isRefusing: true, limit: reachedLimit(circuit) });
}

export function pressureOn(circuit: Circuit): Pressure | undefined {
  const refusal = latest.get(circuit);
  if (refusal && performance.now() - refusal.at < REFUSAL_COUNTS_FOR) return refusal;
  return hasLine(circuit) ? { isRefusing: false, limit: reachedLimit(circuit) } : undefined;
}

// A limit holds nothing back until calls press on it. A full limit may have room again a millisecond later, so one
// look each second would miss it. So the moment of a refusal is remembered too.
import { hasLine, type ReachedLimit, reachedLimit } from '../circuit/contract.js';
import type { Circuit } from '../index.js';

/** A refusal counts for so many milliseconds. That spans two refreshes of the page. */
const LATELY = 3_000;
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
  if (refusal && performance.now() - refusal.at < LATELY) return refusal;
  return hasLine(circuit) ? { isRefusing: false, limit: reachedLimit(circuit) } : undefined;
}

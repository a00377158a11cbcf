import { RESOLUTION, type Usual } from './memory.js';
import type { PacedCall } from './paced-call.js';

/** What a set of calls says of the service. */
export interface Reading {
  /** How many calls it rests on. One of a quick operation counts for less than one, since it says little of the others. */
  readonly samples: number;
  /** The mean of the calls in flight as each started. */
  readonly level: number;
  /** The mean latency that these calls would usually have, going by their operations. */
  readonly usualLatency: number;
  /** Their total time over their usual total time. So 1 is as usual, and 2 is twice as slow. */
  readonly slowdown: number;
  /** The variance of one call's slowdown, over the square of `slowdown`. */
  readonly variance: number;
}

/** With nothing remembered it is 1 ms, so that a slowdown is simply a latency. */
export function usualLatencyOf({ work }: PacedCall, { operations, latency = 1 }: Usual): number {
  return operations.size === 0 ? latency : (operations.get(work.operation) ?? latency);
}

/**
 * Reads at least one call. A call that is still in flight counts with its age. Latencies are summed, not averaged as
 * ratios or logarithms: by Little's law, only their sum grows in step with the queue, whichever of the calls wait in it.
 */
export function read(calls: readonly PacedCall[], usual: Usual, now: number): Reading {
  const pairs = calls.map((call) => ({
    took: (call.latency ?? now - call.workedSince) + RESOLUTION,
    usually: usualLatencyOf(call, usual),
  }));
  const count = calls.length;
  const latency = sum(pairs, ({ took }) => took) / count;
  const usualLatency = sum(pairs, ({ usually }) => usually) / count;
  const slowdown = latency / usualLatency;
  const deviations = sum(pairs, ({ took, usually }) => (took - slowdown * usually) ** 2);
  return {
    samples: count * Math.min(usualLatency / (usual.latency ?? 1), 1),
    level: sum(calls, ({ level }) => level) / count,
    usualLatency,
    slowdown,
    variance: deviations / Math.max(count - 1, 1) / latency ** 2,
  };
}

function sum<T>(items: readonly T[], part: (item: T) => number): number {
  return items.reduce((total, item) => total + part(item), 0);
}

/** A round may end without its slowest calls, once this share of them is back. */
const QUORUM = 0.8;

/** The calls by which a limit is judged. They are chosen as they start, since choosing them as they end favours quick ones. */
export class Round {
  readonly startedAt: number;
  readonly planned: number;
  #size: number;
  readonly #calls = new Set<PacedCall>();
  readonly #inFlight = new Set<PacedCall>();

  constructor(size: number, now: number) {
    this.planned = this.#size = size;
    this.startedAt = now;
  }

  get isFull(): boolean {
    return this.#calls.size >= this.#size;
  }

  /** It keeps the calls that it has already. */
  shrinkTo(size: number): void {
    this.#size = Math.min(this.#size, Math.max(size, this.#calls.size));
  }

  add(call: PacedCall): void {
    this.#calls.add(call);
    this.#inFlight.add(call);
  }

  /** A call that ended without a `latency` leaves its place in the round to another. */
  ended(call: PacedCall): void {
    if (this.#inFlight.delete(call) && call.latency === undefined) this.#calls.delete(call);
  }

  /** It gives nothing until the round is over. A call is not waited for once it is `slowAt` times slower than usual. */
  read(usual: Usual, slowAt: number, now: number): Reading | undefined {
    if (!this.isFull || this.#inFlight.size > (1 - QUORUM) * this.#size) return undefined;
    for (const call of this.#inFlight)
      if (now - call.workedSince < slowAt * usualLatencyOf(call, usual)) return undefined;
    return read([...this.#calls], usual, now);
  }
}

import type { Usual } from './memory.js';
import type { PacedCall } from './paced-call.js';
import { type Reading, read, usualLatencyOf } from './reading.js';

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

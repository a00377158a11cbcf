import type { Usual } from './memory.js';
import type { PacedCall } from './paced-call.js';
import { type Reading, read } from './reading.js';

/** The probes of a half-open circuit that are still in flight or were served. They are the first news of the service. */
export class Probes {
  readonly #calls = new Set<PacedCall>();

  started(call: PacedCall): void {
    this.#calls.add(call);
  }

  ended(call: PacedCall): void {
    if (call.latency === undefined) this.#calls.delete(call);
  }

  /** Whether a probe that started before this `order` is still in flight, or with `countsServed`, was served. */
  hasEarlier(order: number, countsServed: boolean): boolean {
    return [...this.#calls].some((call) => call.order < order && (countsServed || call.latency === undefined));
  }

  read(usual: Usual, now: number): Reading | undefined {
    const served = [...this.#calls].filter(({ latency }) => latency !== undefined);
    return served.length > 0 ? read(served, usual, now) : undefined;
  }
}

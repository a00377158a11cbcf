import type { PacedCall } from './paced-call.js';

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

  get served(): PacedCall[] {
    return [...this.#calls].filter(({ latency }) => latency !== undefined);
  }
}

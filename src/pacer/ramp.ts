// The two stages of a recovery: the probes of a half-open circuit, and then the ramp.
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

/** The ramp can end once no call has been held back for this long. */
const FREE_FOR = 5_000;
/** By then the service must also have served as many calls as its peak, and at least this many. */
const FEWEST_SERVED = 5;
/** After so long with no calls, the service has had its time to warm up. */
export const LONGEST_SILENCE = 60_000;

/** The first stretch of `closed` after an outage, in which the pacer holds live calls back too. */
export class Ramp {
  /** Whether the service has served a call after answering another with 503. Row: "a quota that says 503". */
  mixes503s = false;
  #hasSaid503 = false;
  #callsLeft: number;
  /** Since when no call has been held back. It is `Infinity` while one is. */
  #freeSince: number;
  #lastCallAt: number;

  constructor(peak: number, now: number) {
    this.#callsLeft = Math.max(peak, FEWEST_SERVED);
    this.#freeSince = now;
    this.#lastCallAt = now;
  }

  /** A call has asked for a place. */
  asked(isHeldBack: boolean, now: number): void {
    this.#freeSince = isHeldBack ? Infinity : Math.min(this.#freeSince, now);
    this.#lastCallAt = now;
  }

  served(): void {
    this.#callsLeft--;
    this.mixes503s = this.#hasSaid503;
  }

  said503(): void {
    this.#hasSaid503 = true;
  }

  isOver(now: number): boolean {
    return (this.#callsLeft <= 0 && now - this.#freeSince >= FREE_FOR) || now - this.#lastCallAt >= LONGEST_SILENCE;
  }
}

/** A follower may save up its part for so many latencies. Row: "fleet of 30", for the live calls served. */
const SAVED_LATENCIES = 4;

/**
 * Keeps a follower to its `part` of the calls at once, on average. It is a token bucket: in each latency it gains the part,
 * and pays for its calls in flight. With a quarter of a call, a follower makes one call and then rests for three times as long.
 * One that has used less than its part may spend the rest on a burst. One that is short of places has saved nothing.
 */
export class Allowance {
  #balance: number;
  #inFlight = 0;
  #settledAt: number;

  constructor(balance: number, now: number) {
    this.#balance = balance;
    this.#settledAt = now;
  }

  /** Accounts for the time until `now`, from when the process has `inFlight` calls. */
  settle(part: number, latency: number, inFlight: number, now: number): void {
    this.#balance = this.#balanceAt(part, latency, now);
    this.#inFlight = inFlight;
    this.#settledAt = now;
  }

  /** The calls that may be in flight in a burst. */
  places(part: number, latency: number, now: number): number {
    const saved = Math.min(this.#balanceAt(part, latency, now), SAVED_LATENCIES * part);
    return Math.max(Math.ceil(part), Math.floor(part + saved));
  }

  /** A process that is in debt starts no call before this, unless a whole place of its part is free. */
  restsUntil(part: number, latency: number, now: number): number {
    const spare = part - this.#inFlight;
    if (this.#balance >= 0 || spare >= 1) return now;
    return Math.ceil(this.#settledAt - (this.#balance * latency) / Math.max(spare, 0));
  }

  #balanceAt(part: number, latency: number, now: number): number {
    const gained = ((part - this.#inFlight) * (now - this.#settledAt)) / latency;
    return Math.min(this.#balance + gained, Math.max(SAVED_LATENCIES * part, 1));
  }
}

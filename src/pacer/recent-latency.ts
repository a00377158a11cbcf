/** The mean rests on about as many calls as are in flight, and on at least this many. */
const FEWEST_CALLS = 4;

/**
 * How long calls take just now, with their queue. By Little's law that is the time that all calls spend in flight, for each
 * call that ends. So it rises as soon as calls end more rarely, before the slow ones are back.
 */
export class RecentLatency {
  mean = 0;
  #inFlight = 0;
  #movedAt = 0;
  #timeInFlight = 0;

  /** Must be told of each call that starts or ends. */
  moved(inFlight: number, now: number): void {
    this.#timeInFlight += this.#inFlight * (now - this.#movedAt);
    if (inFlight < this.#inFlight) {
      this.mean += (this.#timeInFlight - this.mean) / Math.max(this.#inFlight, FEWEST_CALLS);
      this.#timeInFlight = 0;
    }
    this.#inFlight = inFlight;
    this.#movedAt = now;
  }
}

/** The calls taken between rejections: what is assumed at first, the most that count, and the fewest that a quota allows. */
const GAP = { assumed: 12, longest: 30, shortest: 5 };
/** How far one gap moves their mean. */
const GAIN = 0.25;
/** A quota's estimate stays level. With rejections that come whatever the load, it keeps falling, to this share and on. */
const FUTILE_BELOW = 0.7;

/**
 * Finds out whether slowing down stops the rejections.
 *
 * Under a quota it does: the rate falls to what the service took, and many calls pass before it has grown too high again.
 * A service that rejects a third of all calls, whatever the load, rejects the next one after about three.
 */
export class Futility {
  #meanGap = GAP.assumed;
  #estimate = 0;
  #bestEstimate = 0;
  #hasServed = false;
  #calls = 0;
  #rejections = 0;
  #lastStarted = 0;
  /** Calls up to this `order` started before the rate last fell, and so do not test it. */
  #slowedAfter: number | undefined;

  get isFutile(): boolean {
    return this.#meanGap < GAP.shortest || this.#estimate < FUTILE_BELOW * this.#bestEstimate;
  }

  get rejectedShare(): number {
    return this.#rejections / Math.max(this.#calls, 1);
  }

  started(order: number): void {
    this.#calls++;
    this.#lastStarted = order;
  }

  served(): void {
    this.#hasServed = true;
  }

  /** The rate's estimate has stood for a whole span. */
  estimated(estimate: number): void {
    this.#estimate = estimate;
    this.#bestEstimate = Math.max(this.#bestEstimate, estimate);
  }

  rejected(order: number): void {
    const gap = order - 1 - (this.#slowedAfter ?? order - 1);
    if (gap < 0) return;
    this.#rejections++;
    // Without a gap it is the same run of rejections, which lasts until a quota's window ends.
    if (gap > 0 && this.#hasServed) {
      this.#meanGap += GAIN * (Math.min(gap, GAP.longest) - this.#meanGap);
      this.#hasServed = false;
    }
    this.#slowedAfter = Math.max(this.#lastStarted, order);
  }
}

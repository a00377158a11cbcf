// An attempt is judged when its answer begins, and probes and the pacer go by that. But the trip rules must not hear of
// the success while its body is open. A service that breaks off every body would give them success, failure, success,
// failure, and never a streak. So the success is held back until the body ends, and a break is counted in its place.
//
// Nor may the rules hear only of failures while healthy streams are open, as when 10 of 500 long streams break before
// any has ended. So a failure first releases successes that are held back. A failure at the start of an answer releases
// them all, and a break releases a few of the bodies that have outlasted it. If one of those breaks later, that counts
// as a further call.
import type { Place } from './gate.js';

/** It is more than one, so that a few breaks among healthy streams stay well under half of the counted calls. */
const RELEASED_BY_A_BREAK = 3;

/** Past this many, the oldest success is released. */
const MOST_HELD = 10_000;

/** The successes that a closed breaker has yet to count. Each method gives the number that it is to count now. */
export class HeldSuccesses {
  /** They are numbered by their order, so that a body which nobody ends keeps nothing of its call alive. */
  readonly #oldestFirst = new Set<number>();

  hold({ order }: Place): number {
    return this.#oldestFirst.add(order).size > MOST_HELD ? this.#release(1) : 0;
  }

  callFailed(): number {
    return this.#release(Infinity);
  }

  bodyCompleted({ order }: Place): number {
    return this.#oldestFirst.delete(order) ? 1 : 0;
  }

  bodyBroke({ order }: Place): number {
    const released = this.#oldestFirst.has(order) ? this.#release(RELEASED_BY_A_BREAK, order) : 0;
    this.#oldestFirst.delete(order);
    return released;
  }

  /** Releases the `most` oldest, but none from `end` on. */
  #release(most: number, end?: number): number {
    let released = 0;
    for (const order of this.#oldestFirst) {
      if (order === end || released === most) break;
      this.#oldestFirst.delete(order);
      released++;
    }
    return released;
  }
}

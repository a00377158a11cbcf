import { Usage } from '../support/usage.js';
import type { RateOwner } from './rate-link.js';
import type { Claim } from './rate-parts.js';

/** What a process wants of a shared rate beyond its use, going by the calls that it has refused or held back. */
export class RateDemand {
  readonly #owner: RateOwner;
  /** The call that is first in the queue. `isShort` is false if it waits only for another rule. */
  #waiting = { cost: 0, isShort: false, until: -Infinity };
  /** The latest live call that this rule has refused, and all that it has refused in the last period. */
  #live = { cost: 0, until: -Infinity };
  readonly #missed: Usage;

  constructor(owner: RateOwner) {
    this.#owner = owner;
    this.#missed = new Usage(owner.rule.per);
  }

  /** The process counts as short `until` then. Returns whether it was not short before. */
  refused(cost: number, isShort: boolean, isLive: boolean, until: number, now: number): boolean {
    if (isLive && !isShort) return false;
    const isNews = now >= this.#waiting.until && now >= this.#live.until;
    if (!isLive) {
      this.#waiting = { cost, isShort, until };
    } else {
      this.#live = { cost, until };
      if (this.#missed.used(now) < this.#owner.rule.limit) this.#missed.add(cost, now);
    }
    return isNews;
  }

  /** If another call is waiting, it is about to be refused in its turn. */
  started(): void {
    this.#waiting.until = -Infinity;
  }

  claim(now: number): Pick<Claim, 'asks' | 'lacks' | 'isShort'> {
    const { limit } = this.#owner.rule;
    const missed = Math.min(this.#missed.used(now), limit);
    const { cost, isShort, until } = this.#waiting;
    // A call that waits for another rule keeps its place in this one. Otherwise it might never have room in both at once.
    if (now < until) return { asks: cost, lacks: isShort ? limit : Math.max(missed, cost), isShort: true };
    return { asks: missed > 0 ? this.#live.cost : 0, lacks: missed, isShort: now < this.#live.until };
  }
}

import type { RateOwner } from './rate-link.js';
import type { Claim } from './rate-parts.js';

/** What a process wants of a shared rate, going by its use and by the calls that it has refused or held back. */
export class RateDemand {
  readonly #owner: RateOwner;
  /** The call that is first in the queue. `isShort` is false if it waits only for another rule. */
  #waiting = { cost: 0, isShort: false, until: -Infinity };
  /** The latest live call for which this rule had no room. */
  #live = { cost: 0, until: -Infinity };

  constructor(owner: RateOwner) {
    this.#owner = owner;
  }

  /** The process counts as short `until` then. Returns whether this kind of call was not short before. */
  refused(cost: number, isShort: boolean, isLive: boolean, until: number, now: number): boolean {
    if (isLive && !isShort) return false;
    const isNews = now >= (isLive ? this.#live : this.#waiting).until;
    if (isLive) this.#live = { cost, until };
    else this.#waiting = { cost, isShort, until };
    return isNews;
  }

  /** If another call is waiting, it is about to be refused in its turn. */
  started(isLive: boolean): void {
    if (!isLive) this.#waiting.until = -Infinity;
  }

  claim(now: number): Pick<Claim, 'live' | 'waiting' | 'isShort' | 'expectsLive'> {
    const { rule, use } = this.#owner;
    const isLiveShort = now < this.#live.until;
    const missed = Math.min(Math.max(use.missed.used(now), isLiveShort ? this.#live.cost : 0), rule.limit);
    const asks = now < this.#waiting.until ? this.#waiting.cost : 0;
    return {
      live: { used: use.live(now), asks: missed > 0 ? this.#live.cost : 0, lacks: missed },
      // A call that waits for another rule keeps its place in this one. Otherwise it might never have room in both at once.
      waiting: { used: use.waiting.used(now), asks, lacks: asks > 0 && this.#waiting.isShort ? rule.limit : asks },
      isShort: isLiveShort || asks > 0,
      expectsLive: use.expectsLive(now),
    };
  }
}

import type { Host } from './host.js';

/** One probe is earned by so many calls, and one by so many milliseconds. */
const EARNED_BY = { calls: 100, time: 1_000 };

/** A probe that passes earns more than it cost, so that hosts which return together are found ever faster. */
const EARNED_BY_PASSING = 2;
const MOST_SAVED = 3;

/**
 * Decides which calls probe a tier's ejected hosts. Each host has its own cooldown, but that is not enough: 300 ejected
 * hosts would take 300 calls a second. So all of them also share a budget.
 */
export class HostProbes {
  #saved = MOST_SAVED;
  #earnedAt = -Infinity;
  #turn = 0;

  /** The host that this call should probe, if any. It looks at one host only. `isUrgent` overrides cooldown and budget. */
  take(ejected: readonly Host[], used: readonly Host[], isUrgent: boolean, now: number): Host | undefined {
    if (ejected.length === 0) return undefined;
    this.#saved = Math.min(MOST_SAVED, this.#saved + 1 / EARNED_BY.calls + (now - this.#earnedAt) / EARNED_BY.time);
    this.#earnedAt = now;
    if (this.#saved < 1 && !isUrgent) return undefined;

    const host = ejected[this.#turn++ % ejected.length] as Host;
    if (host.load.inFlight > 0 || used.includes(host) || !(isUrgent || host.isDueForProbe(now))) return undefined;
    this.#saved = Math.max(0, this.#saved - 1);
    return host;
  }

  passed(): void {
    this.#saved += EARNED_BY_PASSING;
  }
}

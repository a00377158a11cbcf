// What one process has used of a rate, and the rule that puts live calls before waiting work.
//
// A call that has started counts for a whole period, so a live call cannot take its room from a batch when it comes.
// The batch must have left that room. An example, with 100 calls a minute:
//
// 1. In the last minute there were 20 live calls, of which 5 were refused. About as many will come in the next.
// 2. Their number varies, so a reserve of 8 is added. That keeps 28 for live calls.
// 3. Waiting work starts a call only while it has used less than the other 72.
import { Usage } from './usage.js';

/** The share of a rate that waiting work leaves free beyond what live calls need. With more, under 90% would be used. */
export const RESERVE = 0.08;

/** Live calls have this share of a rate kept for them at most, so that waiting work does not starve. */
export const MOST_KEPT = 0.9;

/** The reserve is kept for so many periods after a live call. With one, rare calls would always come just too late. */
const EXPECTED_FOR = 10;

export class RateUse {
  readonly all: Usage;
  /** The part of `all` that waiting work has used. */
  readonly waiting: Usage;
  /** The live calls that found no room when they came. */
  readonly missed: Usage;
  #liveAt = -Infinity;

  /** What an `earlier` count holds goes on counting. */
  constructor(period: number, earlier?: RateUse) {
    this.all = earlier?.all.copy(period) ?? new Usage(period);
    this.waiting = earlier?.waiting.copy(period) ?? new Usage(period);
    this.missed = new Usage(period);
  }

  add(cost: number, isLive: boolean, now: number): void {
    this.all.add(cost, now);
    if (isLive) this.#liveAt = now;
    else this.waiting.add(cost, now);
  }

  /** Counts a live call that found no room. More than `limit` would change nothing. */
  miss(cost: number, limit: number, now: number): void {
    this.#liveAt = now;
    if (this.missed.used(now) < limit) this.missed.add(cost, now);
  }

  expectsLive(now: number): boolean {
    return now < this.#liveAt + EXPECTED_FOR * this.all.period;
  }

  /** Takes back a call of either kind. If both kinds started at that instant, it goes as waiting work. */
  remove(cost: number, startedAt: number): void {
    this.all.remove(cost, startedAt);
    this.waiting.remove(cost, startedAt);
  }

  live(now: number): number {
    return Math.max(this.all.used(now) - this.waiting.used(now), 0);
  }

  /** How much of `limit` is kept for live calls, in a process that has all of it to itself. */
  keptOf(limit: number, now: number): number {
    if (!this.expectsLive(now)) return 0;
    return Math.min(this.live(now) + this.missed.used(now) + RESERVE * limit, MOST_KEPT * limit);
  }

  /** When a call may fit into `limit` and leave `kept` to live calls. One that never could starts once it is alone. */
  freeAt(cost: number, limit: number, kept: number, now: number): number {
    const fitsAt = this.all.fallsTo(limit - cost, now);
    if (kept === 0 || this.waiting.used(now) <= Math.max(limit - kept - cost, 0)) return fitsAt;
    // Whichever call leaves the period next, either less is used or less is kept.
    return Math.max(fitsAt, Math.min(this.all.nextExpiry(now), this.missed.nextExpiry(now)));
  }
}

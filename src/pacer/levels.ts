/** The highest level at which a call was served gives way to a lower one after this long. */
const HIGHEST_LASTS = 2_000;
/** The level has risen once it is this many times what it was. */
export const RISE = 1.2;
/** A level that the service has borne for this long is not what brings it down. */
const BORNE_AFTER = 10_000;

/** Follows the levels that a service is tried at and bears. A call's _level_ is the calls in flight as it starts. */
export class Levels {
  #highestServed = { level: 0, at: -Infinity };
  #lastRise = { level: 0, at: Infinity };

  /** The highest level at which a call was served, if that was at or after `time`, and otherwise 0. */
  servedSince(time: number): number {
    return this.#highestServed.at >= time ? this.#highestServed.level : 0;
  }

  /** Whether the service went on serving calls long after the level last rose. `slowCall` is the longest that one takes. */
  isBorne(slowCall: number): boolean {
    return this.#highestServed.at - this.#lastRise.at > BORNE_AFTER + slowCall;
  }

  started(level: number, now: number): void {
    if (level > RISE * this.#lastRise.level) this.#lastRise = { level, at: now };
  }

  served(level: number, startedAt: number, now: number): void {
    if (level >= this.servedSince(startedAt - HIGHEST_LASTS)) this.#highestServed = { level, at: now };
  }
}

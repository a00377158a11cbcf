import { FIRST_LIMIT } from './search.js';

/** The time in which a ceiling doubles: after a first fall, and at the slowest. */
const FIRST_DOUBLING_TIME = 5_000;
const LONGEST_DOUBLING_TIME = 320_000;
/** A fall at about the load of the last one, between these multiples of it, is a repeat. */
const REPEAT = { least: 0.75, most: 2 };
/** After a repeat, the ceiling lifts so many times more slowly. */
const SLOWER_ON_REPEAT = 4;
/** By then even the slowest has lifted a thousandfold, and a new outage owes nothing to the old one. */
const FORGOTTEN_AFTER = 3_600_000;

/**
 * Keeps the pacer well under the limit at which the service went down. The load may not have been the cause,
 * so the ceiling lifts: soon at first, and more slowly each time that passing it brings the service down again.
 */
export interface Ceiling {
  readonly start: number;
  readonly doublingTime: number;
  /** When the circuit closed. Until then it does not lift. */
  readonly since: number | undefined;
}

/** The ceiling for a service that went down with `limit` in full use. */
export function ceilingAfter(limit: number, last: Ceiling | undefined, now: number): Ceiling | undefined {
  const earlier = now - (last?.since ?? now) < FORGOTTEN_AFTER ? last : undefined;
  // So little load was not the cause. An earlier ceiling starts over.
  if (limit <= FIRST_LIMIT) return earlier && { ...earlier, since: undefined };
  const start = Math.max(limit / 2, FIRST_LIMIT);
  const isRepeat = earlier && start >= REPEAT.least * earlier.start && start <= REPEAT.most * earlier.start;
  const doublingTime = isRepeat ? SLOWER_ON_REPEAT * earlier.doublingTime : FIRST_DOUBLING_TIME;
  return { start, doublingTime: Math.min(doublingTime, LONGEST_DOUBLING_TIME), since: undefined };
}

export function ceilingAt(ceiling: Ceiling | undefined, now: number): number {
  return ceiling ? ceiling.start * 2 ** ((now - (ceiling.since ?? now)) / ceiling.doublingTime) : Infinity;
}

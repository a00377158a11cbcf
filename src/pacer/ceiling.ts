import { FIRST_LIMIT } from './search.js';

const FIRST_DOUBLING_TIME = 5_000;
const LONGEST_DOUBLING_TIME = 320_000;
/** A fall within this factor of the last ceiling's start is a repeat, and the next lifts so many times more slowly. */
const REPEAT_FACTOR = 4;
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
  const isRepeat = earlier && limit >= earlier.start && limit <= REPEAT_FACTOR * earlier.start;
  const doublingTime = isRepeat ? REPEAT_FACTOR * earlier.doublingTime : FIRST_DOUBLING_TIME;
  return { start, doublingTime: Math.min(doublingTime, LONGEST_DOUBLING_TIME), since: undefined };
}

export function ceilingAt(ceiling: Ceiling | undefined, now: number): number {
  return ceiling ? ceiling.start * 2 ** ((now - (ceiling.since ?? now)) / ceiling.doublingTime) : Infinity;
}

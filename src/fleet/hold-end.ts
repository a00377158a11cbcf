// A hold that has ended stays in the document, so that a process which starts later knows how and when it ended.
import { type Cause, type Hold, RAN_OUT, RELEASED } from '../breaker/state.js';

/**
 * A released hold is stored as one that ran out at time 0, with the time of its release in `since`. Release 0.1.0 takes
 * that for no hold, however wrong its idea of the store's clock is.
 */
const LONG_AGO = 0;

/** What the document keeps of `hold` after a release. With no hold in force, a release changes nothing. */
export function afterRelease(hold: Hold | undefined, at: number): Hold | undefined {
  return hold && !endOf(hold, at) ? { state: hold.state, reason: RELEASED, since: at, until: LONG_AGO } : hold;
}

/** How and when a stored hold ended, if it has by `now`. Times are fleet time. */
export function endOf({ since, until = Infinity }: Hold, now: number): Cause | undefined {
  if (until === LONG_AGO) return { reason: RELEASED, since };
  return until <= now ? { reason: RAN_OUT, since: until } : undefined;
}

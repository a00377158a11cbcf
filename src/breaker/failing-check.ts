// A health check can be wrong, as when its path has moved. So one that keeps failing does not keep a circuit open for
// good: from time to time, a real call probes without it. The time of the next such call follows from the changes of
// state alone, so the processes of a fleet agree on it.
import type { Backoff } from './backoff.js';
import { CHECK_FAILED } from './probes.js';
import type { State } from './state.js';

/** For how many milliseconds a check must have failed before a call skips it. */
const FIRST_SKIP_AFTER = 10_000;

/** A call is to probe every 10 s from then on. This leaves time for one to come, and for its process to get the turn. */
const NEXT_SKIP_AFTER = 8_000;

/** From when a call may skip the check, once the state is `next`. It is undefined while the check is not failing. */
export function nextSkipAt(
  skipAt: number | undefined,
  previous: State,
  next: State,
  cooldown: Backoff,
): number | undefined {
  switch (next.kind) {
    case 'closed':
      return undefined;
    case 'half-open':
      return next.checked && next.passed === 0 ? undefined : skipAt;
    case 'open': {
      if (next.reason !== CHECK_FAILED) return skipAt === undefined ? undefined : next.since + skipGap(cooldown);
      // A process that joins its fleet in an outage has not seen when the check began to fail.
      const { since } = (previous.kind === 'closed' && next.outage) || next;
      return skipAt ?? since + Math.max(FIRST_SKIP_AFTER, cooldown.initial);
    }
  }
}

/** The longest wait between two calls that skip the check. It is never below the least cooldown that the user allows. */
export function skipGap(cooldown: Backoff): number {
  return Math.max(NEXT_SKIP_AFTER, cooldown.initial);
}

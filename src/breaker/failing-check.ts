// A health check can be wrong, as when its path has moved. So one that keeps failing does not keep a circuit open for
// good: from time to time, a real call probes without it. The time of the next such call follows from the changes of
// state alone, so the processes of a fleet agree on it. A request with `needsHealthCheck` is never such a call.
import type { Backoff } from './backoff.js';
import { CHECK_FAILED, type Finding } from './probes.js';
import type { State } from './state.js';

/** For how many milliseconds a check must have failed before a call skips it. */
const FIRST_SKIP_AFTER = 10_000;

/** A call is to probe every 10 s from then on. This leaves time for one to come, and for its process to get the turn. */
const NEXT_SKIP_AFTER = 8_000;

/** Whether a circuit's health check keeps failing, and what follows from that. */
export class FailingCheck {
  /** From when a call may probe without the check. It is undefined while the check is not failing. */
  skipAt: number | undefined;
  /** Whether such a call of this process has passed, since the circuit last opened. */
  #hasPassedUnchecked = false;

  /** Whether a call may probe without the check. That also ends a cooldown which the check has caused. */
  maySkip({ kind, reason }: State, now: number): boolean {
    return now >= (this.skipAt ?? Infinity) && (kind === 'half-open' || reason === CHECK_FAILED);
  }

  /** Hears what a real probe has found, and gives the cooldown that may follow it. */
  probed(finding: Finding, cooldown: Backoff): Backoff {
    if (this.skipAt === undefined) return cooldown;
    this.#hasPassedUnchecked ||= finding.kind === 'passed';
    // No call ends the cooldown after a real probe early, since the service may have asked for it. So it is kept short.
    return { ...cooldown, max: Math.min(cooldown.max, skipGap(cooldown)) };
  }

  /** Follows a change of state. Returns whether the circuit has closed without the check, which may then be wrong. */
  follow(previous: State, next: State, cooldown: Backoff): boolean {
    this.skipAt = nextSkipAt(this.skipAt, previous, next, cooldown);
    if (next.epoch === previous.epoch) return false;
    const isInDoubt = this.#hasPassedUnchecked && next.kind === 'closed';
    this.#hasPassedUnchecked = false;
    return isInDoubt;
  }
}

/** From when a call may skip the check, once the state is `next`. It is undefined while the check is not failing. */
function nextSkipAt(skipAt: number | undefined, previous: State, next: State, cooldown: Backoff): number | undefined {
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
function skipGap(cooldown: Backoff): number {
  return Math.max(NEXT_SKIP_AFTER, cooldown.initial);
}

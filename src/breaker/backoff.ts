/** A wait that grows each time it is needed again: a cooldown, or the pause before a retry. */
export interface Backoff {
  /** The first wait. */
  readonly initial: number;
  /** Each wait is this many times the one before. */
  readonly factor: number;
  /** The longest wait. */
  readonly max: number;
  /** Up to this share is taken off each wait at random. */
  readonly jitter: number;
}

/**
 * The next wait, after `earlier` waits in a row. `random` is from 0 to 1. Jitter only shortens a wait, so none exceeds
 * `max`.
 */
export function backoffDelay({ initial, factor, max, jitter }: Backoff, earlier: number, random: number): number {
  // Zero times a power that has overflowed would be NaN.
  if (initial === 0) return 0;
  return Math.round(Math.min(max, initial * factor ** earlier) * (1 - jitter * random));
}

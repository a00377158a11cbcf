// The circuit takes a redirect or a denial for the answer of a healthy service, so its pacer lets the replay go at full
// speed. Behind a maintenance page, that would kill every entry within seconds. These rules slow the replay down.
import { type Backoff, backoffDelay } from '../../breaker/backoff.js';
import type { Meaning } from '../../http/delivery.js';

/** This many redirects or denials in a row say more about the service than about the entries. */
const RUN = 3;

/** A redirected entry becomes dead, so each try costs an entry. The tries must therefore soon become rare. */
const REDIRECT_PAUSE: Backoff = { initial: 5_000, factor: 2, max: 600_000, jitter: 0 };

/** A denied entry is kept, and the next entry may have other credentials. So the pause stays short. */
const DENIAL_PAUSE: Backoff = { initial: 10, factor: 2, max: 200, jitter: 0 };

/** Denials are not counted for this long after a delivery, since the service is evidently taking writes. */
const DELIVERING_WITHIN = 5_000;

/** The redirects and denials since this process last delivered anything, and the pause that they have caused. */
export interface Pace {
  readonly deliveredAt: number;
  readonly redirects: number;
  readonly denials: number;
  readonly pausedUntil: number;
}

export const FULL_PACE: Pace = { deliveredAt: -Infinity, redirects: 0, denials: 0, pausedUntil: -Infinity };

/** `atStart` is the pace when the attempt began. Attempts that were in flight together count as one redirect. */
export function paceAfter(pace: Pace, atStart: Pace, meaning: Meaning, now: number): Pace {
  if (meaning === 'delivered') return { ...FULL_PACE, deliveredAt: now };
  if (meaning === 'redirected' && pace.redirects <= atStart.redirects) {
    return pauseAfterRun({ ...pace, redirects: pace.redirects + 1 }, pace.redirects + 1, REDIRECT_PAUSE, now);
  }
  if (meaning === 'denied' && now - pace.deliveredAt >= DELIVERING_WITHIN) {
    return pauseAfterRun({ ...pace, denials: pace.denials + 1 }, pace.denials + 1, DENIAL_PAUSE, now);
  }
  return pace;
}

/** Whether the service seems to be behind a maintenance or login page. A new send is then stored without a try. */
export function isRedirecting({ redirects }: Pace): boolean {
  return redirects >= RUN;
}

export function isOneAtATime({ redirects, denials }: Pace): boolean {
  return redirects > 0 || denials >= RUN;
}

/**
 * Entries with the same credentials tend to lie together: the oldest thousand may all carry one expired token.
 * So during a run of denials or redirects, every second try takes the newest entry. For redirects that begins before
 * the first pause, which therefore comes only if both ends of the queue are redirected.
 */
export function takesNewest({ denials, redirects }: Pace): boolean {
  return (denials >= RUN && denials % 2 === 1) || (redirects > 0 && redirects % 2 === 0);
}

function pauseAfterRun(pace: Pace, length: number, backoff: Backoff, now: number): Pace {
  if (length < RUN) return pace;
  return { ...pace, pausedUntil: Math.max(pace.pausedUntil, now + backoffDelay(backoff, length - RUN, 0)) };
}

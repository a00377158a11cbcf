// Answers that slow down the whole replay, though the circuit takes them for a healthy service's.
import { type Backoff, backoffDelay } from '../breaker/backoff.js';

/** So many in a row are about the service, and no longer about the entries. */
const RUN = 3;

/** Each try costs an entry, since a redirected one is not repeated. So the tries soon become rare. */
const REDIRECT_PAUSE: Backoff = { initial: 5_000, factor: 2, max: 600_000, jitter: 0 };

/** A try costs nothing here, and the next entry may have other credentials. So the pause stays short. */
const DENIAL_PAUSE: Backoff = { initial: 10, factor: 2, max: 200, jitter: 0 };

/** Denials slow nothing down for this long after a delivery. */
const DELIVERING_WITHIN = 5_000;

/** Counts the redirects and the denials since the last delivery. */
export class Brakes {
  #redirects = 0;
  #denials = 0;
  #deliveredAt = -Infinity;
  #pausedUntil = -Infinity;

  get pausedUntil(): number {
    return this.#pausedUntil;
  }

  /** Whether the service seems to be behind a maintenance or login page. A new send is then stored without a try. */
  get isRedirecting(): boolean {
    return this.#redirects >= RUN;
  }

  get isOneAtATime(): boolean {
    return this.#redirects > 0 || this.#denials >= RUN;
  }

  /** Entries with the same credentials tend to lie together, so a run of denials tries both ends of the queue in turn. */
  get takesNewest(): boolean {
    return this.#denials >= RUN && this.#denials % 2 === 1;
  }

  delivered(now: number): void {
    this.#redirects = 0;
    this.#denials = 0;
    this.#deliveredAt = now;
    this.#pausedUntil = -Infinity;
  }

  redirected(now: number): void {
    // Attempts that were in flight when the pause began do not lengthen it.
    if (this.isRedirecting && now < this.#pausedUntil) return;
    if (++this.#redirects >= RUN) this.#pause(REDIRECT_PAUSE, this.#redirects - RUN, now);
  }

  denied(now: number): void {
    if (now - this.#deliveredAt < DELIVERING_WITHIN) return;
    if (++this.#denials >= RUN) this.#pause(DENIAL_PAUSE, this.#denials - RUN, now);
  }

  #pause(backoff: Backoff, earlier: number, now: number): void {
    this.#pausedUntil = Math.max(this.#pausedUntil, now + backoffDelay(backoff, earlier, 0));
  }
}

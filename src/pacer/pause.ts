/** Within a `Retry-After`, the gap before the next live call is as long as the pause has lasted, within these bounds. */
const LIVE_GAP = { shortest: 100, longest: 1_000 };
/** Without one, so is the gap before the next trial. */
const GAP = { shortest: 50, longest: 5_000 };
/** Past this gap, it grows by only this share of the time, so that the turn of a one-second window is not missed by much. */
const SLOWER_AFTER = { gap: 250, share: 1 / 8 };

/** A trial is taken to be accepted once it has been out this many times longer than a rejection takes. */
const TRIAL_OUT = { times: 2, shortest: 5 };

/**
 * Holds calls back while the service rejects all of them. Single calls go as trials, at growing gaps, and the first that
 * succeeds ends the pause. Within a `Retry-After`, only live calls are trials.
 */
export class Pause {
  /** A success ends the pause only if its call started after the one with this `order`. */
  readonly afterOrder: number;
  readonly #since: number;
  /** The end of the wait that the service has asked for. */
  #until = -Infinity;
  #rejectedAt = -Infinity;
  #rejectionTime = 0;
  /** When the first call since the last rejection started. Within a `Retry-After`, it is when the latest did. */
  #trialAt: number | undefined;

  constructor(afterOrder: number, now: number) {
    this.afterOrder = afterOrder;
    this.#since = now;
  }

  /** What is left of the wait that the service has asked for. */
  timeLeft(now: number): number {
    return Math.max(this.#until - now, 0);
  }

  rejected(latency: number, wait: number, now: number): void {
    if (wait > 0) this.#until = now + wait;
    this.#rejectedAt = now;
    this.#rejectionTime = latency;
    this.#trialAt = undefined;
  }

  started(now: number): void {
    if (this.#trialAt === undefined || now < this.#until) this.#trialAt = now;
  }

  /** Whether a live call that comes now would meet the `Retry-After`, and is not due as a trial. */
  barsLive(now: number): boolean {
    const lastAt = this.#trialAt ?? this.#rejectedAt;
    return now < Math.min(lastAt + clamp(lastAt - this.#since, LIVE_GAP), this.#until);
  }

  /** When the next call may start. `interval` is the time between calls that the quota is thought to allow. */
  nextAt(interval: number): number {
    const trialAt = this.#trialAt;
    if ((trialAt ?? this.#rejectedAt) < this.#until) return this.#until;
    if (trialAt !== undefined) return trialAt + TRIAL_OUT.times * this.#rejectionTime + TRIAL_OUT.shortest;
    const lasted = this.#rejectedAt - this.#since;
    const gap = clamp(Math.min(lasted, SLOWER_AFTER.gap + SLOWER_AFTER.share * lasted), GAP);
    return this.#rejectedAt + Math.max(gap, interval);
  }
}

function clamp(value: number, { shortest, longest }: typeof GAP): number {
  return Math.min(Math.max(value, shortest), longest);
}

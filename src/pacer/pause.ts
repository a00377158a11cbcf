// A run of rejections starts a pause, and a success ends it.

/**
 * A run shows that the service rejects everything if it is this long, and this unlikely to have come by chance.
 * Rows: "whatever the load" and "quota for one tenant".
 */
const CONVINCING = { length: 3, chance: 1e-6 };
/** Answers arrive out of order, so a run may lack some of its calls, as long as it has this share of them. */
const DENSITY = 0.75;
/** The share of scattered rejections is that of about so many calls, and is never taken to be higher than this. */
const SCATTERED = { memory: 200, most: 0.6 };

/** Tells a run of rejected calls from scattered rejections, which may be one tenant's or one bad host's. */
export class Runs {
  /** How many calls the current run has. */
  length = 0;
  /** The `order` of its last call. */
  last = -Infinity;
  #first = -Infinity;
  #isOver = true;
  #scatteredShare = 0;

  get isConvincing(): boolean {
    return !this.#isOver && this.length >= CONVINCING.length && this.#scatteredShare ** this.length < CONVINCING.chance;
  }

  add(order: number): void {
    const first = Math.min(this.#first, order);
    const last = Math.max(this.last, order);
    if (!this.#isOver && this.length + 1 >= DENSITY * (last - first + 1)) {
      [this.#first, this.last] = [first, last];
      this.length++;
    } else if (order > this.#first) {
      const earlier = this.#scatteredShare * (1 - 1 / SCATTERED.memory) ** (order - this.#first);
      const ended = Math.min(this.length, CONVINCING.length);
      this.#scatteredShare = Math.min(earlier + ended / SCATTERED.memory, SCATTERED.most);
      [this.#first, this.last, this.length] = [order, order, 1];
      this.#isOver = false;
    }
  }

  /** This share of calls is rejected whatever the load. Test: "whatever the load". */
  expect(share: number): void {
    this.#scatteredShare = Math.min(Math.max(this.#scatteredShare, share), SCATTERED.most);
  }

  end(): void {
    this.#isOver = true;
  }
}

/** Within a `Retry-After`, the gap before the next live call is as long as the pause has lasted, within these bounds. */
const LIVE_GAP = { shortest: 100, longest: 1_000 };
/** Without one, so is the gap before the next trial. */
const GAP = { shortest: 50, longest: 5_000 };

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

  rejected(wait: number, now: number): void {
    if (wait > 0) this.#until = now + wait;
    this.#rejectedAt = now;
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
    if (trialAt !== undefined) return trialAt + Math.max(GAP.shortest, interval);
    return this.#rejectedAt + Math.max(clamp(this.#rejectedAt - this.#since, GAP), interval);
  }
}

function clamp(value: number, { shortest, longest }: typeof GAP): number {
  return Math.min(Math.max(value, shortest), longest);
}

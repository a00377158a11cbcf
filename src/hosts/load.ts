/** The latency, in milliseconds, that is assumed until any call has been answered. */
const UNKNOWN_LATENCY = 1_000;

/** Each answer moves the share of useful answers this part of the way. */
const USEFUL_STEP = 1 / 16;

/** It is added to both shares that are compared, so that chance counts for little where useful answers are rare. */
const USEFUL_MARGIN = 0.05;

/** The calls in flight on a host, or on a whole tier, and how long they take. */
export class Load {
  inFlight = 0;
  /** A geometric mean, so that one very slow call does not pass for a slow host. */
  latency: number | undefined;
  #waitingSince = 0;
  /** The share of the recent successes that gave the caller what it asked for, unlike a 404 or a redirect. */
  #usefulShare = 1;

  start(now: number): void {
    if (this.inFlight++ === 0) this.#waitingSince = now;
  }

  /** A call without `isTimed` can only raise the latency, so that failing fast does not look like being quick. */
  end(duration: number, isServed: boolean, isTimed: boolean, now: number): void {
    this.inFlight--;
    if (isServed) this.#waitingSince = now;
    // Differences below a millisecond are noise.
    const sample = Math.max(duration, 1);
    if (!isTimed && sample <= (this.latency ?? UNKNOWN_LATENCY)) return;
    const latency = this.latency ?? sample;
    // The fourth root: a call moves it a quarter of the way toward its own, and eight calls nine tenths of the way.
    this.latency = latency * Math.sqrt(Math.sqrt(sample / latency));
  }

  answered(isUseful: boolean): void {
    this.#usefulShare += (Number(isUseful) - this.#usefulShare) * USEFUL_STEP;
  }

  /** How many times rarer useful answers are here than in the `whole` of which this is a part. It is from 1 to 21. */
  uselessness(whole: Load): number {
    return Math.max(1, (whole.#usefulShare + USEFUL_MARGIN) / (this.#usefulShare + USEFUL_MARGIN));
  }

  /** For how long calls have been in flight with none of them served. It shows a hang long before a timeout does. */
  silence(now: number): number {
    return this.inFlight === 0 ? 0 : now - this.#waitingSince;
  }

  /** The latency, or else that of the `whole` of which this is a part. */
  expectedLatency(whole?: Load): number {
    return this.latency ?? whole?.latency ?? UNKNOWN_LATENCY;
  }
}

import { LATELY, type Limits, type PacerRules } from './limits.js';
import type { Lane } from './paced-call.js';

/** Waiting work gets a turn after so many live calls have gone ahead of it. */
const MOST_PASSED_OVER = 10;

/** Why a call may not start: there is no place and it may wait `briefly`, there is `none`, or the service wants a `pause`. */
export type RefusalReason = 'briefly' | 'none' | 'pause';

/** Decides whom the limits hold back. Waiting work always keeps to them, and live calls only when that helps. */
export class Lanes {
  /** When waiting work last asked for a place. */
  waitingAt = -Infinity;
  /** The live calls that have started since waiting work was held back. */
  #passedOver: number | undefined;

  isWorkWaiting(now: number): boolean {
    return now - this.waitingAt < LATELY;
  }

  /** Whether waiting work would starve, unless it had the next place. */
  owesTurn({ concurrency }: Limits): boolean {
    return (this.#passedOver ?? 0) >= MOST_PASSED_OVER && concurrency?.waitingInFlight === 0;
  }

  passOver(): void {
    this.#passedOver ??= 0;
  }

  started(isLive: boolean): void {
    this.#passedOver = isLive && this.#passedOver !== undefined ? this.#passedOver + 1 : undefined;
  }

  refusalReason(lane: Lane, limits: Limits, rules: PacerRules, now: number): RefusalReason | undefined {
    const holdsLive = this.#holdsLive(limits, rules, now);
    if (lane === 'live') {
      if (limits.throttle?.refusesLive(now)) return 'pause';
      if ((!holdsLive && !rules.isAuto) || limits.hasPlace(true, rules, now)) return undefined;
      return holdsLive ? 'briefly' : 'none';
    }

    if (limits.hasPlace(false, rules, now)) return undefined;
    if (lane === 'watcher') return 'none';
    this.passOver();
    // Live calls that are not held back may never leave a place free, so waiting work takes its turn beside them.
    const goesBeside = this.owesTurn(limits) && !holdsLive && !rules.isAuto;
    return goesBeside && limits.isDue(false, now) ? undefined : 'none';
  }

  /**
   * Outside a ramp, live calls are held back only at a limit that our own waiting work is pressing on. That holds even if
   * they alone fill the limit: letting their queue go at once would be a burst, whose rejections keep the limit low.
   */
  #holdsLive({ concurrency, throttle, ramp }: Limits, { mostInFlight }: PacerRules, now: number): boolean {
    if (ramp) return true;
    if (!concurrency || !this.isWorkWaiting(now)) return false;
    const isAtFixedLimit = concurrency.waitingInFlight > 0 && concurrency.inFlight >= mostInFlight;
    const isAtServiceLimit = throttle?.rejectsLive === true && (throttle.hasQuota || concurrency.isCapped);
    return isAtFixedLimit || isAtServiceLimit;
  }
}

/** A live call waits for this long, or for so many usual latencies if that is longer. */
const LONGEST_WAIT = { ms: 1_000, latencies: 1.4 };
/** Once waits have been running out for this many of them on end, a wait is cut to this share. Row: "too many live calls". */
const SHORTAGE = { lasting: 3, share: 0.2 };
/** A probe that has been out for so many usual latencies, and at least this long, is probably lost in the outage. */
const PROBE = { latencies: 2, ms: 50 };

/** For how long after a probe's start live calls may wait for its answer. With no usual latency, they do not. */
export function probeTime(usualLatency: number | undefined): number {
  return usualLatency === undefined ? 0 : Math.max(PROBE.latencies * usualLatency, PROBE.ms);
}

/**
 * How long a live call may wait. A wait carries a burst or a batch over the moment until a probe is back, or the limit
 * has grown. But when more calls keep coming than the service can take, a long wait would only make all of them late.
 */
export class LiveWait {
  readonly #longest: number;
  #shortage = { since: -Infinity, until: -Infinity };

  constructor(usualLatency = 0) {
    this.#longest = Math.max(LONGEST_WAIT.ms, LONGEST_WAIT.latencies * usualLatency);
  }

  /** A call that has a fallback or a stale answer does not wait out a slow service's latency. */
  longest(hasStandIn: boolean, now: number): number {
    const isLasting = this.#isShort(now) && now - this.#shortage.since >= SHORTAGE.lasting * this.#longest;
    return Math.min((isLasting ? SHORTAGE.share : 1) * this.#longest, hasStandIn ? LONGEST_WAIT.ms : Infinity);
  }

  /** A call has waited in vain. */
  ranOut(now: number): void {
    this.#shortage = { since: this.#isShort(now) ? this.#shortage.since : now, until: now };
  }

  #isShort(now: number): boolean {
    return now - this.#shortage.until < this.#longest;
  }
}

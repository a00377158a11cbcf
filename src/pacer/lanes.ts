import { LATELY, type Limits } from './limits.js';
import type { Lane } from './paced-call.js';
import type { PacerRules } from './rules.js';

/** Waiting work gets a turn after so many live calls have gone ahead of it. */
const MOST_PASSED_OVER = 10;
/** Once so many have, it is not waiting work that keeps live calls short of places. */
const LIVE_ALONE_AFTER = 5;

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

  /** Outside a ramp, live calls are held back only at a limit that our own waiting work is pressing on. */
  #holdsLive({ concurrency, throttle, ramp }: Limits, { mostInFlight }: PacerRules, now: number): boolean {
    if (ramp) return true;
    if (!concurrency || !this.isWorkWaiting(now)) return false;
    const isAtFixedLimit = concurrency.waitingInFlight > 0 && concurrency.inFlight >= mostInFlight;
    const isAtServiceLimit = throttle?.rejectsLive === true && (throttle.hasQuota || concurrency.isCapped);
    return isAtFixedLimit || (isAtServiceLimit && (this.#passedOver ?? 0) < LIVE_ALONE_AFTER);
  }
}

import type { Concurrency, Share } from './concurrency.js';
import type { Ending, PacedCall } from './paced-call.js';
import type { Ramp } from './ramp.js';
import type { Reading } from './reading.js';
import { LONGEST_WARM_UP } from './search.js';
import { SOON, Throttle } from './throttle.js';

/** What has happened within this many milliseconds is still going on. */
export const LATELY = 2_000;
/** When it is turned away, a process of a fleet falls back to this part, which leaves room for the others' live calls. */
const PART_IN_FLEET = 0.85;

/** What the circuit's settings ask of the pacer. They can change while it runs. */
export interface PacerRules {
  /** The fixed limit, which the pacer never passes. */
  readonly mostInFlight: number;
  /** The calls at once with which the search may begin outside a ramp, or 0. */
  readonly start: number;
  /** A call's timeout, or `Infinity`. */
  readonly timeout: number;
  /** Whether live calls are held back after an outage. */
  readonly ramp: boolean;
  /** Whether live calls are held back at all times. */
  readonly isAuto: boolean;
}

/** What a process gets from its fleet as a ramp starts. It has no `share` if it is the only process that ramps up. */
export interface FleetRamp {
  /** The probes that closed the circuit, whichever process made them. */
  readonly probes: Reading | undefined;
  readonly share: Share | undefined;
}

/** What the pacer is doing, while it does more than remember. */
export interface PacerStatus {
  /** The calls in flight that it allows. */
  readonly limit: number;
  /** Whether the circuit is in its ramp after an outage. */
  readonly ramping: boolean;
  /** The calls a second that it allows, if it has found that the service has a quota. */
  readonly rate?: number;
  /** The milliseconds left of a `Retry-After` that holds all calls back. */
  readonly pausedFor?: number;
}

/** The limits that are in force, and what they allow together. Each exists only while it is needed, and an outage ends all. */
export class Limits {
  concurrency: Concurrency | undefined;
  throttle: Throttle | undefined;
  ramp: Ramp | undefined;

  get share(): Share | undefined {
    return this.concurrency?.share;
  }

  status(rules: PacerRules, now: number): PacerStatus | undefined {
    const rate = this.throttle?.perSecond;
    const pausedFor = this.throttle?.pauseLeft(now);
    if (!this.concurrency && !pausedFor) return undefined;
    return {
      limit: this.#within(this.concurrency?.limit, false, rules, now),
      ramping: this.ramp !== undefined,
      ...(rate && { rate }),
      ...(pausedFor && { pausedFor }),
    };
  }

  hasPlace(isLive: boolean, rules: PacerRules, now: number): boolean {
    return (
      this.isDue(isLive, now) &&
      (this.concurrency?.inFlight ?? 0) < this.#within(this.concurrency?.places, isLive, rules, now)
    );
  }

  /** Whether a call may start as far as time goes, however many are in flight. */
  isDue(isLive: boolean, now: number): boolean {
    return now >= this.#nextStartAt(isLive, now);
  }

  /** When time alone may next let a call start. */
  nextChance(now: number): number {
    const times = [this.#nextStartAt(true, now), this.#nextStartAt(false, now), this.concurrency?.stalledAt ?? now];
    return Math.min(...times.filter((time) => time > now));
  }

  started(call: PacedCall, rules: PacerRules): void {
    this.throttle?.started(call.order, call.at);
    this.concurrency?.started(call, rules.mostInFlight, rules.isAuto);
  }

  /** Fewer calls at once are tried first. If that does not stop the rejections, the throttle takes over from the cap. */
  rejected(
    order: number,
    call: PacedCall | undefined,
    ending: Ending,
    servedLately: number,
    rules: PacerRules,
    now: number,
  ): void {
    this.throttle ??= new Throttle();
    const { concurrency, throttle } = this;
    const overload = concurrency?.overload;
    const isLive = call?.isLive ?? true;
    const level = concurrency && call ? call.level : 1;
    const mayBeQuota = ending.retryAfter <= SOON;
    // A fleet's live calls do not press on the service's limit. They meet what another process's waiting work has left of it.
    const wasPaced = !isLive || (this.ramp !== undefined && !this.share) || rules.isAuto;
    const part = this.share ? PART_IN_FLEET : 1;
    const mayCut = !throttle.hasQuota && (wasPaced || !this.share);
    const isCut = call && mayCut && concurrency?.unserved(call, mayBeQuota, now, part);
    const rejection = {
      order,
      isLive,
      wasPaced,
      part,
      level,
      newCap: isCut && mayBeQuota ? overload?.cap : undefined,
      servedLevel: concurrency?.servedLevel(now - LATELY) ?? 0,
      servedLately,
    };
    const usualShare = throttle.rejected(rejection, ending, now);
    if (usualShare) overload?.expect(usualShare);
    if (throttle.hasQuota) overload?.lift();
    if (this.share) this.share.hasQuota = throttle.hasQuota;
  }

  failed(call: PacedCall | undefined, now: number): void {
    this.throttle?.failed(now);
    if (call) this.concurrency?.unserved(call, false, now);
  }

  /** Ends what is no longer needed. `isWorkDone` says that no waiting work has asked for a place for a long time. */
  endUnneeded(isWorkDone: boolean, rules: PacerRules, now: number): void {
    const { ramp, share } = this;
    // A process that joined after the closing has a share and no ramp. That is for waiting work, while the service warms up.
    const isOver = ramp ? ramp.isOver(now) : share && now - share.since >= LONGEST_WARM_UP;
    if (!rules.ramp || (isOver && !share?.isNeeded(now)) || (!ramp && rules.isAuto)) {
      this.ramp = undefined;
      this.concurrency?.leaveFleet(now);
    }
    if (isWorkDone && !this.concurrency?.waitingInFlight && !this.ramp && !rules.isAuto) this.concurrency = undefined;
    if (this.throttle?.isForgotten(now)) this.throttle = undefined;
  }

  /** So many calls at once, or fewer if the fleet or the fixed limit allows this process no more. */
  #within(calls: number | undefined, isLive: boolean, { mostInFlight }: PacerRules, now: number): number {
    return Math.min(this.share?.places(calls as number, isLive, now) ?? calls ?? Infinity, mostInFlight);
  }

  #nextStartAt(isLive: boolean, now: number): number {
    return Math.max(this.throttle?.nextAt(isLive, now) ?? now, this.share?.restsUntil(isLive, now) ?? now);
  }
}

// The pacer finds how much a service can take, from how its calls end. An example:
//
// 1. While the service is healthy, the pacer holds no live call back. It times a few, and remembers that they take
//    50 ms, and that the service has borne 40 at once (memory.ts).
// 2. After an outage the probes take 55 ms, which is about as before. So the ramp resumes at 20 calls at once. Had they
//    taken 150 ms, it would have started low. A live call over the limit waits briefly, ahead of the backlog.
// 3. The 20 calls take 55 ms too, so the limit climbs to 40 and then to 70. There calls take 80 ms, so some are queued.
//    The limit settles a little above the 48 workers that this suggests, and follows them from then on (search.ts).
// 4. Had the service rejected the calls past 48 instead, the limit would have fallen to 48 at once (overload.ts).
// 5. Had it gone on rejecting calls with fewer in flight, it would have a quota. The pacer would have paused, learnt
//    the calls a second, and spaced them out (throttle.ts).
// 6. The backlog is empty, and for 5 s no call is held back. The ramp ends, and the pacer only remembers again.
import { type Ceiling, ceilingAfter, ceilingAt } from './ceiling.js';
import { Concurrency } from './concurrency.js';
import { LiveWait } from './live-wait.js';
import { Memory } from './memory.js';
import type { Ending, Lane, PacedCall, Ticket, Work } from './paced-call.js';
import { Probes } from './probes.js';
import { LONGEST_SILENCE, Ramp } from './ramp.js';
import { type Reading, read } from './reading.js';
import type { Bounds } from './search.js';
import { SOON, Throttle } from './throttle.js';

/** Waiting work gets a turn after so many live calls have gone ahead of it. */
const MOST_PASSED_OVER = 10;
/** Once so many have, it is not waiting work that keeps live calls short of places. */
const LIVE_ALONE_AFTER = 5;
/** What has happened within this many milliseconds is still going on. */
const LATELY = 2_000;
/** A quota's window is mostly a second. A service that has served nothing for longer is not merely turning calls away. */
const LONGEST_WINDOW = 1_200;

/** What the circuit's settings ask of the pacer. They can change while it runs. */
export interface PacerRules {
  /** The fixed limit, which the pacer never passes. */
  readonly mostInFlight: number;
  /** A call's timeout, or `Infinity`. */
  readonly timeout: number;
  /** Whether live calls are held back after an outage. */
  readonly ramp: boolean;
  /** Whether live calls are held back at all times. */
  readonly isAuto: boolean;
}

/** One process's part of a fleet's ramp. */
export interface RampShare {
  /** The calls that it may have in flight. */
  limit(): number;
  /** No call may start before this. */
  restsUntil(): number;
  /** A call has ended beside `running` others. One that was not served has no `latency`. */
  count(latency: number | undefined, running: number, now: number): void;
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

/** Why a call may not start: there is no place and it may wait `briefly`, there is `none`, or the service wants a `pause`. */
export type Hindrance = 'briefly' | 'none' | 'pause';

export class Pacer {
  /** The circuit replaces them when its settings change. */
  rules: PacerRules;
  liveWait = new LiveWait();
  readonly #memory = new Memory();
  #started = 0;
  /** These three exist only while they are needed, and an outage ends them. */
  #concurrency: Concurrency | undefined;
  #throttle: Throttle | undefined;
  #ramp: Ramp | undefined;
  #share: RampShare | undefined;
  /** It is set from an opening to the next closing. */
  #probes: Probes | undefined;
  #ceiling: Ceiling | undefined;
  /** Calls up to this `order` started before the circuit last opened. */
  #lastBeforeOutage = 0;
  /** The live calls that have started since waiting work was held back. */
  #passedOver: number | undefined;
  #waitingAt = -Infinity;

  constructor(rules: PacerRules) {
    this.rules = rules;
  }

  /** Whether waiting work would starve, unless it had the next place. */
  get owesTurn(): boolean {
    return (this.#passedOver ?? 0) >= MOST_PASSED_OVER && this.#concurrency?.waitingInFlight === 0;
  }

  get isToldToWait(): boolean {
    return this.#throttle?.isToldToWait === true;
  }

  /** How many probes may run together. The service has borne as many while it was healthy. */
  get probesAtOnce(): number {
    return Math.max(this.#memory.peak, 1);
  }

  /** Whether the next call's start must be timed exactly. */
  needsTime(now: number): boolean {
    return this.#isActive || now >= this.#memory.nextSampleAt;
  }

  pauseLeft(now: number): number {
    return this.#throttle?.pauseLeft(now) ?? 0;
  }

  status(now: number): PacerStatus | undefined {
    this.#forgetUnneeded(now);
    const rate = this.#throttle?.perSecond;
    const pausedFor = this.pauseLeft(now);
    if (!this.#concurrency && !pausedFor) return undefined;
    return {
      limit: this.#limit,
      ramping: this.#ramp !== undefined,
      ...(rate && { rate }),
      ...(pausedFor && { pausedFor }),
    };
  }

  /** The circuit has opened. If that is an outage in the middle of a ramp, the load may have been the cause. */
  opened(isOutage: boolean, now: number): void {
    const concurrency = this.#concurrency;
    if (isOutage && this.#ramp && concurrency?.isSuspect(ceilingAt(this.#ceiling, now))) {
      const inUse = concurrency.levels.servedSince(now - LATELY - this.rules.timeout);
      this.#ceiling = ceilingAfter(inUse, this.#ceiling, now);
      this.#memory.forgetPeak();
    }
    this.#concurrency = this.#throttle = this.#ramp = this.#share = undefined;
    this.#lastBeforeOutage = this.#started;
    this.#probes = new Probes();
  }

  closed(withRamp: boolean, share: RampShare | undefined, now: number): void {
    const served = this.#probes?.served ?? [];
    const probes = served.length > 0 ? read(served, this.#memory.usual, now) : undefined;
    this.#probes = undefined;
    this.#ramp = withRamp ? new Ramp(this.#memory.peak, now) : undefined;
    this.#share = share;
    this.#ceiling &&= { ...this.#ceiling, since: this.#ceiling.since ?? now };
    // The service has just borne as many calls at once as there were probes together.
    if (withRamp) this.#startConcurrency(Math.min(served.length, this.probesAtOnce), probes, now);
  }

  /** Why a call may not start now, if it may not. */
  hindrance(lane: Lane, now: number): Hindrance | undefined {
    if (lane === 'live' && !this.#isActive) return undefined;
    if (lane !== 'live') this.#waitingAt = now;
    // A probe needs no place. Waiting work still keeps to a pause, or it would probe in a tight loop.
    if (this.#probes) return lane !== 'live' && now < this.#nextStartAt(false, now) ? 'none' : undefined;

    this.#forgetUnneeded(now);
    if (!this.#concurrency && (lane !== 'live' || this.rules.isAuto)) this.#startWhileHealthy(now);
    this.#concurrency?.breakStall(this.#bounds(now), now);
    const hindrance = lane === 'live' ? this.#hindranceOfLive(now) : this.#hindranceOfWaiting(lane, now);
    this.#ramp?.asked(hindrance !== undefined, now);
    return hindrance;
  }

  /** Waiting work would like a place, but live calls are in line for the next ones. */
  passOver(now: number): void {
    this.#waitingAt = now;
    this.#passedOver ??= 0;
    if (!this.#concurrency && !this.#probes) this.#startWhileHealthy(now);
  }

  /** When time alone may next let a call start. */
  nextChance(now: number): number {
    const times = [this.#nextStartAt(true, now), this.#nextStartAt(false, now), this.#concurrency?.stalledAt ?? now];
    return Math.min(...times.filter((time) => time > now));
  }

  /** `inFlight` is the circuit's own count of its calls, this one included. */
  started(lane: Lane, work: Work, inFlight: number, now: number): Ticket {
    const order = ++this.#started;
    const memory = this.#memory;
    if (!this.#isActive && now < memory.nextSampleAt && !memory.mayBePeak(inFlight)) return order;
    return this.#follow(order, lane === 'live', work, inFlight, now);
  }

  /** Returns whether a service that is up turned the call away for going too fast, which is no sign of an outage. */
  ended(ticket: Ticket, ending: Ending, now: number): boolean {
    const call = typeof ticket === 'number' ? undefined : ticket;
    const order = call ? call.order : (ticket as number);
    if (order <= this.#lastBeforeOutage) return false;
    if (ending.verdict === 'success') {
      this.served(now);
      this.#throttle?.served(order, call?.isLive ?? true, ending.latency, now);
      if (call) this.#remember(call, ending.latency, now);
    }
    const isTurnedAway = this.#isTurnedAway(order, ending, now);
    if (call) this.#end(call, ending, now);
    const isFailure = ending.verdict === 'failure' && !ending.isExcused;
    if (isTurnedAway || (isFailure && ending.retryAfter > SOON)) this.#rejected(order, call, ending, now);
    else if (isFailure) this.#failed(call, now);
    return isTurnedAway && (!this.#probes || this.#followsGoodProbe(order, now));
  }

  /** As `ended`, for a success of a call that the pacer does not follow. */
  served(now: number): void {
    this.#memory.countServed(now);
  }

  get #isActive(): boolean {
    return this.rules.isAuto || (this.#concurrency ?? this.#throttle ?? this.#probes) !== undefined;
  }

  /** The calls that this process may have in flight. */
  get #limit(): number {
    return Math.min(this.#concurrency?.limit ?? Infinity, this.#share?.limit() ?? Infinity, this.rules.mostInFlight);
  }

  get #places(): number {
    return Math.min(this.#concurrency?.places ?? Infinity, this.#limit);
  }

  #bounds(now: number): Bounds {
    const { mostInFlight, timeout } = this.rules;
    return { ceiling: Math.min(ceilingAt(this.#ceiling, now), mostInFlight), timeout };
  }

  #nextStartAt(isLive: boolean, now: number): number {
    return Math.max(this.#throttle?.nextAt(isLive, now) ?? now, this.#share?.restsUntil() ?? now);
  }

  #hasPlace(isLive: boolean, now: number): boolean {
    return now >= this.#nextStartAt(isLive, now) && (this.#concurrency?.inFlight ?? 0) < this.#places;
  }

  /** Outside a ramp, live calls are held back only at a limit that our own waiting work is pressing on. */
  #holdsLive(now: number): boolean {
    const concurrency = this.#concurrency;
    if (this.#ramp || !concurrency || now - this.#waitingAt >= LATELY) return this.#ramp !== undefined;
    const isAtFixedLimit = concurrency.waitingInFlight > 0 && concurrency.inFlight >= this.rules.mostInFlight;
    const throttle = this.#throttle;
    const isAtServiceLimit = throttle?.rejectsLive === true && (throttle.hasQuota || concurrency.isCapped);
    return isAtFixedLimit || (isAtServiceLimit && (this.#passedOver ?? 0) < LIVE_ALONE_AFTER);
  }

  #hindranceOfLive(now: number): Hindrance | undefined {
    if (this.#throttle?.refusesLive(now)) return 'pause';
    const isHeld = this.#holdsLive(now);
    if ((!isHeld && !this.rules.isAuto) || this.#hasPlace(true, now)) return undefined;
    return isHeld ? 'briefly' : 'none';
  }

  #hindranceOfWaiting(lane: Lane, now: number): Hindrance | undefined {
    if (this.#hasPlace(false, now)) return undefined;
    if (lane === 'watcher') return 'none';
    this.#passedOver ??= 0;
    // Live calls that are not held back may never leave a place free, so waiting work takes its turn beside them.
    const goesBeside = this.owesTurn && !this.#holdsLive(now) && !this.rules.isAuto;
    return goesBeside && now >= this.#nextStartAt(false, now) ? undefined : 'none';
  }

  #forgetUnneeded(now: number): void {
    if (this.#ramp && (this.#ramp.isOver(now) || !this.rules.ramp)) this.#ramp = this.#share = undefined;
    if (!this.#ramp && !this.rules.isAuto && now - this.#waitingAt >= LONGEST_SILENCE) this.#concurrency = undefined;
    if (this.#throttle?.isForgotten(now)) this.#throttle = undefined;
  }

  /** A service that has served calls just now is as fast as usual, and so needs no probes to show that. */
  #startWhileHealthy(now: number): void {
    const isHealthy = now - this.#memory.servedAt < LONGEST_SILENCE;
    const { samples, variance, latency: usualLatency } = this.#memory.usual;
    const asUsual = isHealthy && usualLatency ? { samples, variance, usualLatency, slowdown: 1, level: 1 } : undefined;
    this.#startConcurrency(0, asUsual, now).isForWaiting = !this.rules.isAuto;
  }

  #startConcurrency(start: number, latest: Reading | undefined, now: number): Concurrency {
    const { usual } = this.#memory;
    const peak = Math.min(usual.peak, 2 * ceilingAt(this.#ceiling, now));
    this.#concurrency = new Concurrency({ ...usual, peak }, start, latest, this.#started, now);
    this.liveWait = new LiveWait(usual.latency ?? latest?.slowdown);
    return this.#concurrency;
  }

  #follow(order: number, isLive: boolean, work: Work, inFlight: number, now: number): PacedCall {
    const concurrency = this.#concurrency;
    const level = concurrency ? concurrency.inFlight + 1 : inFlight;
    const isMemorySample = this.#isAsUsual(level) && this.#memory.takesSample(now);
    const servedBefore = this.#memory.served;
    const call = {
      order,
      work,
      isLive,
      at: now,
      workedSince: now,
      level,
      servedBefore,
      isMemorySample,
      latency: undefined,
      previous: undefined,
      next: undefined,
    };
    this.#passedOver = isLive && this.#passedOver !== undefined ? this.#passedOver + 1 : undefined;
    this.#throttle?.started(order, now);
    this.#probes?.started(call);
    concurrency?.started(call, this.#places);
    return call;
  }

  /** Whether a call with `level` in flight shows the healthy service: not a cold one, nor a queue of our own making. */
  #isAsUsual(level: number): boolean {
    return !this.#ramp && !this.#probes && (!this.#concurrency?.waitingInFlight || level <= this.#concurrency.unqueued);
  }

  #remember({ level, servedBefore, isMemorySample, work }: PacedCall, latency: number, now: number): void {
    const memory = this.#memory;
    if (isMemorySample) memory.learnLatency(work.operation, latency);
    if (this.#isAsUsual(level)) memory.learnPeak(level, memory.served - servedBefore, latency, now);
  }

  #end(call: PacedCall, ending: Ending, now: number): void {
    const servedIn = ending.verdict === 'success' ? ending.latency : undefined;
    const concurrency = this.#concurrency;
    if (concurrency || this.#probes) call.work = { operation: call.work.operation };
    concurrency?.ended(call, ending, this.#bounds(now), now);
    if (servedIn !== undefined) {
      call.latency = servedIn;
      concurrency?.overload.served();
      this.#ramp?.served();
    }
    this.#probes?.ended(call);
    if (ending.verdict !== 'ignore') this.#share?.count(servedIn, concurrency?.inFlight ?? 0, now);
  }

  /**
   * A 429 always means "too fast". A 503 does if the pacer is pressing on the service, and that has served a call
   * lately. It also does while an earlier probe is still out, which will show soon enough if the service is down.
   */
  #isTurnedAway(order: number, { verdict, isUnavailable }: Ending, now: number): boolean {
    if (verdict !== 'failure' || !isUnavailable) return verdict === 'throttled';
    this.#ramp?.said503();
    const isPressing = this.#ramp?.mixes503s === true || this.rules.isAuto || now - this.#waitingAt < LATELY;
    if (!this.#probes) return isPressing && now - this.#memory.servedAt < LONGEST_WINDOW;
    return (isPressing || this.probesAtOnce > 1) && this.#followsGoodProbe(order, now);
  }

  #followsGoodProbe(order: number, now: number): boolean {
    return this.#probes?.hasEarlier(order, now - this.#memory.servedAt < LONGEST_WINDOW) === true;
  }

  #rejected(order: number, call: PacedCall | undefined, ending: Ending, now: number): void {
    const concurrency = this.#concurrency;
    this.#throttle ??= new Throttle();
    const throttle = this.#throttle;
    const level = concurrency && call ? call.level : 1;
    const overload = concurrency?.overload;
    const isLive = call?.isLive ?? true;
    const isCut =
      call &&
      !throttle.hasQuota &&
      concurrency?.overload.unserved(order, level, concurrency.inFlight, ending.retryAfter <= SOON);
    const rejection = {
      order,
      isLive,
      wasPaced: !isLive || this.#ramp !== undefined || this.rules.isAuto,
      level,
      newCap: isCut ? overload?.cap : undefined,
      servedLevel: concurrency?.levels.servedSince(now - LATELY) ?? 0,
      servedLately: this.#memory.servedLately(now),
    };
    const usualShare = throttle.rejected(rejection, ending, now);
    if (usualShare) overload?.expect(usualShare);
    if (throttle.hasQuota) overload?.lift();
  }

  #failed(call: PacedCall | undefined, now: number): void {
    this.#throttle?.failed(now);
    if (call) this.#concurrency?.overload.unserved(call.order, call.level, this.#concurrency.inFlight);
  }
}

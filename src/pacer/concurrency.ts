import { LinkedList } from '../support/linked-list.js';
import type { Usual } from './memory.js';
import { Overload } from './overload.js';
import type { Ending, PacedCall } from './paced-call.js';
import { type Reading, usualLatencyOf } from './reading.js';
import { type Bounds, Search } from './search.js';

/** A call is taken to hang when it is this many times older than the slowest served lately, but never sooner than this. */
const HANG = { slowest: 3, shortest: 250, untilKnown: 10_000 };
/** Each served call makes the slowest one count for this much of what it did. */
const SLOWEST_FADES = 0.998;
/** Only calls that start with this share of the limit in use show whether the limit is right. */
const NEAR_LIMIT = 0.75;
/**
 * If 90% of calls hit a cache, the variance is about 9, and a miss takes 1 + 9 times the mean with no queue. A round that
 * waited only so long for its slow calls would never see them queue. So it waits for this many variances.
 * Row: "hit a cache".
 */
const PATIENCE = 3;
/** The highest level at which a call was served gives way to a lower one after this long. */
const HIGHEST_LASTS = 2_000;
/** The level has risen once it is `factor` times what it was. A rise is not blamed for an outage that comes much later. */
const RISE = { factor: 1.2, blamedFor: 10_000 };

/** One process's share of a fleet's ramp. Only a circuit with a store bundles `share.ts`, which explains it. */
export interface Share {
  /** The most calls that the service handled at once from the whole fleet. */
  readonly fleetPeak: number;
  readonly since: number;
  /** Whether this process has found that the service has a quota. */
  hasQuota: boolean;
  attach(concurrency: Concurrency): void;
  /** The ramp is over for this process. */
  end(now: number): void;
  /** A call has asked for a place. */
  asked(isHeld: boolean, isLive: boolean, now: number): void;
  /** A call has started or ended. */
  moved(now: number): void;
  /** Whether the fleet needs this process to stay in its ramp, although none of its own calls is held back. */
  isNeeded(now: number): boolean;
  /** The most calls at once for the whole fleet. `mostInFlight` is the fixed limit of one process. */
  ceiling(mostInFlight: number, now: number): number;
  /** The calls that this process may have in flight, if its own search allows `window`. */
  places(window: number, isLive: boolean, now: number): number;
  /** No call may start before this. */
  restsUntil(isLive: boolean, now: number): number;
  /** The calls that the whole fleet has in flight, if this process has `own`. */
  level(own: number, now: number): number;
  /** How many calls a round of this `age` needs in place of those `planned`. It is 0 if no call should be measured now. */
  roundSize(planned: number, age: number, now: number): number;
}

/** The calls in flight, and how many there may be: the lower of what latency and what overload allow. */
export class Concurrency {
  readonly overload = new Overload();
  /** Whether the limit is for waiting work alone. Live calls may cost far more or less, and are then not measured. */
  isForWaiting = false;
  /** While it is set, levels and limits count the calls of the whole fleet. */
  share: Share | undefined;
  readonly #usual: Usual;
  #search: Search;
  /** The oldest is first. Calls that hang are taken out, since they are in no queue and must not keep others out. */
  readonly #calls = new LinkedList<PacedCall>();
  /** Calls up to this `order` started before this object was made, and are nothing to it. */
  readonly #lastEarlier: number;
  #live = 0;
  #slowest: number | undefined;
  /** When a call last started or ended. */
  #movedAt = 0;
  #highestServed = { level: 0, at: -Infinity };
  #lastRise = { level: 0, at: Infinity };

  constructor(usual: Usual, start: number, probes: Reading | undefined, lastEarlier: number, now: number) {
    this.#usual = usual;
    this.#search = new Search(usual, start, probes, now);
    this.#lastEarlier = lastEarlier;
    const latencies = [
      ...usual.operations.values(),
      usual.latency ?? 0,
      probes ? probes.slowdown * probes.usualLatency : 0,
    ];
    this.#slowest = Math.max(...latencies) * (1 + this.#search.baseline.variance) || undefined;
  }

  get inFlight(): number {
    return this.#calls.size;
  }

  get waitingInFlight(): number {
    return this.#calls.size - this.#live;
  }

  get limit(): number {
    return Math.min(Math.floor(this.#search.limit), this.overload.cap);
  }

  /** Whether the calls in flight may be why the service has gone down: they had just risen, or a ceiling held them. */
  isSuspect(ceiling: number): boolean {
    const hasJustRisen = this.#highestServed.at - this.#lastRise.at <= RISE.blamedFor + this.#hangTime();
    return hasJustRisen || ceiling < RISE.factor * this.#search.limit;
  }

  /** The highest level at which a call was served, if that was at or after `time`, and otherwise 0. */
  servedLevel(time: number): number {
    return this.#highestServed.at >= time ? this.#highestServed.level : 0;
  }

  /** Whether the service's own rejections, and not its latency, are what sets the limit. */
  get isCapped(): boolean {
    return this.overload.cap < this.#search.limit;
  }

  /** The limit, or less during a dip. That lasts until its calls are back, since later calls may slow them down. */
  get places(): number {
    return Math.min(this.#search.dip ?? Infinity, this.limit);
  }

  get search(): Search {
    return this.#search;
  }

  get unqueued(): number {
    return this.#search.unqueued;
  }

  /** When the oldest call will be taken to hang, if no call starts or ends before. */
  get stalledAt(): number {
    return this.#calls.first ? this.#movedAt + this.#hangTime() : Infinity;
  }

  /** The calls that the service has in flight, as far as is known, if this process has `own`. */
  level(own: number, now: number): number {
    return this.share?.level(own, now) ?? own;
  }

  /** Starts a new search at `limit`, as when this process takes the lead of a fleet. It may climb quickly to `peak`. */
  restart(limit: number, peak: number, slowdown: number, now: number): void {
    const { latency: usualLatency = 1, variance } = this.#usual;
    const known = { samples: 3, level: 1, usualLatency, variance, slowdown };
    this.#search = new Search({ ...this.#usual, peak }, limit, known, now);
  }

  joinFleet(share: Share): void {
    this.share = share;
    share.attach(this);
  }

  leaveFleet(now: number): void {
    this.share?.end(now);
    this.share = undefined;
  }

  /** `mostInFlight` is the fixed limit. */
  started(call: PacedCall, mostInFlight: number, isAuto: boolean): void {
    const places = Math.min(this.places, this.level(mostInFlight, call.at));
    if (isAuto) this.isForWaiting = false;
    if (this.#isSample(call, places)) this.#search.round.add(call);
    if (call.level > RISE.factor * this.#lastRise.level) this.#lastRise = { level: call.level, at: call.at };
    this.#calls.push(call);
    if (call.isLive) this.#live++;
    this.#movedAt = call.at;
    this.share?.moved(call.at);
  }

  ended(call: PacedCall, { verdict, latency }: Ending, bounds: Bounds, now: number): void {
    if (call.order <= this.#lastEarlier) return;
    const isServed = verdict === 'success';
    // How quickly a call failed says nothing of a queue. That it ran into its timeout does.
    this.#remove(call, isServed || (verdict === 'failure' && latency >= bounds.timeout) ? latency : undefined, now);
    if (isServed) {
      this.#slowest = Math.max(latency, (this.#slowest ?? 0) * SLOWEST_FADES);
      if (this.inFlight >= NEAR_LIMIT * (this.#search.limit - 1) && !(call.isLive && this.isForWaiting))
        this.#search.served(latency / usualLatencyOf(call, this.#usual), bounds);
      if (call.level >= this.servedLevel(call.at - HIGHEST_LASTS)) this.#highestServed = { level: call.level, at: now };
      const calls = this.#calls;
      while (calls.first && call.at - calls.first.at > this.#hangTime()) this.#remove(calls.first, undefined, now);
    }
    this.#endRoundIfOver(bounds, now);
    this.share?.moved(now);
  }

  /** A call that has ended was rejected or has failed. Says whether that cut the cap, to a `part` of the calls left. */
  unserved({ order, level }: PacedCall, mayBeQuota: boolean, now: number, part = 1): boolean {
    return this.overload.unserved(order, level, Math.floor(part * this.level(this.inFlight, now)), mayBeQuota);
  }

  /**
   * If every place were held by a call that hangs, nothing would ever be learnt. So after a stall the oldest call gives
   * up its place. Only one does at a time, so as not to flood a service that has merely paused.
   */
  breakStall(bounds: Bounds, now: number): void {
    const oldest = this.#calls.first;
    if (!oldest || now < this.stalledAt) return;
    // Until a first call is back, they may all just be long ones, and their age must not pass for a latency.
    if (this.#slowest === undefined) {
      this.#search.limit = Math.min(this.#search.limit + 1, bounds.ceiling);
      this.#movedAt = now;
      return;
    }
    this.#remove(oldest, now - oldest.at, now);
    this.#endRoundIfOver(bounds, now);
  }

  #hangTime(): number {
    return this.#slowest === undefined ? HANG.untilKnown : Math.max(HANG.slowest * this.#slowest, HANG.shortest);
  }

  #isSample({ level, isLive, at }: PacedCall, places: number): boolean {
    const { dip, round } = this.#search;
    const size = this.share?.roundSize(round.planned, at - round.startedAt, at);
    if (size === 0) return false;
    if (size) round.shrinkTo(size);
    if (round.isFull || (isLive && this.isForWaiting)) return false;
    if (!dip) return level >= NEAR_LIMIT * places && !this.isCapped;
    // Live calls that are not held back may keep a dip from its level. It then takes the lowest that it can get.
    return level <= dip || ((isLive || this.isForWaiting) && this.waitingInFlight === 0);
  }

  #remove(call: PacedCall, latency: number | undefined, now: number): void {
    if (!this.#calls.remove(call)) return;
    if (call.isLive) this.#live--;
    this.#movedAt = now;
    call.latency = latency;
    this.#search.round.ended(call);
  }

  #endRoundIfOver(bounds: Bounds, now: number): void {
    const { round, baseline } = this.#search;
    const slowAt = baseline.isKnown ? baseline.slowdown * (1 + PATIENCE * baseline.variance) : Infinity;
    const reading = round.read(this.#usual, slowAt, now);
    if (reading) this.#search.endRound(reading, bounds, now);
  }
}

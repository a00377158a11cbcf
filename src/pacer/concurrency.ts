import { LinkedList } from '../support/linked-list.js';
import { Levels, RISE } from './levels.js';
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
 */
const PATIENCE = 3;

/** The calls in flight, and how many there may be: the lower of what latency and what overload allow. */
export class Concurrency {
  readonly overload = new Overload();
  readonly levels = new Levels();
  /** Whether the limit is for waiting work alone. Live calls may cost far more or less, and are then not measured. */
  isForWaiting = false;
  readonly #usual: Usual;
  readonly #search: Search;
  /** The oldest is first. Calls that hang are taken out, since they are in no queue and must not keep others out. */
  readonly #calls = new LinkedList<PacedCall>();
  /** Calls up to this `order` started before this object was made, and are nothing to it. */
  readonly #lastEarlier: number;
  #live = 0;
  #slowest: number | undefined;
  /** When a call last started or ended. */
  #movedAt = 0;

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
    return !this.levels.isBorne(this.#hangTime()) || ceiling < RISE * this.#search.limit;
  }

  /** Whether the service's own rejections, and not its latency, are what sets the limit. */
  get isCapped(): boolean {
    return this.overload.cap < this.#search.limit;
  }

  /** The limit, or less during a dip. That lasts until its calls are back, since later calls may slow them down. */
  get places(): number {
    return Math.min(this.#search.dip ?? Infinity, this.limit);
  }

  get unqueued(): number {
    return this.#search.unqueued;
  }

  /** When the oldest call will be taken to hang, if no call starts or ends before. */
  get stalledAt(): number {
    return this.#calls.first ? this.#movedAt + this.#hangTime() : Infinity;
  }

  /** `places` is what this process may really have in flight, which a fixed limit or its fleet may make fewer. */
  started(call: PacedCall, places: number, isAuto: boolean): void {
    if (isAuto) this.isForWaiting = false;
    if (this.#isSample(call, places)) this.#search.round.add(call);
    this.levels.started(call.level, call.at);
    this.#calls.push(call);
    if (call.isLive) this.#live++;
    this.#movedAt = call.at;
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
      this.levels.served(call.level, call.at, now);
      const calls = this.#calls;
      while (calls.first && call.at - calls.first.at > this.#hangTime()) this.#remove(calls.first, undefined, now);
    }
    this.#endRoundIfOver(bounds, now);
  }

  /** A call that has ended was rejected or has failed. Says whether that cut the cap, to a `part` of the calls left. */
  unserved({ order, level }: PacedCall, mayBeQuota: boolean, part = 1): boolean {
    return this.overload.unserved(order, level, Math.floor(part * this.inFlight), mayBeQuota);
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

  #isSample({ level, isLive }: PacedCall, places: number): boolean {
    const { dip, round } = this.#search;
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

import { LinkedList } from '../support/linked-list.js';
import type { Usual } from './memory.js';
import { Overload } from './overload.js';
import type { Ending, PacedCall } from './paced-call.js';
import type { Reading } from './reading.js';
import { type Bounds, Search } from './search.js';

/** A call is taken to hang when it is this many times older than the slowest served lately, but never sooner than this. */
const HANG = { slowest: 3, shortest: 250, untilKnown: 10_000 };
/** Each served call makes the slowest one count for this much of what it did. */
const SLOWEST_FADES = 0.998;
/** The highest level at which a call was served gives way to a lower one after this long. */
const HIGHEST_LASTS = 2_000;
/** The share of the limit, less one place, that live calls may borrow. */
const LENDABLE = 0.25;
/** Only calls that start with this share of the limit in use show whether the limit is right. */
const NEAR_LIMIT = 0.75;

/** The calls in flight, and how many there may be: the lower of what latency and what overload allow. */
export class Concurrency {
  readonly overload = new Overload();
  readonly #usual: Usual;
  readonly #search: Search;
  /** The oldest is first. Calls that hang are taken out, since they are in no queue and must not keep others out. */
  readonly #calls = new LinkedList<PacedCall>();
  /** Calls up to this `order` started before this object was made, and are nothing to it. */
  readonly #lastEarlier: number;
  #highest = { level: 0, at: -Infinity };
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

  /** The most calls in flight with which a call was served, if that was at or after `time`, and otherwise 0. */
  highestServed(time: number): number {
    return this.#highest.at >= time ? this.#highest.level : 0;
  }

  /** Whether the service's own rejections, and not its latency, are what sets the limit. */
  get isCapped(): boolean {
    return this.overload.cap < this.#search.limit;
  }

  /** The limit, or less during a dip. That lasts until its calls are back, since later calls may slow them down. */
  get places(): number {
    return Math.min(this.#search.dip ?? Infinity, this.limit);
  }

  /**
   * How many places live calls may borrow from waiting work that is still in flight. The service then has a slightly
   * longer queue for a moment. So there are none where it might reject the calls instead, or is too small to bear them.
   */
  get lendable(): number {
    if (!this.#search.isSteady || this.isCapped) return 0;
    return Math.max(Math.min(Math.floor(LENDABLE * this.limit) - 1, this.waitingInFlight), 0);
  }

  get unqueued(): number {
    return this.#search.unqueued;
  }

  /** When the oldest call will be taken to hang, if no call starts or ends before. */
  get stalledAt(): number {
    return this.#calls.first ? this.#movedAt + this.#hangTime : Infinity;
  }

  /** `places` is what this process may really have in flight, which a fixed limit or its fleet may make fewer. */
  started(call: PacedCall, places: number): void {
    const { dip, round } = this.#search;
    // Live calls that are not held back may keep a dip from its level. It then takes the lowest that it can get.
    const isSample = dip
      ? call.level <= dip || (call.isLive && this.waitingInFlight === 0)
      : call.level >= NEAR_LIMIT * places;
    if (isSample && !round.isFull && (dip || !this.isCapped)) round.add(call);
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
      if (call.level >= this.highestServed(call.at - HIGHEST_LASTS)) this.#highest = { level: call.level, at: now };
      const calls = this.#calls;
      while (calls.first && call.at - calls.first.at > this.#hangTime) this.#remove(calls.first, undefined, now);
    }
    this.#endRoundIfOver(bounds, now);
  }

  /**
   * If every place were held by a call that hangs, nothing would ever be learnt. So after a stall the oldest call gives
   * up its place. Only one does at a time, so as not to flood a service that has merely paused.
   */
  breakStall(bounds: Bounds, now: number): void {
    const oldest = this.#calls.first;
    if (!oldest || now < this.stalledAt) return;
    this.#remove(oldest, now - oldest.at, now);
    this.#endRoundIfOver(bounds, now);
  }

  get #hangTime(): number {
    return this.#slowest === undefined ? HANG.untilKnown : Math.max(HANG.slowest * this.#slowest, HANG.shortest);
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
    const slowAt = baseline.isKnown ? baseline.slowdown * (1 + baseline.variance) : Infinity;
    const reading = round.read(this.#usual, slowAt, now);
    if (!reading) return;
    this.#search.endRound(reading, bounds, now);
  }
}

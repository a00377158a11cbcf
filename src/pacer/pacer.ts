import type { Verdict } from '../breaker/verdict.js';
import { type Link, LinkedList } from '../support/linked-list.js';
import { type Ceiling, ceilingAfter, ceilingAt } from './ceiling.js';
import { countHeldBack, countStart, createDemand, type Demand, fadePeak, roomForLive } from './demand.js';
import { addToStrain, createStrain } from './overload.js';
import { countRampCall, isRampOver, LONGEST_SILENCE, type Ramp, startRamp } from './ramp.js';
import { dropSample, finishSample, readRound, type Sample, takeSample, wantedDip } from './round.js';
import { createSearch, endRound, shed } from './search.js';

/** Waiting work gets a turn after so many live calls have gone ahead of it. */
const MOST_PASSED_OVER = 10;
/** Live calls that hold this share of the limit will not fall to a dip by themselves. */
const FULL_OF_LIVE_CALLS = 0.6;
/** A call is taken to hang, and gives up its place, after so many usual latencies, but never sooner than this. */
const HANG_LATENCIES = 10;
const SHORTEST_HANG = 250;
/** Until a round has measured it. */
const ASSUMED_LATENCY = 1_000;
/** A dip in a fleet's ramp, as a share of the usual one. */
const FLEET_DIP = 0.4;

/** Who asks for a place: a `live` call, `waiting` work that goes behind those, or a `watcher` who takes none. */
export type Lane = 'live' | 'waiting' | 'watcher';

/** What the circuit's settings ask of the pacer. They can change while it runs. */
export interface PacerRules {
  /** The fixed limit, which the pacer never passes. */
  readonly mostInFlight: number;
  /** A call's timeout, or `Infinity`. */
  readonly timeout: number;
  /** Whether live calls are held down after an outage. */
  readonly ramp: boolean;
  /** Whether live calls are held down at all times. */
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

/** A call that the pacer counts. */
export interface PacedCall extends Link<PacedCall> {
  readonly pacer: Pacer;
  readonly isLive: boolean;
  readonly at: number;
  readonly sample: Sample | undefined;
  /** How often load had been shed when it started. A call from before a cut must not cause another. */
  readonly sheds: number;
}

/**
 * Applies the pacer to a circuit's calls. It exists only while the ramp, waiting work or `'auto'` needs it,
 * and each outage brings a new one, to which the calls that hung in it are nothing.
 */
export class Pacer {
  readonly #rules: () => PacerRules;
  readonly #search = createSearch();
  readonly #strain = createStrain();
  readonly #demand: Demand;
  /** The calls in flight, oldest first. */
  readonly #calls = new LinkedList<PacedCall>();
  /** How many of them are live. */
  #live = 0;
  #ramp: Ramp | undefined;
  /** Only in a fleet's ramp. */
  #share: RampShare | undefined;
  #ceiling: Ceiling | undefined;
  #sheds = 0;
  /** The live calls that have started since waiting work was held back. */
  #passedOver: number | undefined;
  /** When a call last started or ended. */
  #movedAt = 0;
  #lastWaiterAt = -Infinity;

  constructor(rules: () => PacerRules, now: number) {
    this.#rules = rules;
    this.#demand = createDemand(now);
  }

  /** The calls that this process may have in flight. Every decision goes by it. */
  get limit(): number {
    return Math.min(Math.floor(this.#search.limit), this.#share?.limit() ?? Infinity, this.#rules().mostInFlight);
  }

  /** Whether waiting work would starve, unless it had the next place. */
  get owesTurn(): boolean {
    return this.#calls.size === this.#live && (this.#passedOver ?? 0) >= MOST_PASSED_OVER;
  }

  isRamping(now: number): boolean {
    if (this.#ramp && (isRampOver(this.#ramp, now) || !this.#rules().ramp)) {
      this.#ramp = undefined;
      this.#share = undefined;
    }
    return this.#ramp !== undefined;
  }

  isNeeded(now: number): boolean {
    return this.#holdsLiveCalls(now) || now - this.#lastWaiterAt < LONGEST_SILENCE;
  }

  /** Starts from nothing, but for the limit at which the service went down, if it did. */
  successor(isOutage: boolean, now: number): Pacer {
    const next = new Pacer(this.#rules, now);
    if (isOutage) next.#ceiling = ceilingAfter(this.#search.limitInUse, this.#ceiling, now);
    // The second climb takes the careful steps from the start.
    next.#search.hasSeenQueue = next.#ceiling !== undefined;
    return next;
  }

  circuitClosed(withRamp: boolean, share: RampShare | undefined, now: number): void {
    this.#ramp = withRamp ? startRamp(now) : undefined;
    this.#share = share;
    this.#ceiling &&= { ...this.#ceiling, since: this.#ceiling.since ?? now };
  }

  mayStart(lane: Lane, now: number): boolean {
    this.#breakStall(now);
    const holdsLive = this.#holdsLiveCalls(now);
    const isHeldBack = lane === 'live' ? this.#stopsLive(holdsLive) : this.#stopsWaiting(lane, holdsLive, now);
    const isResting = this.#restEnd(now) !== undefined;
    if (this.#ramp) countRampCall(this.#ramp, isHeldBack || isResting, now);
    if (!isHeldBack && !isResting) return true;

    if (isHeldBack) this.#search.round.isReached = true;
    return false;
  }

  /** When time alone may next make room. */
  nextChance(now: number): number {
    const stalledAt = this.#movedAt + this.#hangTime;
    return this.#restEnd(now) ?? (this.#calls.first && stalledAt > now ? stalledAt : Infinity);
  }

  started(lane: Lane, now: number): PacedCall {
    const isLive = lane === 'live';
    if (isLive) this.#live++;
    this.#passedOver = isLive && this.#passedOver !== undefined ? this.#passedOver + 1 : undefined;
    countStart(this.#demand, this.#live, this.limit);

    const sample = takeSample(this.#search.round, this.#calls.size + 1, now);
    const call = { pacer: this, isLive, at: now, sample, sheds: this.#sheds, previous: undefined, next: undefined };
    this.#calls.push(call);
    this.#movedAt = now;
    return call;
  }

  ended(call: PacedCall, verdict: Verdict, latency: number, now: number): void {
    const calls = this.#calls;
    const isServed = verdict === 'success';
    const servedIn = isServed ? latency : undefined;
    this.#free(call, servedIn, now);
    if (verdict === 'ignore') return;
    this.#share?.count(servedIn, calls.size, now);

    // Calls that this one overtook by so much are in no queue.
    while (isServed && calls.first && call.at - calls.first.at > this.#hangTime) {
      this.#free(calls.first, undefined, now);
    }
    if (call.sheds === this.#sheds && addToStrain(this.#strain, isServed, this.limit)) {
      this.#sheds++;
      shed(this.#search, calls.size);
    }
    this.#endRoundIfOver(now);
  }

  get #hangTime(): number {
    return Math.max(HANG_LATENCIES * (this.#search.latency ?? ASSUMED_LATENCY), SHORTEST_HANG);
  }

  #restEnd(now: number): number | undefined {
    const end = this.#share?.restsUntil() ?? now;
    return end > now ? end : undefined;
  }

  #holdsLiveCalls(now: number): boolean {
    return this.isRamping(now) || this.#rules().isAuto;
  }

  #stopsLive(holdsLive: boolean): boolean {
    if (this.#stopsLiveForDip(holdsLive)) return true;
    if (!holdsLive || this.#calls.size < this.limit) return false;
    countHeldBack(this.#demand, this.limit);
    return true;
  }

  /**
   * Waiting work steps aside for a dip first. If live calls still miss it, or fill the limit by themselves, one side must
   * give: the call where live calls may be held back, and otherwise the dip, which rises to meet them.
   */
  #stopsLiveForDip(holdsLive: boolean): boolean {
    const { round } = this.#search;
    const running = this.#calls.size;
    if (running + 1 <= (wantedDip(round) ?? Infinity)) return false;
    if (running - this.#live <= 1) round.grace--;
    if (holdsLive && this.#live > FULL_OF_LIVE_CALLS * this.limit) round.grace = -1;
    if (round.grace < 0 && !holdsLive) round.dip = running + 1;
    return round.grace < 0 && holdsLive;
  }

  #stopsWaiting(lane: Lane, holdsLive: boolean, now: number): boolean {
    const { limit } = this;
    const running = this.#calls.size;
    this.#lastWaiterAt = now;
    const places = Math.min(wantedDip(this.#search.round) ?? limit, limit - roomForLive(this.#demand, limit));
    if (running + 1 <= places) return false;
    if (lane === 'watcher') return true;
    this.#passedOver ??= 0;
    return !this.owesTurn || (holdsLive && running >= limit);
  }

  /**
   * With every place held by a call that hangs, nothing would ever be learnt.
   * Places are freed one at a time, so as not to flood a service that has only paused.
   */
  #breakStall(now: number): void {
    const oldest = this.#calls.first;
    if (!oldest || now < this.#movedAt + this.#hangTime) return;
    this.#free(oldest, now - oldest.at, now);
    this.#endRoundIfOver(now);
  }

  /** Without a `latency`, the call is no sample. It may have been freed already, as one that hangs. */
  #free(call: PacedCall, latency: number | undefined, now: number): void {
    if (!this.#calls.remove(call)) return;
    this.#movedAt = now;
    if (call.isLive) this.#live--;
    if (!call.sample) return;
    if (latency === undefined) dropSample(call.sample);
    else finishSample(call.sample, latency);
  }

  #endRoundIfOver(now: number): void {
    const reading = readRound(this.#search.round, now);
    if (!reading) return;
    const { mostInFlight, timeout } = this.#rules();
    // A limit far above the share would be unproved when the ramp ends.
    const nearShare = 2 * (this.#share?.limit() ?? Infinity);
    const ceiling = Math.min(ceilingAt(this.#ceiling, now), nearShare, mostInFlight);
    endRound(this.#search, reading, { ceiling, timeout }, now);
    const { round } = this.#search;
    // The other processes do not dip with this one, so it must go deeper to drain the queue.
    if (this.#share && round.dip) round.dip = Math.max(round.dip * FLEET_DIP, 1);
    fadePeak(this.#demand, now);
  }
}

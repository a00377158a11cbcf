import { type Ceiling, ceilingAfter, ceilingAt } from '../breaker/ceiling.js';
import { countHeldBack, countStart, createDemand, type Demand, fadePeak, roomForLive } from '../breaker/demand.js';
import { createPacer, endRound, shed } from '../breaker/pacer.js';
import { countRampCall, isRampOver, LONGEST_SILENCE, type Ramp, startRamp } from '../breaker/ramp.js';
import { dropSample, finishSample, readRound, type Sample, takeSample, wantedDip } from '../breaker/round.js';
import { addToStrain, createStrain } from '../breaker/strain.js';
import type { Verdict } from '../breaker/verdict.js';
import type { FleetLink, RampShare } from '../fleet/link.js';
import { Chain, type Link } from './chain.js';
import { CircuitBusyError } from './errors.js';
import { mostInFlight } from './settings.js';
import type { Wiring } from './wiring.js';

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

/** A call that the pacer counts. */
export interface Paced extends Link<Paced> {
  readonly owner: Pacing;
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
export class Pacing {
  readonly #wiring: Wiring;
  readonly #pacer = createPacer();
  readonly #strain = createStrain();
  readonly #demand: Demand;
  /** The calls in flight, oldest first. */
  readonly #calls = new Chain<Paced>();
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
  #busy: CircuitBusyError | undefined;

  constructor(wiring: Wiring, now: number) {
    this.#wiring = wiring;
    this.#demand = createDemand(now);
  }

  /** The calls that this process may have in flight. Every decision goes by it. */
  get limit(): number {
    return Math.min(
      Math.floor(this.#pacer.limit),
      this.#share?.limit() ?? Infinity,
      mostInFlight(this.#wiring.settings),
    );
  }

  /** Whether waiting work would starve, unless it had the next place. */
  get owesTurn(): boolean {
    return this.#calls.size === this.#live && (this.#passedOver ?? 0) >= MOST_PASSED_OVER;
  }

  isRamping(now: number): boolean {
    if (this.#ramp && (isRampOver(this.#ramp, now) || !this.#wiring.settings.ramp)) {
      this.#ramp = undefined;
      this.#share = undefined;
    }
    return this.#ramp !== undefined;
  }

  isNeeded(now: number): boolean {
    return this.#holdsLiveCalls(now) || now - this.#lastWaiterAt < LONGEST_SILENCE;
  }

  /** Starts from nothing, but for the limit at which the service went down, if it did. */
  successor(isOutage: boolean, now: number): Pacing {
    const next = new Pacing(this.#wiring, now);
    if (isOutage) next.#ceiling = ceilingAfter(this.#pacer.limitInUse, this.#ceiling, now);
    // The second climb takes the careful steps from the start.
    next.#pacer.hasSeenQueue = next.#ceiling !== undefined;
    return next;
  }

  circuitClosed(withRamp: boolean, fleet: FleetLink | undefined, now: number): void {
    this.#ramp = withRamp ? startRamp(now) : undefined;
    this.#share = withRamp ? fleet?.shareRamp(now) : undefined;
    this.#ceiling &&= { ...this.#ceiling, since: this.#ceiling.since ?? now };
  }

  /** Why one more call cannot start. */
  refusal(lane: Lane, now: number): CircuitBusyError | undefined {
    this.#breakStall(now);
    const holdsLive = this.#holdsLiveCalls(now);
    const isHeldBack = lane === 'live' ? this.#stopsLive(holdsLive) : this.#stopsWaiting(lane, holdsLive, now);
    const isResting = this.#restEnd(now) !== undefined;
    if (this.#ramp) countRampCall(this.#ramp, isHeldBack || isResting, now);
    if (!isHeldBack && !isResting) return undefined;

    if (isHeldBack) this.#pacer.round.isReached = true;
    this.#busy ??= new CircuitBusyError(this.#wiring.name, 'the service has as many calls as it can take for now');
    return this.#busy;
  }

  /** When time alone may next make room. */
  nextChance(now: number): number {
    const stalledAt = this.#movedAt + this.#hangTime;
    return this.#restEnd(now) ?? (this.#calls.first && stalledAt > now ? stalledAt : Infinity);
  }

  enter(lane: Lane, now: number): Paced {
    const isLive = lane === 'live';
    if (isLive) this.#live++;
    this.#passedOver = isLive && this.#passedOver !== undefined ? this.#passedOver + 1 : undefined;
    countStart(this.#demand, this.#live, this.limit);

    const sample = takeSample(this.#pacer.round, this.#calls.size + 1, now);
    const call = { owner: this, isLive, at: now, sample, sheds: this.#sheds, previous: undefined, next: undefined };
    this.#calls.push(call);
    this.#movedAt = now;
    return call;
  }

  leave(call: Paced, verdict: Verdict, latency: number, now: number): void {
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
      shed(this.#pacer, calls.size);
    }
    this.#endRoundIfOver(now);
  }

  get #hangTime(): number {
    return Math.max(HANG_LATENCIES * (this.#pacer.latency ?? ASSUMED_LATENCY), SHORTEST_HANG);
  }

  #restEnd(now: number): number | undefined {
    const end = this.#share?.restsUntil() ?? now;
    return end > now ? end : undefined;
  }

  #holdsLiveCalls(now: number): boolean {
    return this.isRamping(now) || this.#wiring.settings.limit.concurrency === 'auto';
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
    const { round } = this.#pacer;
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
    const places = Math.min(wantedDip(this.#pacer.round) ?? limit, limit - roomForLive(this.#demand, limit));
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
  #free(call: Paced, latency: number | undefined, now: number): void {
    if (!this.#calls.remove(call)) return;
    this.#movedAt = now;
    if (call.isLive) this.#live--;
    if (!call.sample) return;
    if (latency === undefined) dropSample(call.sample);
    else finishSample(call.sample, latency);
  }

  #endRoundIfOver(now: number): void {
    const reading = readRound(this.#pacer.round, now);
    if (!reading) return;
    const { settings } = this.#wiring;
    // A limit far above the share would be unproved when the ramp ends.
    const nearShare = 2 * (this.#share?.limit() ?? Infinity);
    const ceiling = Math.min(ceilingAt(this.#ceiling, now), nearShare, mostInFlight(settings));
    endRound(this.#pacer, reading, { ceiling, timeout: settings.timeout || Infinity }, now);
    const { round } = this.#pacer;
    // The other processes do not dip with this one, so it must go deeper to drain the queue.
    if (this.#share && round.dip) round.dip = Math.max(round.dip * FLEET_DIP, 1);
    fadePeak(this.#demand, now);
  }
}

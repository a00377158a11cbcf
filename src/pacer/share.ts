import { type Ceiling, ceilingAfter, ceilingAt } from './ceiling.js';
import { LATELY, type RampShare } from './limits.js';
import { RESOLUTION, type Usual } from './memory.js';
import type { Ending, PacedCall } from './paced-call.js';
import { type Reading, usualLatencyOf } from './reading.js';
import { FIRST_LIMIT, mayResume, RESUMES_WITHIN } from './search.js';

/** Spreads the first calls when no probe has been timed, as after a hold. */
const ASSUMED_LATENCY = 100;
/** Well under the silence that ends a ramp. */
const LONGEST_REST = 30_000;

/** Recent latency over the baseline: the share grows under the first, and shrinks over the second. */
const NO_QUEUE = 1.4;
const QUEUE = 1.8;
/** The most places that one call adds to the share of a slow service, or takes away. A small share at most doubles or halves. */
const GAIN = 0.5;
const LOSS = 0.5;
/** A share grows no further past the calls in flight than this factor. */
const HEADROOM = 2;

/** How far a place's call moves the recent latency. */
const RECENT_WEIGHT = 0.5;
/** The baseline is the mean of the probes, which count as so many calls, and of the process's first calls. */
const PROBES_WEIGHT = 2;
const FIRST_CALLS = 4;
/**
 * After those it drifts. It falls quickly, as a service does that warms up. It rises slowly, or it would come to hide a
 * queue. Only a share that has shrunk to its least lets it rise quickly, since the service may be slower for good.
 */
const DRIFT = { quick: 0.04, slow: 0.005 };

/** A process's calls at once pass their mean by up to so many standard deviations by chance. Beyond that it makes batches. */
const CHANCE = 3;

/** After a fall with a queue, the load was almost surely the cause, and half of it keeps the service busy. So the ceiling lifts slowly. */
const DOUBLING_TIME_AFTER_QUEUE = 80_000;

/** An outage that began in a fleet's ramp. */
export interface Fall {
  /** The calls that the whole fleet had in flight. */
  readonly level: number;
  /** It bounds them in the next ramp. */
  readonly ceiling: Omit<Ceiling, 'since'> | undefined;
}

/** The processes that ramp up together, and the most calls that the service bore from all of them at once. */
export interface Fleet {
  readonly size: number;
  readonly peak: number;
  /** How their last ramp ended, if it ended in an outage. */
  readonly fall: Fall | undefined;
  /** Whether the service went down soon after its last recovery, so that the fleet's ramp may have been the cause. */
  readonly isRelapse: boolean;
}

/**
 * One process's part of a fleet's ramp. Pacers cannot divide a service by themselves: none goes under one call, and each
 * takes the others' queue for the service's own latency. Shares all start from the probes' latency, which met no queue.
 *
 * Say that eight processes had 80 calls at once between them. If the probes are as fast as before, each resumes with 5
 * places. If they are slower, each starts with a quarter of a place: it makes one call, and rests three times as long.
 */
export class Share implements RampShare {
  readonly fleetPeak: number;
  readonly since: number;
  /** The successes a millisecond that the whole fleet has lately had. The fleet keeps it up to date. */
  fleetRate = 0;
  readonly #ceiling: Ceiling | undefined;
  #failedAt = -Infinity;
  /** This process's calls in flight as the last one was served. */
  #level = 0;
  readonly #usual: Usual;
  readonly #isRelapse: boolean;
  readonly #fewestPlaces: number;
  /** If it resumes, this is its part of what the service bore. It climbs that far whatever the demand. */
  readonly #borne: number;
  /** The calls that it may have in flight, on average. */
  #places: number;
  #restsUntil: number;
  /** Logarithms of slowdowns. */
  #baseline: number;
  #recent: number;
  /** How many calls the baseline rests on. */
  #weight: number;

  /** `random` places its first call, so that the processes do not start together. */
  constructor(usual: Usual, probes: Reading | undefined, fleet: Fleet, random: number, now: number) {
    this.#usual = usual;
    this.fleetPeak = fleet.peak;
    this.#ceiling = fleet.fall?.ceiling && { ...fleet.fall.ceiling, since: now };
    this.since = now;
    this.#isRelapse = fleet.isRelapse;
    this.#borne = mayResume(usual, probes) ? partOf(fleet, usual.peak) : 0;
    this.#fewestPlaces = FIRST_LIMIT / fleet.size / 2;
    // A small service may have fallen under the very first calls. If it is cold again, they come half as often.
    const isFragile = fleet.fall !== undefined && !mayResume(usual, probes);
    this.#places = isFragile ? this.#fewestPlaces : Math.max(FIRST_LIMIT / fleet.size, this.#borne / 2);
    this.#baseline = this.#recent = Math.log(probes?.slowdown ?? (usual.latency ? 1 : ASSUMED_LATENCY));
    this.#weight = probes ? PROBES_WEIGHT : 0;
    this.#restsUntil = now + random * this.#rest();
  }

  /** How long its recent calls took, if they were of the usual cost. */
  get latency(): number {
    return Math.exp(this.#recent) * (this.#usual.latency ?? 1);
  }

  /** The circuit has opened. That is a fall if this process's calls have just failed while they kept to this share. */
  fall(now: number): Fall | undefined {
    if (now - this.#failedAt > LATELY) return undefined;
    const level = this.#fleetLevel();
    const ceiling = ceilingAfter(level, this.#ceiling, now);
    const least = this.#usual.latency && this.#recent > Math.log(QUEUE) ? DOUBLING_TIME_AFTER_QUEUE : 0;
    return { level, ceiling: ceiling && { start: ceiling.start, doublingTime: Math.max(ceiling.doublingTime, least) } };
  }

  limit(): number {
    return Math.max(Math.floor(this.#places), 1);
  }

  restsUntil(): number {
    return this.#restsUntil;
  }

  ended(call: PacedCall, { verdict, latency, isUnavailable }: Ending, running: number, now: number): void {
    if (verdict === 'failure') this.#failedAt = now;
    if (verdict === 'success') this.#level = running + 1;
    // A call that was turned away met no queue. The pacer's own cap and rate deal with it.
    if (verdict === 'ignore' || verdict === 'throttled' || isUnavailable) return;
    const places = this.#places;
    const queueing =
      verdict === 'success' ? this.#learn((latency + RESOLUTION) / usualLatencyOf(call, this.#usual)) : Infinity;
    const isWanted = places < Math.max(this.#borne, HEADROOM * (running + 1));
    const ceiling = ceilingAt(this.#ceiling, now);
    // Calls that are as fast as on the healthy service are in no queue, however many the other processes make.
    const isOverCeiling = this.#fleetLevel() > ceiling && !this.#isAsFastAsUsual();
    if (queueing > QUEUE || isOverCeiling)
      this.#places = Math.max(places - Math.min(places / 2, LOSS), this.#fewestPlaces);
    else if (queueing < NO_QUEUE && isWanted) this.#places = Math.min(places + Math.min(places, this.#gain()), ceiling);
    this.#restsUntil = now + this.#rest();
  }

  /** A share that has resumed doubles with each round of calls, while they are as fast as on the healthy service. */
  #gain(): number {
    return this.#borne > 0 && this.#isAsFastAsUsual() ? 1 : GAIN;
  }

  /** The calls that the whole fleet has in flight, by Little's law. They are at least this process's own. */
  #fleetLevel(): number {
    return Math.max(this.fleetRate * this.latency, this.#level);
  }

  #isAsFastAsUsual(): boolean {
    return this.#recent < Math.log(RESUMES_WITHIN);
  }

  /** With under one place, it makes one call at a time, and rests for this long after each. */
  #rest(): number {
    return Math.min(this.latency * Math.max(1 / this.#places - 1, 0), LONGEST_REST);
  }

  /** Returns how many times longer recent calls took than they would have with no queue. */
  #learn(slowdown: number): number {
    const log = Math.log(slowdown);
    const width = Math.max(this.#places, 1);
    const weight = ++this.#weight;
    this.#recent += (log - this.#recent) * (weight === 1 ? 1 : RECENT_WEIGHT / Math.sqrt(width));
    const drift = log < this.#baseline || this.#places <= this.#fewestPlaces ? DRIFT.quick : DRIFT.slow;
    // On a very small service even the first calls meet a queue. So after a relapse they may only lower the baseline.
    const isSuspect = this.#isRelapse && this.#usual.latency !== undefined && log > this.#baseline;
    this.#baseline += (log - this.#baseline) * (weight <= FIRST_CALLS && !isSuspect ? 1 / weight : drift / width);
    // A few lucky calls must not make the usual latency look like a queue.
    return Math.exp(this.#recent - (this.#usual.latency ? Math.max(this.#baseline, 0) : this.#baseline));
  }
}

/** A process's part of its fleet's peak. It is an even part, unless its `own` peak is higher than chance would explain. */
function partOf({ size, peak }: Fleet, own: number): number {
  const even = peak / size;
  return Math.min(Math.max(even, own - CHANCE * Math.sqrt(even)), peak, own);
}

import type { Usual } from './memory.js';
import type { Reading } from './reading.js';

/** Before any call is timed, a service that has been down is expected to be somewhat slow, and calls to vary somewhat. */
const PRIOR = { slowdown: 2, uncertainty: 0.12, variance: 0.12, varianceSamples: 2 };
/** The variance rests on at most this many samples. */
const MOST_SAMPLES = 128;

/** Within this factor of its usual latency, a service is warm, and its speed is not expected to change. */
const WARM_WITHIN = 1.35;
/** How much the uncertainty grows in a second. */
const DRIFT = { cold: 0.01, warm: 0.001 };
/** A round that differs from the baseline by this many standard errors does not differ by chance. */
const SURE = 2.5;

/**
 * The slowdown of calls that meet no queue. It is a Kalman filter: each reading moves it by as much as the reading is
 * more certain than it is. The lowest latency ever seen would not do, since that starves a service whose calls vary.
 */
export class Baseline {
  slowdown = PRIOR.slowdown;
  /** The variance of one call's slowdown, over the square of the mean. */
  variance = PRIOR.variance;
  #varianceSamples = PRIOR.varianceSamples;
  /** The variance of `slowdown` itself, on the same scale. */
  #uncertainty: number;
  readonly #hasUsual: boolean;

  constructor({ latency, variance, samples }: Usual) {
    this.#hasUsual = latency !== undefined;
    this.#uncertainty = this.#hasUsual ? PRIOR.uncertainty : Infinity;
    this.#learnVariance(variance, samples);
  }

  get isKnown(): boolean {
    return this.#uncertainty < Infinity;
  }

  get isWarm(): boolean {
    return this.#hasUsual && this.slowdown < WARM_WITHIN && this.slowdown > 1 / WARM_WITHIN;
  }

  /**
   * The standard error of a reading's slowdown, as a share of it. With `isOfBoth` it includes the baseline's own.
   * Row: "100 calls of 30–90 s".
   */
  noise({ samples }: Reading, isOfBoth: boolean): number {
    const ofReading = this.variance / samples;
    return Math.sqrt(ofReading + (isOfBoth ? Math.min(this.#uncertainty, ofReading) : 0));
  }

  /** Makes the baseline less certain, for the time that has passed and for anything else that casts doubt on it. */
  age(ms: number, doubt: number): void {
    const drift = ((this.isWarm ? DRIFT.warm : DRIFT.cold) * ms) / 1_000;
    if (this.isKnown) this.#uncertainty = Math.min(this.#uncertainty + drift + doubt, 1);
  }

  /** Whether a reading differs by more than chance. If so the baseline is wrong, and the next `learn` moves it far. */
  isRefutedBy({ slowdown, samples }: Reading): boolean {
    const unexplained = (1 - slowdown / this.slowdown) ** 2 - (SURE ** 2 * this.variance) / samples;
    this.#uncertainty = Math.max(this.#uncertainty, Math.min(unexplained, 1));
    return unexplained > 0;
  }

  /** Takes in the probes. If they are far slower than expected, the expectation must not pull the baseline under them. */
  learnFirst(probes: Reading): void {
    if (probes.slowdown > this.slowdown) this.isRefutedBy(probes);
    this.learn(probes);
  }

  /** Takes in a reading that met no queue. */
  learn({ slowdown, variance, samples }: Reading): void {
    this.#learnVariance(variance, samples);
    const noise = this.variance / samples + Number.EPSILON;
    const gain = 1 / (1 + noise / this.#uncertainty);
    this.slowdown += gain * (slowdown - this.slowdown);
    this.#uncertainty = gain * noise;
  }

  #learnVariance(variance: number, samples: number): void {
    const weight = Math.max(samples - 1, 0);
    this.variance += ((variance - this.variance) * weight) / (this.#varianceSamples + weight);
    this.#varianceSamples = Math.min(this.#varianceSamples + weight, MOST_SAMPLES);
  }
}

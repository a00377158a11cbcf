import { LruMap } from '../support/lru-map.js';

/** This is added to every latency, so that calls which take too little time to measure all tie. */
export const RESOLUTION = 0.25;

/** A mean rests on at most this many samples. At the longest gap between samples, that is about a minute. */
const MOST_SAMPLES = 256;
/** The first calls are all samples. After them the gap between samples grows, so that timing costs calls little. */
const FIRST_SAMPLES = 16;
const GAP_PER_SAMPLE = 4;
const LONGEST_GAP = 250;

/** Past this many operations, a new one replaces the one that was sampled longest ago. */
const MOST_OPERATIONS = 100;

/** The peak is the higher of those in this span and in the last one that had calls. */
const PEAK_SPAN = 600_000;
/** Calls that took more than this many times the usual latency were queued, and so count for less of the peak. */
const QUEUED_ABOVE = 2;

/** How the service behaved while it was healthy. */
export interface Usual {
  /** The most calls that it handled at once. */
  readonly peak: number;
  /** The mean latency. It is missing if no healthy call has been timed. */
  readonly latency: number | undefined;
  /** The mean latency of each operation. */
  readonly operations: ReadonlyMap<string | undefined, number>;
  /** The variance of a call's latency around its operation's mean, over the square of `latency`. */
  readonly variance: number;
  readonly samples: number;
}

interface Mean {
  latency: number;
  samples: number;
}

/** Watches a healthy service, at little cost to each call. */
export class Memory {
  /** How many calls the service has served. */
  served = 0;
  servedAt = -Infinity;
  /** A call that starts at or after this time should be timed. */
  nextSampleAt = -Infinity;
  #sampled = 0;
  readonly #all: Mean = { latency: 0, samples: 0 };
  #squaredDeviation = 0;
  #operations: LruMap<string, Mean> | undefined;
  #peak = 0;
  #earlierPeak = 0;
  #peakSince = -Infinity;
  /** The values of `served` at the start of this second and of the one before. */
  #servedBySecond = 0;
  #servedByLastSecond = 0;
  #secondEnd = -Infinity;

  get peak(): number {
    return Math.max(this.#peak, this.#earlierPeak);
  }

  /** The mean latency, if a healthy call has been timed. */
  get latency(): number | undefined {
    return this.#all.samples > 0 ? this.#all.latency : undefined;
  }

  /** A copy, which later samples do not change. */
  get usual(): Usual {
    const { latency, samples } = this.#all;
    return {
      peak: this.peak,
      latency: this.latency,
      operations: new Map([...(this.#operations ?? [])].map(([name, mean]) => [name, mean.latency])),
      variance: samples > 0 ? this.#squaredDeviation / latency ** 2 : 0,
      samples,
    };
  }

  countServed(now: number): void {
    if (now >= this.#secondEnd) this.#startSecond(now);
    this.served++;
    this.servedAt = now;
  }

  /** The calls served in the last one to two seconds. */
  servedLately(now: number): number {
    if (now >= this.#secondEnd) this.#startSecond(now);
    return this.served - this.#servedByLastSecond;
  }

  /** Whether a call that starts now is a sample. If it is, the next one is due later. */
  takesSample(now: number): boolean {
    if (now < this.nextSampleAt) return false;
    this.nextSampleAt = now + Math.min(GAP_PER_SAMPLE * Math.max(++this.#sampled - FIRST_SAMPLES, 0), LONGEST_GAP);
    return true;
  }

  /** Whether a call that starts with `level` in flight would be a new peak, if it were served. */
  mayBePeak(level: number): boolean {
    return level > this.#peak;
  }

  /**
   * Notes a served call that started with `level` in flight, while `servedMeanwhile` calls were served, itself included.
   * Calls that hang or queue at the start of an outage raise the first number, but not the second.
   */
  learnPeak(level: number, servedMeanwhile: number, latency: number, now: number): void {
    if (now - this.#peakSince >= PEAK_SPAN) {
      this.#earlierPeak = this.#peak;
      this.#peak = 0;
      this.#peakSince = now;
    }
    const inTime = Math.min((QUEUED_ABOVE * (this.#all.latency || Infinity)) / (latency + RESOLUTION), 1);
    this.#peak = Math.max(this.#peak, Math.min(level, Math.ceil(servedMeanwhile * inTime)));
  }

  learnLatency(operation: string | undefined, measured: number): void {
    const latency = measured + RESOLUTION;
    add(this.#all, latency);
    const mean = operation === undefined ? this.#all : add(this.#meanOf(operation), latency);
    this.#squaredDeviation += ((latency - mean.latency) ** 2 - this.#squaredDeviation) / this.#all.samples;
  }

  /** Takes another process's memory, if that rests on more samples than this one. Returns whether it does. */
  inherit({ peak, latency, operations, variance, samples }: Usual, now: number): boolean {
    if (latency === undefined || samples <= this.#all.samples) return false;
    Object.assign(this.#all, { latency, samples });
    this.#squaredDeviation = variance * latency ** 2;
    for (const [name, latency] of operations) if (name) Object.assign(this.#meanOf(name), { latency, samples });
    this.#peak = Math.max(this.peak, peak);
    this.#peakSince = now;
    return true;
  }

  /** The service went down again under a load that it once handled, so it is trusted with no more than `most`. */
  lowerPeak(most: number): void {
    this.#peak = Math.min(this.peak, most);
    this.#earlierPeak = 0;
  }

  #startSecond(now: number): void {
    this.#servedByLastSecond = now < this.#secondEnd + 1_000 ? this.#servedBySecond : this.served;
    this.#servedBySecond = this.served;
    this.#secondEnd = now + 1_000;
  }

  #meanOf(operation: string): Mean {
    this.#operations ??= new LruMap(MOST_OPERATIONS);
    return this.#operations.use(operation, () => ({ latency: 0, samples: 0 }));
  }
}

function add(mean: Mean, latency: number): Mean {
  mean.samples = Math.min(mean.samples + 1, MOST_SAMPLES);
  mean.latency += (latency - mean.latency) / mean.samples;
  return mean;
}

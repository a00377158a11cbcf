import type { Reading } from './round.js';

/** The most samples that the past weighs as, so that the baseline follows a service as it changes. */
const MEMORY = 16;
/** In standard errors: a round up to so much slower than the baseline may be chance, and one so much faster is not. */
const SLOWER_BY_CHANCE = 1.3;
const TRULY_FASTER = 0.5;
/** The least part of the way that it moves, towards a round that was truly faster and towards a light one. */
const LEAST_FALL = 0.65;
const LEAST_LIGHT_MOVE = 0.5;
/** Where latencies vary, the quick calls set the baseline, and the shortest wait would look like a long queue. */
const ALLOWANCE_PER_VARIANCE = 0.3;
const LARGEST_ALLOWANCE = 2.5;

/**
 * The latency of a call that meets no queue. It is an average: the lowest latency ever seen would starve
 * a noisy service. Updated in place.
 */
export interface Baseline {
  latency: number;
  /** Of the latencies' logarithms. */
  variance: number;
  /** How many samples it rests on. */
  weight: number;
}

/** What is known of a queue in a round: there was `none`, one is `unseen` so far, or one is `likely`. */
export type Queue = 'none' | 'unseen' | 'likely';

export function createBaseline(): Baseline {
  return { latency: 1, variance: 0.25, weight: 0 };
}

/** The standard error of the logarithm of a round's latency over the baseline. */
export function noise({ variance, weight }: Baseline, { samples }: Reading): number {
  return weight === 0 ? 0 : Math.sqrt(variance / samples + variance / weight);
}

/** Any round can show that the baseline is too high, but only one with no queue that it is too low. */
export function learnLatency(baseline: Baseline, reading: Reading, queue: Queue): void {
  const gap = Math.log(reading.latency / baseline.latency);
  const error = noise(baseline, reading);
  let move = reading.samples / (reading.samples + baseline.weight);

  if (queue === 'none') move = Math.max(move, LEAST_LIGHT_MOVE);
  else if (gap < -TRULY_FASTER * error) move = Math.max(move, LEAST_FALL);
  else if (baseline.weight > 0 && gap > (queue === 'unseen' ? SLOWER_BY_CHANCE * error : 0)) return;

  baseline.latency *= Math.exp(move * gap);
  baseline.weight = Math.min(baseline.weight + reading.samples, MEMORY);
}

/** Only for a round with no queue, since a queue evens latencies out. */
export function learnVariance(baseline: Baseline, { variance, samples }: Reading): void {
  baseline.variance += ((variance - baseline.variance) * samples) / (samples + MEMORY);
}

/** How many times longer a round's calls took than they would have with no queue. */
export function queueingIn({ latency }: Reading, baseline: Baseline): number {
  const allowance = Math.min(Math.exp(ALLOWANCE_PER_VARIANCE * baseline.variance), LARGEST_ALLOWANCE);
  return latency / (baseline.latency * allowance);
}

import { RESOLUTION } from './reading.js';
import { FIRST_LIMIT } from './search.js';

/** Spreads the first calls when no probe has been timed, as after a hold. */
const ASSUMED_LATENCY = 100;
/** Well under the silence that ends a ramp. */
const LONGEST_REST = 30_000;

/** Recent latency over the baseline: the share grows under the first, and shrinks over the second. */
const NO_QUEUE = 1.4;
const QUEUE = 1.8;
/** The most places that one call adds or takes away. A small share at most doubles or halves. */
const GAIN = 0.5;
const LOSS = 0.5;
/** A share grows no further past the calls in flight than this factor. */
const HEADROOM = 2;

/** How far a place's call moves the recent latency. */
const RECENT_WEIGHT = 0.5;
/** The baseline is the mean of the probes, which count as so many calls, and of the process's first calls. */
const PROBES_WEIGHT = 2;
const FIRST_CALLS = 4;
/** After those it drifts, so that a service which is slower for good does not hold the share down for ever. */
const DRIFT = 0.02;

/**
 * One process's part of a fleet's ramp. Pacers cannot divide a service by themselves: none goes under one call, and each
 * takes the others' queue for the service's own latency. Shares all start from the probes' latency, which met no queue.
 * Updated in place.
 */
export interface Share {
  /** The calls that it may have in flight, on average. Under 1, it makes one at a time and rests after each. */
  places: number;
  readonly fewestPlaces: number;
  restsUntil: number;
  /** Logarithms of latencies. */
  baseline: number;
  recent: number;
  /** How many calls the baseline rests on. */
  weight: number;
}

/** The share of one of `size` processes. `random` places its first call, so that they do not start together. */
export function createShare(size: number, probeLatency: number | undefined, random: number, now: number): Share {
  const baseline = logOf(probeLatency ?? ASSUMED_LATENCY);
  const places = FIRST_LIMIT / size;
  const weight = probeLatency === undefined ? 0 : PROBES_WEIGHT;
  const share = { places, fewestPlaces: places / 2, restsUntil: now, baseline, recent: baseline, weight };
  share.restsUntil += random * restOf(share);
  return share;
}

/** Counts a call that ended beside `running` others. One that was not served has no `latency`. */
export function countSharedCall(share: Share, latency: number | undefined, running: number, now: number): void {
  const { places, fewestPlaces } = share;
  const queueing = latency === undefined ? Infinity : learn(share, latency);
  if (queueing > QUEUE) share.places = Math.max(places - Math.min(places / 2, LOSS), fewestPlaces);
  else if (queueing < NO_QUEUE && places < HEADROOM * (running + 1)) share.places += Math.min(places, GAIN);
  share.restsUntil = now + restOf(share);
}

/** Returns how many times longer recent calls took than they would have with no queue. */
function learn(share: Share, latency: number): number {
  const log = logOf(latency);
  const width = Math.max(share.places, 1);
  share.weight++;
  share.recent += (log - share.recent) * (share.weight === 1 ? 1 : RECENT_WEIGHT / Math.sqrt(width));
  share.baseline += (log - share.baseline) * (share.weight <= FIRST_CALLS ? 1 / share.weight : DRIFT / width);
  return Math.exp(share.recent - share.baseline);
}

function restOf({ places, recent }: Share): number {
  return Math.min(Math.exp(recent) * Math.max(1 / places - 1, 0), LONGEST_REST);
}

function logOf(latency: number): number {
  return Math.log(latency + RESOLUTION);
}

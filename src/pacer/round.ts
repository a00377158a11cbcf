/** Added to every latency, so that calls which take no time, or too little to measure, all tie. */
const RESOLUTION = 0.25;

/** A round does not wait for its slowest calls once this share of them is back. */
const QUORUM = 0.9;

/**
 * So many calls, chosen as they start: choosing them as they end would favour the quick ones.
 * Latencies are summed as logarithms, so that one straggler cannot outweigh the rest. Updated in place.
 */
export interface Round {
  readonly size: number;
  /** In a dip, only calls that start with at most this many in flight are samples. */
  dip: number | undefined;
  /** Whether the limit held a call back. */
  isReached: boolean;
  /** The live calls that may still miss the dip, once waiting work has stepped aside. Under 0, one side must give. */
  grace: number;
  started: number;
  finished: number;
  /** The sum of the samples' levels. */
  levels: number;
  /** The sum of the unfinished samples' start times. */
  starts: number;
  /** The sums of the finished samples' logarithms, and of their squares. */
  logs: number;
  squaredLogs: number;
}

/** One of a round's calls. Its `level` is the calls in flight as it started, itself included. */
export interface Sample {
  readonly round: Round;
  readonly level: number;
  readonly at: number;
}

/** What a round found. */
export interface Reading {
  readonly samples: number;
  /** The geometric mean. */
  readonly latency: number;
  /** Of the latencies' logarithms. */
  readonly variance: number;
  /** The mean of the samples' levels. */
  readonly level: number;
}

export function logOf(latency: number): number {
  return Math.log(latency + RESOLUTION);
}

export function createRound(size: number, dip?: number): Round {
  return {
    size,
    dip,
    isReached: false,
    grace: 2 * (dip ?? 0),
    started: 0,
    finished: 0,
    levels: 0,
    starts: 0,
    logs: 0,
    squaredLogs: 0,
  };
}

/** The level to which calls should fall, while a dip lacks samples. */
export function wantedDip({ dip, started, size }: Round): number | undefined {
  return started < size ? dip : undefined;
}

export function takeSample(round: Round, level: number, now: number): Sample | undefined {
  if (round.started >= round.size || level > (round.dip ?? Infinity)) return undefined;
  round.started++;
  round.levels += level;
  round.starts += now;
  return { round, level, at: now };
}

export function finishSample({ round, at }: Sample, latency: number): void {
  const log = logOf(latency);
  round.finished++;
  round.starts -= at;
  round.logs += log;
  round.squaredLogs += log * log;
}

/** Leaves the place to another call. How fast a call failed says nothing of a queue. */
export function dropSample({ round, level, at }: Sample): void {
  round.started--;
  round.levels -= level;
  round.starts -= at;
}

/** Nothing, until the round is over. */
export function readRound(round: Round, now: number): Reading | undefined {
  const { size, started, finished, logs } = round;
  if (started < size || finished < QUORUM * size) return undefined;

  // Stragglers count as their age so far, but only once that marks them as slow.
  const mean = logs / finished;
  const stragglers = size - finished;
  const age = stragglers > 0 ? logOf(Math.max(now - round.starts / stragglers, 0)) : mean;
  if (age < mean) return undefined;
  return {
    samples: size,
    latency: Math.exp((logs + stragglers * age) / size),
    variance: Math.max(round.squaredLogs - logs * mean, 0) / (finished - 1),
    level: round.levels / size,
  };
}

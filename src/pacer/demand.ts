/** The mean looks back over a limit's worth of calls, and at least so many. */
const SHORTEST_MEMORY = 20;
const PEAK_HALF_LIFE = 2_000;
/** Room that is given up turns into load, so however long a round lasts, most of the peak outlasts it. */
const LEAST_PEAK_KEPT = 0.9;
/** Room is idle most of the time, and a limit that grew to make up for more would no longer protect. */
const LARGEST_ROOM = 1 / 3;

/** What live calls have lately asked for, in calls in flight. Updated in place. */
export interface Demand {
  mean: number;
  peak: number;
  fadedAt: number;
}

export function createDemand(now: number): Demand {
  return { mean: 0, peak: 0, fadedAt: now };
}

/** A call has started, and `live` is the live calls now in flight. */
export function countStart(demand: Demand, live: number, limit: number): void {
  demand.peak = Math.max(demand.peak, live);
  demand.mean += (live - demand.mean) / Math.max(limit, SHORTEST_MEMORY);
}

/** A live call that found no place is demand all the same. */
export function countHeldBack(demand: Demand, limit: number): void {
  demand.peak = Math.min(demand.peak + 1, limit);
}

export function fadePeak(demand: Demand, now: number): void {
  demand.peak *= Math.max(0.5 ** ((now - demand.fadedAt) / PEAK_HALF_LIFE), LEAST_PEAK_KEPT);
  demand.fadedAt = now;
}

/** The places that waiting work leaves free, so that live calls can rise to their peak. */
export function roomForLive({ peak, mean }: Demand, limit: number): number {
  return Math.min(Math.max(Math.round(peak - mean), 0), Math.floor(limit * LARGEST_ROOM));
}

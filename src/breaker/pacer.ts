import type { Verdict } from './verdict.js';

const FIRST_LIMIT = 2;
const TOLERANCE = 1.4;
const FEWEST_SAMPLES = 6;

/** Finds the concurrency that a service can take. Updated in place. */
export interface Pacer {
  limit: number;
  baseline: number;
  calls: number;
  unserved: number;
  totalLatency: number;
  isReached: boolean;
}

export function createPacer(): Pacer {
  return { limit: FIRST_LIMIT, baseline: Infinity, calls: 0, unserved: 0, totalLatency: 0, isReached: false };
}

export function hear(pacer: Pacer, verdict: Verdict, latency: number): void {
  if (verdict === 'ignore') return;
  pacer.calls++;
  if (verdict === 'success') pacer.totalLatency += latency + 1;
  else pacer.unserved++;
  if (pacer.calls < Math.max(FEWEST_SAMPLES, pacer.limit)) return;

  let factor = 0.7;
  if (pacer.unserved < pacer.calls / 4) {
    const mean = pacer.totalLatency / (pacer.calls - pacer.unserved);
    pacer.baseline = Math.min(pacer.baseline * 1.02, mean);
    factor = Math.min((TOLERANCE * pacer.baseline) / mean, pacer.isReached ? TOLERANCE : 1);
  }
  pacer.limit = Math.max(FIRST_LIMIT, pacer.limit * factor);
  Object.assign(pacer, { calls: 0, unserved: 0, totalLatency: 0, isReached: false });
}

import type { RampShare } from '../pacer/limits.js';
import { countSharedCall, createShare } from '../pacer/share.js';

/**
 * One process's share of a ramp. It is an object with methods, so a circuit without a store bundles none of this code.
 */
export function rampShare(size: number, probeLatency: number | undefined, random: number, now: number): RampShare {
  const share = createShare(size, probeLatency, random, now);
  return {
    limit: () => Math.max(Math.floor(share.places), 1),
    restsUntil: () => share.restsUntil,
    count: (latency, running, at) => countSharedCall(share, latency, running, at),
  };
}

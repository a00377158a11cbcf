import type { RampShare } from '../pacer/pacer.js';
import { countSharedCall, createShare } from '../pacer/share.js';

/** Hands a circuit its share together with the code that moves it, so that a circuit without a store carries none. */
export function rampShare(size: number, probeLatency: number | undefined, random: number, now: number): RampShare {
  const share = createShare(size, probeLatency, random, now);
  return {
    limit: () => Math.max(Math.floor(share.places), 1),
    restsUntil: () => share.restsUntil,
    count: (latency, running, at) => countSharedCall(share, latency, running, at),
  };
}

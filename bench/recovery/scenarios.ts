import { logUniform, type Random, seeded, uniform } from './random.js';
import type { Scenario } from './recovery.js';
import type { Outage } from './service.js';

const OUTAGES: readonly Outage[] = ['reset', '503', 'hang'];

/** Changes a random service into one of a kind. */
export type Kind = (random: Random, plain: Scenario) => Partial<Scenario>;

export function randomScenario(seed: number, kind?: Kind): Scenario {
  const random = seeded(-seed);
  const plain = {
    seed,
    workers: Math.round(logUniform(random, 4, 300)),
    latency: logUniform(random, 10, 400),
    spread: uniform(random, 0, 0.8),
    coldShare: uniform(random, 0.1, 1),
    coldSlowdown: uniform(random, 1, 4),
    warmUp: uniform(random, 1_000, 20_000),
    load: uniform(random, 0.2, 0.6),
    outage: OUTAGES[seed % OUTAGES.length] as Outage,
    outageLength: uniform(random, 10_000, 40_000),
  };
  return { ...plain, ...kind?.(random, plain) };
}

/** Services that are small beside a fleet, and slow enough that calls overlap in each of its processes. */
export function fleetScenario(seed: number, processes: number): Scenario {
  return randomScenario(seed, (random) => ({
    processes,
    workers: Math.round(logUniform(random, 4, 100)),
    latency: logUniform(random, 100, 400),
    outageLength: uniform(random, 10_000, 20_000),
    isPoisson: true,
  }));
}

export const KINDS: Record<string, Kind> = {
  'workers and latency drawn evenly': (random) => ({
    workers: Math.round(uniform(random, 4, 300)),
    latency: uniform(random, 10, 400),
  }),
  'Poisson arrivals': () => ({ isPoisson: true }),
  'half the traffic is reads, 1% fail': () => ({ reads: 0.5, failing: 0.01 }),
  'sheds with 503, never queues': () => ({ shedsWith: 503 }),
  'sheds with 429, never queues': () => ({ shedsWith: 429 }),
  '1–10% of calls fail': (random) => ({ failing: uniform(random, 0.01, 0.1) }),
  '0.5% of calls hang': () => ({ hanging: 0.005 }),
  '20–90% of calls are 50× faster': (random) => ({ cached: uniform(random, 0.2, 0.9) }),
  'the caller freezes 300 ms in every 3 s': () => ({ freeze: 300 }),
  'the caller stutters, frozen a third of the time': () => ({ stutter: 60 }),
  '1 ms calls, 4–8 workers': (random) => ({ latency: 1, workers: Math.round(uniform(random, 4, 8)) }),
  '5 s calls, outages of 5 min': () => ({ latency: 5_000, spread: 0.2, coldSlowdown: 1.2, outageLength: 300_000 }),
};

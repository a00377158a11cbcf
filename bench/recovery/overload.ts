import { Service, type Traits } from './service.js';
import type { Score } from './table.js';
import { World } from './world.js';

/** A stretch of an overload. */
export interface Phase {
  length: number;
  /** How many times slower the service is than at first. */
  slowdown: number;
}

export interface Overloaded {
  crashes: number;
  /** For the second half of each phase: the share of the capacity used, and the latency over that with no queue. */
  phases: { use: number; latency: number }[];
}

/** Offers three times what the service can take at first to a circuit with `limit.concurrency: 'auto'`. */
export async function overload(seed: number, traits: Traits, phases: readonly Phase[]): Promise<Overloaded> {
  const world = new World(seed);
  const service = new Service(world, traits);
  const circuit = world.circuit({ limit: { concurrency: 'auto' } });
  let served = 0;
  let time = 0;
  circuit.on('call', ({ verdict, duration }) => {
    if (verdict !== 'success') return;
    served++;
    time += duration;
  });
  world.stream(3 * service.capacity(Infinity), true, () => {
    circuit.run((context) => service.call(context)).catch(() => {});
  });

  const results = [];
  for (const { length, slowdown } of phases) {
    service.traits.latency = traits.latency * slowdown;
    await world.runFor(length / 2);
    served = 0;
    time = 0;
    await world.runFor(length / 2);
    const use = served / (length / 2) / service.capacity(Infinity);
    results.push({ use, latency: time / served / service.traits.latency });
  }
  return { crashes: service.crashes, phases: results };
}

/**
 * A ramp meets twice the live calls that the service can take, for a minute. The time is what the served calls took,
 * their wait included, over the service's latency.
 */
export async function overloadedRamp(seed: number, traits: Traits): Promise<Score> {
  const world = new World(seed);
  const service = new Service(world, traits);
  const circuit = world.circuit();
  const live = { made: 0, served: 0 };
  let time = 0;
  circuit.hold('open');
  circuit.release();
  world.stream(2 * service.capacity(Infinity), true, () => {
    const madeAt = world.now;
    const served = (): void => {
      live.served++;
      time += world.now - madeAt;
    };
    live.made++;
    circuit.run((context) => service.call(context)).then(served, () => {});
  });
  await world.runFor(60_000);
  return { crashes: service.crashes, vsIdeal: time / live.served / traits.latency, turnedAway: 0, live };
}

import { Service, type Traits } from './service.js';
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

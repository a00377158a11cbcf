import { isRefusal } from 'recloser';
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

export interface WarmRamp {
  /** How long the ramp lasted. */
  length: number;
  /** The calls that it refused, as milliseconds' worth of the traffic. */
  refused: number;
}

/** Lets Poisson traffic, at `load`, back onto a service that never stopped being warm and well. */
export async function rampOntoWarm(seed: number, traits: Traits, load: number): Promise<WarmRamp> {
  const world = new World(seed);
  const service = new Service(world, traits);
  const circuit = world.circuit();
  const traffic = load * service.capacity(Infinity);
  let refused = 0;
  circuit.hold('open');
  circuit.release();
  world.stream(traffic, true, () => {
    circuit
      .run((context) => service.call(context))
      .catch((error) => {
        if (isRefusal(error)) refused++;
      });
  });
  while (circuit.snapshot().pacer?.ramping && world.now < 600_000) await world.runFor(100);
  return { length: world.now, refused: refused / traffic };
}

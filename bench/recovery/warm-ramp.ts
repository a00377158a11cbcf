import { isRefusal } from 'recloser';
import { Service, type Traits } from './service.js';
import { World } from './world.js';

export interface WarmRamp {
  /** How long the ramp lasted. */
  length: number;
  /** The calls that it refused, as milliseconds' worth of the traffic. */
  refused: number;
  crashes: number;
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
  return { length: world.now, refused: refused / traffic, crashes: service.crashes };
}

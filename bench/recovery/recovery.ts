import type { Circuit } from 'recloser';
import { memoryStore } from './memory-store.js';
import { exponential } from './random.js';
import { Sender } from './sender.js';
import { type Outage, Service, type Traits } from './service.js';
import { World } from './world.js';

/** A steady stream of events, an outage, and a cold restart. */
export interface Scenario extends Traits {
  seed: number;
  /** The traffic, as a share of what the warm service can take. */
  load: number;
  outage: Outage;
  outageLength: number;
  isPoisson?: boolean;
  /** The share of the traffic that is reads, which are never stored. */
  reads?: number;
  /** The callers' event loop stops for this long, every few seconds. */
  freeze?: number;
  /** So many processes share the circuit through a store, and the events evenly. The first replays the backlog. */
  processes?: number;
  /** It stops at random too, as on a crowded machine, for this long on average and a third of the time. */
  stutter?: number;
}

export interface Recovery {
  crashes: number;
  /** The time from the restart until it has caught up, over the ideal; `Infinity` if it never caught up. */
  vsIdeal: number;
  /** The reads made during the replay, once the service had the capacity for all live traffic. */
  reads: { made: number; served: number };
}

const FREEZE_EVERY = 3_000;
const STEP = 1;

export async function recover(scenario: Scenario): Promise<Recovery> {
  const {
    seed,
    load,
    latency,
    outage,
    outageLength,
    isPoisson = false,
    reads: readShare = 0,
    freeze,
    stutter,
  } = scenario;
  const world = new World(seed);
  const service = new Service(world, scenario);
  const options = scenario.processes ? { store: memoryStore(world) } : {};
  const circuits = Array.from({ length: scenario.processes ?? 1 }, () => world.circuit(options));
  const circuit = circuits[0] as Circuit;
  const sender = new Sender(circuit, service);
  const traffic = load * service.capacity(Infinity);
  const events = traffic * (1 - readShare);
  const downAt = Math.max(2_000, 5 * latency);
  const upAt = downAt + outageLength;
  const reads = { made: 0, served: 0 };
  let hasClosed = false;

  function read(): void {
    const counts = hasClosed && service.capacity(world.now - upAt) >= traffic;
    const tally = (served: number) => (): void => {
      if (!counts) return;
      reads.made++;
      reads.served += served;
    };
    circuit.run((context) => service.call(context)).then(tally(1), tally(0));
  }

  circuit.on('state', ({ to }) => {
    hasClosed ||= to === 'closed' && world.now > upAt;
  });
  for (const from of circuits) world.stream(events / circuits.length, isPoisson, () => sender.send(from));
  if (readShare) world.stream(traffic * readShare, true, read);
  if (freeze) world.after(upAt, () => world.stream(1 / FREEZE_EVERY, false, () => world.freeze(freeze)));
  if (stutter) {
    world.after(upAt, () =>
      world.stream(1 / (3 * stutter), true, () => world.freeze(stutter * exponential(world.random))),
    );
  }
  world.after(downAt, () => service.goDown(outage, outageLength));

  // Some events are always on their way, and a hung one is so until it times out.
  const inTransit = events * (latency + (scenario.hanging ?? 0) * 10_000);
  const finishLine = 2 * inTransit + 10;
  // The ideal sender has the same finish line, and needs at least one call to get there.
  const ideal = Math.max(timeToClear(service, events * outageLength - finishLine, events, traffic - events), latency);
  const hasCaughtUp = (): boolean => world.now > upAt && sender.owed <= finishLine;
  await world.runUntil(() => hasCaughtUp() || world.now > upAt + 5 * ideal + 60_000);
  const vsIdeal = hasCaughtUp() ? (world.now - upAt) / ideal : Infinity;
  return { crashes: service.crashes, vsIdeal, reads };
}

/** How long a sender would take that knew the moment of the restart, and the capacity at every moment after. */
export function timeToClear(service: Service, backlog: number, events: number, reads: number): number {
  let age = 0;
  for (let owed = backlog; owed > 0; age += STEP) owed += (events - Math.max(service.capacity(age) - reads, 0)) * STEP;
  return age;
}

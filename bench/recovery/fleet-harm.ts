// How many calls a fleet turns away after its service is back at full strength.
import { memoryStore } from './memory-store.js';
import { World } from './world.js';

/** The traffic of the whole fleet. Times are milliseconds. */
export type Traffic = { latency: number } & (
  | { perSecond: number; outage: number }
  /** Each process makes a batch this often, all `together` or in turn. The service is down for one batch. */
  | { batch: number; every: number; together?: boolean }
);

export const TRAFFIC: Record<string, Traffic> = {
  '200 calls a second of 50 ms, down for 8 s': { perSecond: 200, latency: 50, outage: 8_000 },
  '200 calls a second of 2 s, down for 1 s': { perSecond: 200, latency: 2_000, outage: 1_000 },
  '20 calls a second of 5 s, down for 7 s': { perSecond: 20, latency: 5_000, outage: 7_000 },
  'batches of 200 calls of 100 ms, in turn': { batch: 200, every: 60_000, latency: 100 },
  'batches of 200 calls of 100 ms, together': { batch: 200, every: 30_000, latency: 100, together: true },
  'batches of 50 calls of 1 s, in turn': { batch: 50, every: 60_000, latency: 1_000 },
  'batches of 10 calls of 40 ms, in turn': { batch: 10, every: 12_000, latency: 40 },
};

const RESET = new Error('connection reset');

/** Returns the calls that were lost after the restart, in seconds' worth of calls, or in batches that start together. */
export async function harm(seed: number, processes: number, traffic: Traffic): Promise<number> {
  const world = new World(seed);
  const store = memoryStore(world)();
  const { latency } = traffic;
  const isSteady = 'perSecond' in traffic;
  const downAt = isSteady ? Math.max(20_000, 10 * latency) : 3 * traffic.every - 1;
  const upAt = downAt + (isSteady ? traffic.outage : 500);
  let lost = 0;

  function serve(): Promise<void> {
    const end = world.now + latency * (0.8 + 0.4 * world.random());
    const fails = world.now < upAt && end >= downAt;
    return new Promise((resolve, reject) => {
      if (fails) world.after(Math.max(downAt - world.now, 1), () => reject(RESET));
      else world.after(end - world.now, resolve);
    });
  }
  for (let index = 0; index < processes; index++) {
    const circuit = world.circuit({ store });
    const call = (): void => {
      const isAfter = world.now >= upAt;
      circuit.run(serve).catch(() => isAfter && lost++);
    };
    if (isSteady) {
      world.stream(traffic.perSecond / 1_000 / processes, true, call);
    } else {
      const { batch, every, together } = traffic;
      world.after(together ? 0 : (index * every) / processes, () =>
        world.stream(1 / every, false, () => Array.from({ length: batch }, call)),
      );
    }
  }

  await world.runFor(upAt + (isSteady ? Math.max(15_000, 15 * latency) : 6 * traffic.every));
  return lost / (isSteady ? traffic.perSecond : traffic.batch * (traffic.together ? processes : 1));
}

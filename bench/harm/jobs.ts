import { isRefusal } from 'recloser';
import { createQuota, type QuotaTraits } from '../recovery/quota.js';
import { Service, UNLIMITED } from '../recovery/service.js';
import { World } from '../recovery/world.js';

export interface Drained {
  /** The calls that the quota turned away. */
  throttled: number;
  /** The time until the last job was done, over that of a sender who knew the quota; `Infinity` past twenty times that. */
  vsIdeal: number;
}

const REDELIVERY_TIME = 1;
const PATIENCE = 20;

/** A queue hands all of its jobs at once to a new process, and hands a job over again whenever it fails. */
export async function drainJobs(seed: number, jobs: number, quota: QuotaTraits, latency: number): Promise<Drained> {
  const world = new World(seed);
  const service = new Service(world, { ...UNLIMITED, latency, spread: 0.2, quota });
  const circuit = world.circuit();
  let done = 0;
  let throttled = 0;

  function deliver(): void {
    circuit
      .run((context) => service.call(context), { wait: true })
      .then(
        () => done++,
        (error) => {
          if (!isRefusal(error)) throttled++;
          world.after(REDELIVERY_TIME, deliver);
        },
      );
  }

  const { allowance } = createQuota(quota);
  let lastSentAt = 0;
  while (allowance(0, lastSentAt) < jobs) lastSentAt++;
  const ideal = lastSentAt + latency;

  for (let job = 0; job < jobs; job++) deliver();
  await world.runUntil(() => done === jobs || world.now > PATIENCE * ideal);
  return { throttled, vsIdeal: done === jobs ? world.now / ideal : Infinity };
}

import type { CallContext, CircuitOptions } from 'recloser';
import { overQuota, type Quota, type QuotaTraits } from './quota.js';
import { Service, type Traits } from './service.js';
import type { Score } from './table.js';
import { World } from './world.js';

/** A queue hands all of its jobs at once to a new process, and hands a job over again whenever it fails. */
export interface Batch {
  seed: number;
  service: Traits;
  options?: Partial<CircuitOptions>;
  jobs: readonly Job[];
  /** How the service answers a call that is over its quota. */
  answer?: Pick<QuotaTraits, 'status' | 'saysRetryAfter'>;
  /** How long a sender would take that knew the service and its quota. */
  ideal: number;
}

export interface Job {
  quota?: Pick<Quota, 'take'>;
  /** What it takes of its quota. The default is 1. */
  cost?: number;
  /** The batch is done without it. It is there to hold up the others, if it can. */
  isUncounted?: boolean;
}

const REDELIVERY_TIME = 1;
const REJECTION_TIME = 1;
/** A batch that takes this many times the ideal, and a minute more, has never caught up. */
const PATIENCE = 20;

export async function drain(batch: Batch): Promise<Score & { rejections: number }> {
  const { jobs, ideal, answer = { status: 429, saysRetryAfter: true } } = batch;
  const world = new World(batch.seed);
  const service = new Service(world, batch.service);
  const circuit = world.circuit(batch.options);
  let left = jobs.filter(({ isUncounted }) => !isUncounted).length;
  let [calls, rejections] = [0, 0];

  function call({ quota, cost }: Job, context: CallContext): Promise<void> {
    calls++;
    const wait = quota?.take(world.now, cost);
    if (!wait) return service.call(context);
    rejections++;
    return new Promise((_, reject) => world.after(REJECTION_TIME, () => reject(overQuota(answer, wait))));
  }
  function deliver(job: Job): void {
    circuit
      .run((context) => call(job, context), { wait: true })
      .then(
        () => job.isUncounted || left--,
        () => world.after(REDELIVERY_TIME, () => deliver(job)),
      );
  }

  for (const job of jobs) deliver(job);
  await world.runUntil(() => left === 0 || world.now > PATIENCE * ideal + 60_000);
  const vsIdeal = left === 0 ? world.now / ideal : Infinity;
  return { crashes: service.crashes, vsIdeal, turnedAway: rejections / calls, rejections };
}

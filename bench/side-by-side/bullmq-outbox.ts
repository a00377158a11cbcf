import { Queue, Worker } from 'bullmq';
import {
  bulkhead,
  CircuitState,
  ConsecutiveBreaker,
  circuitBreaker,
  handleAll,
  TimeoutStrategy,
  timeout,
  wrap,
} from 'cockatiel';
import type { Deliver, OrderEvent, Outbox } from './outbox.js';

/** cockatiel's examples wait 10 s, which would cost it up to half the ideal time again. */
const HALF_OPEN_AFTER = 1_000;
const TIMEOUT = 10_000;
/** The jobs held for each call. With only one, every trip to Redis would leave a call's place empty. */
const PREFETCH = 3;

/** A BullMQ queue, whose worker calls through cockatiel's bulkhead, breaker and timeout. */
export async function bullmqOutbox(deliver: Deliver, redisUrl: string, concurrency: number): Promise<Outbox> {
  const connection = { url: redisUrl };
  const queue = new Queue<OrderEvent>('events', {
    connection,
    defaultJobOptions: { attempts: 10, backoff: { type: 'exponential', delay: 500 }, removeOnComplete: true },
  });
  const breaker = circuitBreaker(handleAll, { halfOpenAfter: HALF_OPEN_AFTER, breaker: new ConsecutiveBreaker(5) });
  const policy = wrap(bulkhead(concurrency, Infinity), breaker, timeout(TIMEOUT, TimeoutStrategy.Aggressive));
  let probeAt = 0;
  breaker.onBreak(() => {
    probeAt = Date.now() + HALF_OPEN_AFTER;
  });

  async function work({ data }: { data: OrderEvent }): Promise<void> {
    try {
      await policy.execute(({ signal }) => deliver(data, signal));
    } catch (error) {
      if (breaker.state === CircuitState.Closed) throw error;
      // Rests the queue until the next probe, and puts the job back with no attempt spent.
      await queue.rateLimit(Math.max(probeAt - Date.now(), 1));
      throw Worker.RateLimitError();
    }
  }

  // `rateLimit` works only on a worker that has a limiter. This one is never reached.
  const limiter = { max: 1e6, duration: 1_000 };
  const worker = new Worker('events', work, { connection, concurrency: PREFETCH * concurrency, limiter });
  await Promise.all([queue.waitUntilReady(), worker.waitUntilReady()]);

  return {
    send: (event) => queue.add('event', event),
    async close() {
      await worker.close();
      const jobs = await queue.getJobs(['waiting', 'delayed', 'active']);
      await queue.close();
      return jobs.map(({ data }) => data);
    },
  };
}

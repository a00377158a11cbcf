// A BullMQ worker that drains its queue at the pace the service can take, and spends no attempts on an outage.
import { type ConnectionOptions, DelayedError, type Job, UnrecoverableError, Worker } from 'bullmq';
import { CallFailedError, type Circuit, isRefusal, protectFetch } from 'recloser';

export interface Delivery {
  event: unknown;
  /** When it last failed. The worker sets this. */
  failedAt?: number;
}

export function startWorker(
  queue: string,
  connection: ConnectionOptions,
  circuit: Circuit,
  url: string,
): Worker<Delivery> {
  let servedAt = 0;
  let turnedAt = 0;
  const stops = [
    circuit.on('state', () => (turnedAt = Date.now())),
    circuit.on('call', ({ verdict, duration }) => {
      if (verdict === 'success') servedAt = Math.max(servedAt, Date.now() - duration);
    }),
  ];

  // One failure proves nothing: the job may be a probe, or in flight as an outage begins, before the circuit opens.
  // It is at fault if it has failed before, and since then the circuit has stayed closed and served other calls.
  function isAtFault({ failedAt }: Delivery): boolean {
    return failedAt !== undefined && circuit.state === 'closed' && turnedAt < failedAt && servedAt > failedAt;
  }

  /** Throwing the error spends an attempt. Delaying the job does not. */
  async function setBack(job: Job<Delivery>, error: unknown): Promise<never> {
    if (!isRefusal(error) && !isThrottled(error)) {
      const spendsAttempt = isAtFault(job.data);
      await job.updateData({ ...job.data, failedAt: Date.now() });
      if (spendsAttempt) throw error;
    }
    await job.moveToDelayed(Date.now() + 1_000, job.token);
    throw new DelayedError();
  }

  async function deliver(job: Job<Delivery>): Promise<void> {
    // The wait has an end, so that closing the worker does not have to outlast an outage.
    const send = protectFetch(circuit, { wait: 5_000, fallback: (error) => setBack(job, error) });
    const response = await send(url, {
      method: 'POST',
      headers: { 'content-type': 'application/json', 'idempotency-key': `${queue}:${job.id}` },
      body: JSON.stringify(job.data.event),
    });
    await response.body?.cancel();
    if (!response.ok) throw new UnrecoverableError(`The service rejected the job with ${response.status}`);
  }

  // The concurrency is only a ceiling: the circuit's pacer finds how many run at once.
  return new Worker(queue, deliver, { connection, concurrency: 100 }).on('closed', () => {
    for (const stop of stops) stop();
  });
}

function isThrottled(error: unknown): boolean {
  return error instanceof CallFailedError && (error.value as Response).status === 429;
}

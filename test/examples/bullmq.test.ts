import { randomUUID } from 'node:crypto';
import { json } from 'node:stream/consumers';
import { Queue } from 'bullmq';
import { createCircuit } from 'recloser';
import { expect, onTestFinished, test } from 'vitest';
import { startWorker } from '../../examples/bullmq/worker.js';
import { httpService } from '../support/servers.js';
import { redisUrl } from '../support/stores.js';

/** Each job has one attempt, so a job that spent any has failed. */
async function start(statusFor, options) {
  const service = await httpService(async (request, response) =>
    response.writeHead(statusFor(await json(request))).end(),
  );
  const connection = { url: redisUrl() };
  const queue = new Queue(randomUUID(), { connection, defaultJobOptions: { attempts: 1 } });
  const circuit = createCircuit({ name: 'orders', cooldown: 50, ...options });
  const worker = startWorker(queue.name, connection, circuit, service.url);
  onTestFinished(async () => {
    await worker.close();
    await queue.obliterate({ force: true });
    await queue.close();
  });
  const add = (events) => queue.addBulk(events.map((event) => ({ name: 'deliver', data: { event } })));
  return { queue, circuit, add };
}

test('an outage spends no attempt, of the jobs that met its start or of those that probed it', async () => {
  const delivered = [];
  let failedProbes = 0;
  const isDown = () => delivered.length >= 5 && failedProbes < 4;
  const { queue, circuit, add } = await start((event) => (isDown() ? 500 : delivered.push(event) && 200));
  circuit.on('call', ({ probe, verdict }) => probe && verdict === 'failure' && failedProbes++);
  const events = Array.from({ length: 30 }, (_, index) => index);
  await add(events);

  await expect.poll(() => queue.getJobCounts('completed', 'failed')).toMatchObject({ completed: 30, failed: 0 });
  expect(failedProbes).toBeGreaterThanOrEqual(4);
  expect(delivered.sort((a, b) => a - b)).toEqual(events);
});

test('a job that meets the start of two outages spends no attempt on either', async () => {
  const answers = [500, 500];
  const { queue, circuit, add } = await start(() => answers.shift() ?? 200, { trip: { consecutive: 1 } });
  // Other callers close the circuit again while the job is delayed.
  circuit.on('state', async ({ to }) => {
    if (to !== 'open') return;
    while (circuit.state !== 'closed') await circuit.run(() => 'ok', { wait: true });
  });
  await add(['event']);

  await expect.poll(() => queue.getJobCounts('completed', 'failed')).toMatchObject({ completed: 1, failed: 0 });
  expect(answers).toEqual([]);
});

test('a job that is rejected, or fails while others are served, does fail; one that is throttled does not', async () => {
  const { queue, add } = await start((status) => status, { trip: { consecutive: 1_000 } });
  await add([429, 400, 500]);
  const failedAmidTraffic = async () => {
    await add([200]);
    return (await queue.getFailed()).map(({ data }) => data.event).sort();
  };
  await expect.poll(failedAmidTraffic, { interval: 100 }).toEqual([400, 500]);
});

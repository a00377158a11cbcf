// A process that sends steady events through one contender: application.ts SERVICE URL [REDIS_URL CONCURRENCY]
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { request } from 'undici';
import { machineTime } from '../machine.js';
import type { OrderEvent } from './outbox.js';
import { END_AT, eventsDue, SERVICES, type ServiceName } from './scenario.js';

const [name, url, redisUrl, concurrency] = process.argv.slice(2) as [ServiceName, string, string?, string?];
const profile = SERVICES[name];

async function deliver(event: OrderEvent, signal: AbortSignal): Promise<void> {
  const { statusCode, body } = await request(url, { method: 'POST', body: JSON.stringify(event), signal });
  await body.dump();
  if (statusCode !== 204) throw new Error(`the service answered ${statusCode}`);
}

process.on('disconnect', () => process.exit());
const outbox = redisUrl
  ? await (await import('./bullmq-outbox.js')).bullmqOutbox(deliver, redisUrl, Number(concurrency))
  : await (await import('./recloser-outbox.js')).recloserOutbox(deliver);

process.send?.('ready');
const [start] = (await once(process, 'message')) as [number];

// Events keep to the clock, however slowly the contender takes them. One that it refuses ends the benchmark.
const sends: Promise<unknown>[] = [];
while (sends.length < eventsDue(profile, END_AT)) {
  await sleep(1_000 / profile.eventsPerSecond);
  while (sends.length < eventsDue(profile, machineTime() - start)) sends.push(outbox.send({ number: sends.length }));
}
await Promise.all(sends);
process.send?.(await outbox.close());

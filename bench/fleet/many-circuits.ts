// A thousand busy circuits on one distant store: whether any loses it, and what they cost a backlog's sends.
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import pg from 'pg';
import { createBacklog, createCircuit, type FleetStore } from 'recloser';
import { postgresStore } from 'recloser/postgres';
import { redisStore } from 'recloser/redis';
import { startDelayingProxy } from '../../tools/delaying-proxy.js';
import { startPostgres, startRedis } from '../../tools/store-servers.js';
import { format, median, quantile } from '../statistics.js';

const CIRCUITS = 1_000;
const ROUND_TRIP = 5;
const CALL_EVERY = 100;
/** A document has reached its full size by then. */
const WARM_UP = 16_000;
const MEASURE_FOR = 4_000;

export async function run(): Promise<void> {
  console.log(`${CIRCUITS} circuits, each with a call every ${CALL_EVERY} ms, and a store ${ROUND_TRIP} ms away.`);
  await onDistant(startRedis, async (url) => {
    const client = new Redis(url);
    await measure('Redis', redisStore(client), 'a PING on its client', () => client.ping());
    await client.quit();
  });
  await onDistant(startPostgres, async (connectionString) => {
    const pool = new pg.Pool({ connectionString });
    const store = postgresStore(pool);
    const circuit = createCircuit({ name: 'down' });
    circuit.hold('open');
    const backlog = createBacklog({ name: 'events', circuit, store, deliver: async () => {} });
    await measure('PostgreSQL', store, 'a stored send', () => backlog.send({ order: 1 }));
    await backlog.dispose();
    await pool.end();
  });
}

async function onDistant(
  start: typeof startRedis | typeof startPostgres,
  use: (url: string) => Promise<void>,
): Promise<void> {
  const server = await start();
  const proxy = await startDelayingProxy(server.url, ROUND_TRIP);
  try {
    await use(proxy.url);
  } finally {
    await proxy.stop();
    await server.stop();
  }
}

async function measure(label: string, store: FleetStore, what: string, request: () => Promise<unknown>): Promise<void> {
  await request();
  const alone = await timesOf(request);

  const lost = new Set<string>();
  const circuits = Array.from({ length: CIRCUITS }, (_, index) => createCircuit({ name: `service ${index}`, store }));
  const timers = circuits.map((circuit) => {
    circuit.on('store', ({ store }) => store === 'lost' && lost.add(circuit.name));
    circuit.on('error', () => {});
    return setInterval(() => circuit.run(async () => {}), CALL_EVERY * (0.9 + 0.2 * Math.random()));
  });
  await sleep(WARM_UP);
  const beside = await timesOf(request);

  const summary = (times: number[]): string =>
    `${format(median(times), 1)} ms (nine in ten: ${format(quantile(times, 0.9), 1)})`;
  console.log(
    `${label}: ${lost.size} lost the store; ${what} takes ${summary(alone)} alone, and ${summary(beside)} beside them`,
  );
  for (const timer of timers) clearInterval(timer);
  await Promise.all(circuits.map((circuit) => circuit.dispose()));
}

async function timesOf(request: () => Promise<unknown>): Promise<number[]> {
  const times = [];
  for (const end = performance.now() + MEASURE_FOR; performance.now() < end; await sleep(10)) {
    const start = performance.now();
    await request();
    times.push(performance.now() - start);
  }
  return times;
}

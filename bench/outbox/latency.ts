import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { withSpread } from '../statistics.js';
import { CONTENDERS, NAMES, type Name } from './contenders.js';
import { beginOrder, ORDERS } from './enqueue.js';
import { DELAYS, type Rig, type Table, withPool } from './rig.js';
import { until } from './until.js';

const SAMPLES = 9;

/** The pause lets each outbox go idle. It varies by a whole second, so that a commit falls anywhere between two polls. */
const PAUSE = { least: 400, spread: 1_000 };

/** It never hears a notification, as behind PgBouncer in transaction mode. */
class DeafClient extends pg.Client {
  override emit(event: string | symbol, ...args: unknown[]): boolean {
    return event !== 'notification' && super.emit(event, ...args);
  }
}

/** Milliseconds from sending COMMIT until `deliver` is called. The outboxes are idle, so all are measured at once. */
export async function latency(rig: Rig): Promise<Table> {
  const templates = {} as Record<Name, string>;
  for (const name of NAMES) {
    templates[name] = await rig.template((url) =>
      withPool(url, (pool) => pool.query(ORDERS).then(() => CONTENDERS[name].fill(pool, []))),
    );
  }
  const columns: { label: string; name: Name; config?: pg.PoolConfig }[] = [
    ...NAMES.map((name) => ({ label: name, name })),
    { label: 'Recloser without LISTEN', name: 'Recloser', config: { Client: DeafClient } },
  ];
  const rows = DELAYS.map(async (delay) => {
    const cells = columns.map(async ({ label, name, config }) => {
      const times = await rig.onCopy(templates[name], delay, (url) =>
        withPool(url, (pool) => measure(name, pool), config),
      );
      return [label, withSpread(times, 1)];
    });
    return [`+${delay} ms`, Object.fromEntries(await Promise.all(cells))];
  });
  return Object.fromEntries(await Promise.all(rows));
}

async function measure(name: Name, pool: pg.Pool): Promise<number[]> {
  const arrivals = new Map<number, number>();
  const outbox = await CONTENDERS[name].start(pool, async ({ n }) => void arrivals.set(n, performance.now()));
  const client = await pool.connect();
  const times: number[] = [];
  for (let n = 0; n <= SAMPLES; n++) {
    await sleep(PAUSE.least + PAUSE.spread * Math.random());
    await beginOrder(client, outbox, n);
    const start = performance.now();
    await client.query('COMMIT');
    await until('the event has arrived', () => arrivals.has(n));
    times.push((arrivals.get(n) as number) - start);
  }
  client.release();
  await outbox.stop();
  // The first event only warms up.
  return times.slice(1);
}

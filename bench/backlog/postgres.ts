import assert from 'node:assert/strict';
import pg from 'pg';
import { createBacklog, createCircuit } from 'recloser';
import { postgresStore } from 'recloser/postgres';
import { startPostgres } from '../../tools/store-servers.js';
import { format } from '../statistics.js';
import { type OrderEvent, orderEvent } from './event.js';
import { OrderWatch, skewedKey } from './keys.js';

const CALLERS = 64;

/** A key's entries cost a commit each, so only this many of the hot key's are timed, once it alone is left. */
const HOT_SAMPLE = 3_000;

/** For each entry. Unlike the time, the number of pages that the server touched does not depend on the machine's load. */
interface Cost {
  readonly µs: number;
  readonly pages: number;
}

/** By stage. */
type Costs = Record<string, Cost>;

/**
 * Whether an entry in PostgreSQL costs the same in a backlog of a million as in one of a hundred thousand, at its
 * worst: the statistics say that the tables are empty, and nothing that is delivered is ever vacuumed.
 */
export async function run(): Promise<void> {
  const rows: Record<string, Record<string, string>> = {};
  for (const keys of ['no-keys', 'hot-key']) {
    const small = await onNewServer((pool) => measure(pool, 100_000, keys === 'hot-key'));
    const large = await onNewServer((pool) => measure(pool, 1_000_000, keys === 'hot-key'));
    for (const [stage, few] of Object.entries(small)) {
      const many = large[stage] as Cost;
      for (const unit of ['µs', 'pages'] as const) {
        rows[`${keys}: ${stage}, ${unit}`] = {
          '100,000': format(few[unit]),
          '1,000,000': format(many[unit]),
          ratio: format(many[unit] / few[unit], 2),
        };
      }
    }
  }
  console.table(rows);
}

async function onNewServer(work: (pool: pg.Pool) => Promise<Costs>): Promise<Costs> {
  const server = await startPostgres({ autovacuum: 'off' });
  const pool = new pg.Pool({ connectionString: server.url, max: 1 });
  try {
    return await work(pool);
  } finally {
    await pool.end();
    await server.stop();
  }
}

async function measure(pool: pg.Pool, entries: number, hasKeys: boolean): Promise<Costs> {
  const order = new OrderWatch();
  const delivered = { hot: 0, others: 0 };
  let onDelivery = (): void => {};

  const circuit = createCircuit({ name: 'bench' });
  const backlog = createBacklog({
    name: 'bench',
    circuit,
    store: postgresStore(pool),
    deliver({ n }: OrderEvent, { key }) {
      delivered[key === 'hot' ? 'hot' : 'others']++;
      order.see(n, key);
      onDelivery();
    },
  });
  await backlog.stats();
  await pool.query('VACUUM ANALYZE');

  /** Gives the number delivered meanwhile. */
  async function replayUntil(isDone: () => boolean): Promise<number> {
    const before = delivered.hot + delivered.others;
    circuit.release();
    await new Promise<void>((resolve) => {
      onDelivery = () => isDone() && resolve();
    });
    return delivered.hot + delivered.others - before;
  }

  let sent = 0;
  async function caller(): Promise<void> {
    for (let n = sent++; n < entries; n = sent++) {
      await backlog.send(orderEvent(n), { key: hasKeys ? skewedKey(n) : undefined });
    }
  }

  circuit.hold('open');
  const costs: Costs = {};
  costs.storing = await costOf(pool, () => Promise.all(Array.from({ length: CALLERS }, caller)).then(() => entries));
  costs.replaying = await costOf(pool, () => replayUntil(() => delivered.others >= entries * (hasKeys ? 0.4 : 1)));
  if (hasKeys) {
    const goal = delivered.hot + HOT_SAMPLE;
    costs['replaying the hot key alone'] = await costOf(pool, () => replayUntil(() => delivered.hot >= goal));
  }
  await backlog.dispose();
  assert.equal(order.outOfOrder, 0);
  return costs;
}

/** `work` gives the number of entries that it dealt with. */
async function costOf(pool: pg.Pool, work: () => Promise<number>): Promise<Cost> {
  const pagesBefore = await pagesTouched(pool);
  const start = performance.now();
  const entries = await work();
  const µs = ((performance.now() - start) * 1_000) / entries;
  return { µs, pages: ((await pagesTouched(pool)) - pagesBefore) / entries };
}

/** A connection reports its counts late unless it is told to, which is why the pool has only one. */
async function pagesTouched(pool: pg.Pool): Promise<number> {
  await pool.query('SELECT pg_stat_force_next_flush()');
  const { rows } = await pool.query('SELECT sum(blks_hit + blks_read) AS pages FROM pg_stat_database');
  return Number(rows[0].pages);
}

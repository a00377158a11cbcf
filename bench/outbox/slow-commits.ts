import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import type pg from 'pg';
import { createBacklog, createCircuit } from 'recloser';
import { postgresStore } from 'recloser/postgres';
import { alternate } from '../rounds.js';
import { format, median, ratios, withSpread } from '../statistics.js';
import { CONTENDERS, type Outbox } from './contenders.js';
import { beginOrder, ORDERS } from './enqueue.js';
import { query, type Rig, type Table, withPool } from './rig.js';

const CALLERS = 32;
const ROUNDS = 3;
const WARM_UP = 700;
const DURATION = 1_500;

/** The server waits 12 ms before each flush, as it would for a synchronous standby in another zone. */
const SLOW_COMMITS = '-c commit_delay=12000 -c commit_siblings=0';

const plainInsert = async (): Promise<Outbox> => ({
  enqueue: (transaction, event) => transaction.query('INSERT INTO plain_outbox (event) VALUES ($1)', [event]),
  stop: async () => {},
});

/** The orders take turns among the backlogs. Stopping fails unless each event was delivered once. */
const backlogs = (count: number) => async (pool: pg.Pool) => {
  const store = postgresStore(pool);
  let undelivered = 0;
  const all = Array.from({ length: count }, (_, n) => {
    const name = `events-${n}`;
    return createBacklog({ name, circuit: createCircuit({ name }), store, deliver: () => undelivered-- });
  });
  return {
    enqueue(transaction, event) {
      undelivered++;
      return (all[event.n % count] as (typeof all)[number]).enqueue(event, { transaction });
    },
    async stop() {
      await Promise.all(all.map((backlog) => backlog.drained().then(() => backlog.dispose())));
      assert.equal(undelivered, 0);
    },
  } satisfies Outbox;
};

const WAYS = { 'a plain insert': plainInsert, 'one backlog': backlogs(1), 'eight backlogs': backlogs(8) };

/** Transactions a second when each commit is slow, while the backlogs deliver their events. */
export async function slowCommits(rig: Rig): Promise<Table> {
  const template = await rig.template(async (url) => {
    await query(url, `${ORDERS}; CREATE TABLE plain_outbox (id bigserial PRIMARY KEY, event jsonb NOT NULL)`);
    await withPool(url, (pool) => CONTENDERS.Recloser.fill(pool, []));
  });
  const names = Object.keys(WAYS) as (keyof typeof WAYS)[];
  const rates = await alternate(names, ROUNDS, (name) =>
    rig.onCopy(template, 0, (url) =>
      withPool(url, async (pool) => measure(await WAYS[name](pool), pool), { max: CALLERS + 8, options: SLOW_COMMITS }),
    ),
  );
  const rowOf = (rate: number[]) => ({
    'transactions a second': format(median(rate)),
    'times a plain insert': withSpread(ratios(rate, rates['a plain insert']), 2),
  });
  return Object.fromEntries(names.map((name) => [name, rowOf(rates[name])]));
}

async function measure(outbox: Outbox, pool: pg.Pool): Promise<number> {
  const clients = await Promise.all(Array.from({ length: CALLERS }, () => pool.connect()));
  let orders = 0;
  let isOver = false;
  const callers = clients.map(async (client) => {
    while (!isOver) {
      await beginOrder(client, outbox, orders++);
      await client.query('COMMIT');
    }
    client.release();
  });

  await sleep(WARM_UP);
  const start = { orders, time: performance.now() };
  await sleep(DURATION);
  const rate = ((orders - start.orders) * 1_000) / (performance.now() - start.time);
  isOver = true;
  await Promise.all(callers);
  await outbox.stop();
  return rate;
}

import assert from 'node:assert/strict';
import type pg from 'pg';
import { CONTENDERS, type Name, type Outbox } from './contenders.js';
import { orderEvent } from './event.js';
import { race } from './race.js';
import { type Rig, type Table, withPool } from './rig.js';
import { until } from './until.js';

const CALLERS = 16;
const WARM_UP = 8;
const DURATION = 500;

export const ORDERS = 'CREATE TABLE orders (n integer PRIMARY KEY)';

/** Stores an order and its event, and leaves the transaction open. */
export async function beginOrder(client: pg.ClientBase, outbox: Outbox, n: number): Promise<void> {
  await client.query('BEGIN');
  await client.query('INSERT INTO orders VALUES ($1)', [n]);
  await outbox.enqueue(client, orderEvent(n));
}

/** Transactions a second, while the outbox delivers their events. */
export function enqueue(rig: Rig): Promise<Table> {
  return race(rig, {
    peers: ['graphile-worker', 'pg-boss'],
    prepare: (name, pool) => pool.query(ORDERS).then(() => CONTENDERS[name].fill(pool, [])),
    measure: (name, pool, url) => withPool(url, (callers) => measure(name, pool, callers), { max: CALLERS }),
  });
}

async function measure(name: Name, pool: pg.Pool, callers: pg.Pool): Promise<number> {
  const delivered: number[] = [];
  const outbox = await CONTENDERS[name].start(pool, async ({ n }) => void delivered.push(n));
  const clients = await Promise.all(Array.from({ length: CALLERS }, () => callers.connect()));
  let orders = 0;
  const orderWhile = (goesOn: (made: number) => boolean): Promise<unknown> =>
    Promise.all(
      clients.map(async (client) => {
        for (let made = 0; goesOn(made); made++) {
          await beginOrder(client, outbox, orders++);
          await client.query('COMMIT');
        }
      }),
    );

  // PostgreSQL plans a statement anew for its first five runs on a connection.
  await orderWhile((made) => made < WARM_UP);
  const start = performance.now();
  await orderWhile(() => performance.now() - start < DURATION);
  const rate = ((orders - CALLERS * WARM_UP) * 1_000) / (performance.now() - start);

  for (const client of clients) client.release();
  await until('every event has arrived', () => new Set(delivered).size === orders);
  await outbox.stop();
  assert.equal(delivered.length, orders);
  return rate;
}

import assert from 'node:assert/strict';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { BacklogStore } from 'recloser';
import { postgresStore } from 'recloser/postgres';
import { sqliteStore } from 'recloser/sqlite';
import { scratchFolder } from '../scratch.js';
import { format, percent, quantile } from '../statistics.js';
import { DELAYS, type Rig, type Table, withPool } from './rig.js';
import { until } from './until.js';
import { openWebhooks, storeWebhooks, webhooksFor } from './webhooks.js';

// Customer 0 is far behind, the next 500 hang, and the rest are healthy.
const CUSTOMERS = 10_000;
const BEHIND_BY = 100_000;
const HANGING = 500;
const HEALTHY = CUSTOMERS - HANGING - 1;

const EVENTS_A_SECOND = 1_000;
const ANSWER_TIME = 20;

/** How long the healthy customers' events take, from `enqueue` to `deliver`. Each customer gets one. */
export async function partitions(rig: Rig): Promise<Table> {
  const stored = [...webhooksFor(0, 1, BEHIND_BY), ...webhooksFor(1, HANGING, 5)];
  const table: Table = {};
  const template = await rig.template((url) => withPool(url, (pool) => storeWebhooks(postgresStore(pool), stored)));
  for (const delay of DELAYS) {
    table[`+${delay} ms`] = await rig.onCopy(template, delay, (url) =>
      withPool(url, (pool) => measure(postgresStore(pool))),
    );
  }
  const sqlite = sqliteStore(`${scratchFolder()}/partitions.db`);
  await storeWebhooks(sqlite, stored);
  table.SQLite = await measure(sqlite);
  await sqlite.close();
  return table;
}

async function measure(store: BacklogStore): Promise<Table[string]> {
  const dueAt = new Map<number, number>();
  const waits = new Map<number, number>();
  const hung = new Set<number>();
  let caughtUp = 0;
  const backlog = openWebhooks(store, ({ customer }, context) => {
    if (customer === 0) caughtUp++;
    else if (customer > HANGING) waits.set(customer, performance.now() - (dueAt.get(customer) as number));
    else {
      hung.add(customer);
      return once(context.signal, 'abort').then(() => context.signal.throwIfAborted());
    }
    return sleep(ANSWER_TIME);
  });
  await until('the replay is under way', () => hung.size === HANGING && caughtUp > 0);

  // An event's wait counts from when it was due, so a process that is too busy to enqueue it hides nothing.
  const start = performance.now();
  const enqueues: Promise<unknown>[] = [];
  for (const [index, webhook] of webhooksFor(HANGING + 1, HEALTHY, 1).entries()) {
    const due = start + (index * 1_000) / EVENTS_A_SECOND;
    for (let now = performance.now(); now < due; now = performance.now()) await sleep(due - now);
    dueAt.set(webhook.customer, due);
    enqueues.push(backlog.enqueue(webhook));
  }
  await Promise.all(enqueues);
  await until('every healthy customer has its event', () => waits.size === HEALTHY);
  const { dead } = await backlog.stats();
  await backlog.dispose();
  assert.equal(dead, 0);

  const times = [...waits.values()];
  return {
    'within 1 s': percent(times.filter((time) => time <= 1_000).length / HEALTHY, 1),
    'median, ms': format(quantile(times, 0.5)),
    '99th percentile, ms': format(quantile(times, 0.99)),
    'of the 100,000, delivered meanwhile': format(caughtUp),
  };
}

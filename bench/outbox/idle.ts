import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import type pg from 'pg';
import { type Backlog, type BacklogStore, createBacklog, createCircuit } from 'recloser';
import { postgresStore } from 'recloser/postgres';
import { format } from '../statistics.js';
import { DELAYS, type Rig, type Table, withPool } from './rig.js';
import { openWebhooks, type Webhook, webhooksFor } from './webhooks.js';

const SETTLING = 1_500;
const DURATION = 4_000;

type Open = (store: BacklogStore, deliver: () => Promise<void>) => Backlog<Webhook>[];

const plain =
  (count: number): Open =>
  (store, deliver) =>
    Array.from({ length: count }, (_, n) => `events-${n}`).map((name) =>
      createBacklog<Webhook>({ name, circuit: createCircuit({ name }), store, deliver }),
    );

/** The backlogs are given so many customers' events before they fall idle. Only the first backlog gets any. */
const SHAPES: Record<string, { open: Open; customers: number }> = {
  '1 backlog': { open: plain(1), customers: 1 },
  '1,000 backlogs': { open: plain(1_000), customers: 1 },
  '10,000 partitions': { open: (store, deliver) => [openWebhooks(store, deliver)], customers: 10_000 },
};

/** Requests a second to an idle store. Each borrows a connection from the pool, which is how they are counted. */
export async function idle(rig: Rig): Promise<Table> {
  const table: Table = Object.fromEntries(DELAYS.map((delay) => [`+${delay} ms`, {}]));
  const template = await rig.template((url) => withPool(url, (pool) => postgresStore(pool).backlogs()));
  const counts: Promise<unknown>[] = [];
  for (const delay of DELAYS) {
    for (const [shape, { open, customers }] of Object.entries(SHAPES)) {
      // Setting up is work, so those go one by one. The counting overlaps.
      await new Promise<void>((onIdle, reject) => {
        const count = rig.onCopy(template, delay, (url) =>
          withPool(url, (pool) => measure(pool, open, customers, onIdle)),
        );
        counts.push(count.then((rate) => Object.assign(table[`+${delay} ms`] ?? {}, { [shape]: format(rate, 2) })));
        count.catch(reject);
      });
    }
  }
  await Promise.all(counts);
  return table;
}

async function measure(pool: pg.Pool, open: Open, customers: number, onIdle: () => void): Promise<number> {
  let delivered = 0;
  const backlogs = open(postgresStore(pool), async () => void delivered++);
  await Promise.all(webhooksFor(0, customers, 1).map((webhook) => backlogs[0]?.enqueue(webhook)));
  await Promise.all(backlogs.map((backlog) => backlog.drained()));
  assert.equal(delivered, customers);
  onIdle();

  await sleep(SETTLING);
  let requests = 0;
  pool.on('acquire', () => requests++);
  await sleep(DURATION);
  const rate = (requests * 1_000) / DURATION;
  assert(rate > 0, 'the store was never polled');
  await Promise.all(backlogs.map((backlog) => backlog.dispose()));
  return rate;
}

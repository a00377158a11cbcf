// An operator who pauses the shops' outbox, or one of its customers, and soon resumes it.
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { createBacklog } from 'recloser';
import { postgresStore } from 'recloser/postgres';
import type { Random } from '../recovery/random.js';
import type { Committed } from './outbox.js';
import { ACCOUNTS, type Arrival, customerOf } from './protocol.js';

/** It lasts from the store's confirmation until the first try to resume. Without a customer, it is the whole outbox's. */
export interface Pause {
  readonly customer: string | undefined;
  readonly from: number;
  readonly until: number;
}

const SHARE_OF_WHOLE = 0.25;
const LONGEST_PAUSE = 5_000;
const BETWEEN_PAUSES = 2_000;

/** Resolves once `stop` is aborted and nothing is paused any more. */
export async function pauseNowAndThen(postgres: string, random: Random, stop: AbortSignal): Promise<Pause[]> {
  const pool = new pg.Pool({ connectionString: postgres, connectionTimeoutMillis: 5_000 });
  const outbox = createBacklog({ name: 'orders', store: postgresStore(pool, { schema: 'shop' }) });
  // The store fails on purpose, and each call's own promise tells of that.
  outbox.on('error', () => {});
  const pauses: Pause[] = [];
  while (!stop.aborted) {
    const customer = random() < SHARE_OF_WHOLE ? undefined : customerOf(String(Math.floor(random() * ACCOUNTS)));
    const change = (action: 'pause' | 'resume'): Promise<boolean> =>
      (customer ? outbox[action]({ partition: customer }) : outbox[action]()).then(
        () => true,
        () => false,
      );
    const isPaused = await change('pause');
    const from = Date.now();
    await sleep(random() * LONGEST_PAUSE);
    if (isPaused) pauses.push({ customer, from, until: Date.now() });
    // A pause that was not confirmed may be stored all the same.
    while (!(await change('resume'))) await sleep(BETWEEN_PAUSES);
    await sleep(BETWEEN_PAUSES);
  }
  await outbox.dispose();
  await pool.end();
  return pauses;
}

/** The pause during which an order was placed, if that pause applies to it. An earlier order may have been in flight. */
export function pauseOf({ account, placedAt }: Committed, pauses: readonly Pause[]): Pause | undefined {
  return pauses.find(
    ({ customer = customerOf(account), from, until }) =>
      customer === customerOf(account) && placedAt > from && placedAt < until,
  );
}

/** An event waits for the end of its delay, and of the pause during which its order was placed. */
export function earlyOrders(
  committed: readonly Committed[],
  journal: readonly Arrival[],
  pauses: readonly Pause[],
): string[] {
  const byId = new Map(committed.map((order) => [order.id, order]));
  return journal.flatMap(({ id, at }) => {
    const order = byId.get(id);
    if (!order) return [];
    if (at < order.placedAt + order.delay) return [`${id} came before its delay had ended`];
    return at < (pauseOf(order, pauses)?.until ?? 0) ? [`${id} came during a pause`] : [];
  });
}

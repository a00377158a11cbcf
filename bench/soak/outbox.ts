// The shops' traffic, and what the database says was committed. Each check gives its breaches.
import pg from 'pg';
import type { BacklogStats } from '../../src/index.js';
import type { Random } from '../recovery/random.js';
import { ACCOUNTS, type Arrival, isOrder, type Order, orderId } from './protocol.js';
import { atRate } from './rate.js';

/** A row of the shops' table. `place` counts an account's orders as they commit. */
export interface Committed {
  readonly id: string;
  readonly account: string;
  readonly place: number;
  /** The time just before its event was enqueued. */
  readonly placedAt: number;
  readonly delay: number;
}

const ORDERS_PER_SECOND = 25;
const SHARE = { inSql: 0.3, rolledBack: 0.1, delayed: 0.15 };
const LONGEST_DELAY = 10_000;
const PATIENCE = 6_000;

export class Buyers {
  readonly counts = { orders: 0, rolledBack: 0 };
  readonly #shops: readonly string[];
  readonly #random: Random;

  constructor(shops: readonly string[], random: Random) {
    this.#shops = shops;
    this.#random = random;
  }

  buy(stop: AbortSignal): Promise<void> {
    return atRate(this.#random, ORDERS_PER_SECOND, stop, () => this.#order());
  }

  /** An order that fails is not repeated. Whether it was committed is read from the database at the end. */
  async #order(): Promise<void> {
    const random = this.#random;
    const order: Order = {
      id: orderId(this.counts.orders++),
      account: String(Math.floor(random() * ACCOUNTS)),
      way: random() < SHARE.inSql ? 'sql' : 'library',
      end: random() < SHARE.rolledBack ? 'rollback' : 'commit',
      delay: String(random() < SHARE.delayed ? Math.ceil(random() * LONGEST_DELAY) : 0),
    };
    const url = `${this.#shops[Math.floor(random() * this.#shops.length)]}/?${new URLSearchParams({ ...order })}`;
    const response = await fetch(url, { method: 'POST', signal: AbortSignal.timeout(PATIENCE) }).catch(() => undefined);
    if (response?.ok && order.end === 'rollback') this.counts.rolledBack++;
  }
}

export async function committedOrders(postgres: string): Promise<Committed[]> {
  const client = new pg.Client(postgres);
  await client.connect();
  const all = 'SELECT id, account, place, placed_at AS "placedAt", delay FROM orders';
  return (await client.query<Committed>(all).finally(() => client.end())).rows;
}

export async function unsettledOutbox(shop: string): Promise<string[]> {
  const response = await fetch(shop, { signal: AbortSignal.timeout(10_000) });
  const { scheduled, pending, dead } = (await response.json()) as BacklogStats;
  return scheduled + pending + dead === 0
    ? []
    : [`the outbox has ${scheduled} scheduled, ${pending} pending and ${dead} dead`];
}

/** An event arrives if its transaction committed, and only then. */
export function unmatchedOrders(committed: readonly Committed[], journal: readonly Arrival[]): string[] {
  const arrived = new Set(journal.map(({ id }) => id).filter(isOrder));
  const lost = committed.filter(({ id }) => !arrived.delete(id));
  return [
    ...lost.map(({ id }) => `${id} was committed, and never arrived`),
    ...[...arrived].map((id) => `${id} arrived, and was never committed`),
  ];
}

/**
 * An account's events first arrive in the order of their commits. Repeats are left out, since a crash allows them, and so
 * are delayed events, which join the order when they are due.
 */
export function misorderedOrders(committed: readonly Committed[], journal: readonly Arrival[]): string[] {
  const byId = new Map(committed.map((order) => [order.id, order]));
  const latest = new Map<string, number>();
  return [...new Set(journal.map(({ id }) => id))].flatMap((id) => {
    const order = byId.get(id);
    if (!order || order.delay > 0) return [];
    if (order.place < (latest.get(order.account) ?? 0)) return [`${id} first came after a later order of its account`];
    latest.set(order.account, order.place);
    return [];
  });
}

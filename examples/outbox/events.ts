// An order service's outbox. with-pg.ts and with-kysely.ts each store an order and its event in one transaction.
import type pg from 'pg';
import { type Backlog, createBacklog, createCircuit } from 'recloser';
import { postgresStore } from 'recloser/postgres';

export const ORDERS_TABLE = 'CREATE TABLE IF NOT EXISTS orders (id text PRIMARY KEY, total integer NOT NULL)';

export interface Order {
  readonly id: string;
  readonly total: number;
}

export interface OrderEvent {
  readonly type: 'placed';
  readonly order: Order;
}

export type Outbox = Backlog<OrderEvent, Response>;

/** Every process that calls this also replays, so the events of one that dies are delivered by another, or by the next. */
export function createOutbox(pool: pg.Pool, warehouseUrl: string): Outbox {
  const outbox = createBacklog({
    name: 'order-events',
    circuit: createCircuit({ name: 'warehouse' }),
    store: postgresStore(pool),
    deliver: (event: OrderEvent, { id, signal }) =>
      fetch(`${warehouseUrl}/events`, {
        method: 'POST',
        // An event can arrive twice, and has the same id each time.
        headers: { 'content-type': 'application/json', 'idempotency-key': `"${id}"` },
        body: JSON.stringify(event),
        redirect: 'manual',
        signal,
      }),
  });
  outbox.on('dead', ({ id, error }) => console.error(`The event ${id} needs a person: ${error}`));
  return outbox;
}

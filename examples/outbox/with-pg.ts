// With pg, `transaction` is the client that has the transaction.
import type pg from 'pg';
import type { Order, Outbox } from './events.js';

/** Gives the event's id, for `outbox.result`. If `charge` throws, there is neither an order nor an event. */
export async function placeOrder(
  pool: pg.Pool,
  outbox: Outbox,
  order: Order,
  charge: () => Promise<void>,
): Promise<string> {
  const client = await pool.connect();
  try {
    await client.query('BEGIN');
    await client.query('INSERT INTO orders (id, total) VALUES ($1, $2)', [order.id, order.total]);
    const { id } = await outbox.enqueue({ type: 'placed', order }, { key: order.id, transaction: client });
    await charge();
    await client.query('COMMIT');
    return id;
  } catch (error) {
    await client.query('ROLLBACK');
    throw error;
  } finally {
    client.release();
  }
}

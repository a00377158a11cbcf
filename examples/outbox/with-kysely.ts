// With an ORM or a query builder, `transaction` is a function that runs one statement in its transaction.
import { CompiledQuery, type Kysely } from 'kysely';
import type { Order, Outbox } from './events.js';

/** Gives the event's id, for `outbox.result`. If `charge` throws, there is neither an order nor an event. */
export function placeOrder(
  db: Kysely<{ orders: Order }>,
  outbox: Outbox,
  order: Order,
  charge: () => Promise<void>,
): Promise<string> {
  return db.transaction().execute(async (trx) => {
    await trx.insertInto('orders').values(order).execute();
    const { id } = await outbox.enqueue(
      { type: 'placed', order },
      { key: order.id, transaction: (sql, values) => trx.executeQuery(CompiledQuery.raw(sql, values)) },
    );
    await charge();
    return id;
  });
}

// Stores an order and its events in one transaction. Its backlog has no `deliver`, so this process delivers nothing.
import { sql } from 'drizzle-orm';
import { drizzle } from 'drizzle-orm/node-postgres';
import express from 'express';
import { createBacklog } from 'recloser';
import { fromDrizzle } from 'recloser/postgres';
import { type OrderEvent, orders, pool, store } from './shop.js';

const DAY = 86_400_000;

const db = drizzle(pool);
const events = createBacklog<OrderEvent>({ name: 'order-events', store });

express()
  .post('/orders', express.json(), async ({ body: { id, total } }, response) => {
    await db.transaction(async (tx) => {
      await tx.insert(orders).values({ id, total });
      const options = { key: id, transaction: fromDrizzle(tx, sql) };
      await events.enqueue({ type: 'placed', order: id }, options);
      await events.enqueue({ type: 'review-due', order: id }, { ...options, delay: 7 * DAY });
    });
    response.sendStatus(201);
  })
  .listen(Number(process.env.PORT ?? 3000), '127.0.0.1');

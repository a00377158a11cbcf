// What the three programs of an order service share. migrate.ts runs at each deploy, web.ts takes orders, and worker.ts
// delivers their events.
import { integer, pgTable, text } from 'drizzle-orm/pg-core';
import pg from 'pg';
import { postgresStore } from 'recloser/postgres';

export const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL, connectionTimeoutMillis: 5_000 });
export const store = postgresStore(pool);

export const orders = pgTable('orders', { id: text().primaryKey(), total: integer().notNull() });

export interface OrderEvent {
  readonly type: 'placed' | 'review-due';
  readonly order: string;
}

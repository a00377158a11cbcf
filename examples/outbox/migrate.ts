// The deploy step. Run it as the role that owns the schema.
import { pool, store } from './shop.js';

await pool.query('CREATE TABLE IF NOT EXISTS orders (id text PRIMARY KEY, total integer NOT NULL)');
await store.migrate();
await pool.end();

// A program with an outbox, as a process: node shop.js PORT POSTGRES_URL SERVICE_URL
// `POST /?id=…&account=…&way=…&delay=…&end=…` places an order in one transaction with its event. `GET /` gives the outbox's stats.
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { createBacklog, createCircuitGroup } from 'recloser';
import { postgresStore } from 'recloser/postgres';
import { bodyOf, customerOf, type Order } from './protocol.js';

interface OrderEvent {
  readonly customer: string;
  readonly body: string;
}

const [port, connectionString, service] = process.argv.slice(2);

/** Each transaction stays open this long after its enqueue, so that kills find some in that state. */
const LINGER = 50;

const pool = new pg.Pool({ connectionString, connectionTimeoutMillis: 5_000 });
// A connection that breaks in mid-transaction also fails the next statement, which is where that is handled.
pool.on('connect', (client) => client.on('error', () => {}));

const outbox = createBacklog({
  name: 'orders',
  circuit: createCircuitGroup({ name: 'customers', timeout: 2_000 }),
  partition: ({ customer }: OrderEvent) => customer,
  store: postgresStore(pool, { schema: 'shop' }),
  deliver: ({ body }, { id, signal }) =>
    fetch(`${service}/shop`, { method: 'POST', headers: { 'idempotency-key': id }, body, signal }),
});
outbox.on('error', (error) => console.log(String(error)));

/** The account's row is locked first, so `place` is the order in which the account's transactions commit. */
async function place({ id, account, way, end, ...order }: Order): Promise<void> {
  const delay = Number(order.delay);
  const event = { customer: customerOf(account), body: bodyOf(id) };
  const client = await pool.connect();
  try {
    await client.query('BEGIN');
    await client.query(
      `WITH counted AS (
         INSERT INTO accounts VALUES ($2, 1) ON CONFLICT (id) DO UPDATE SET orders = accounts.orders + 1 RETURNING orders
       ) INSERT INTO orders SELECT $1, $2, orders, $3, $4 FROM counted`,
      [id, account, Date.now(), delay],
    );
    if (way === 'library') await outbox.enqueue(event, { id, key: account, delay, transaction: client });
    else
      await client.query(`SELECT shop.recloser_enqueue('orders', $1, $2, $3, $4)`, [event, account, id, `${delay} ms`]);
    await sleep(LINGER);
    await client.query(end === 'commit' ? 'COMMIT' : 'ROLLBACK');
    client.release();
  } catch (error) {
    // Closing the connection rolls its transaction back.
    client.release(true);
    throw error;
  }
}

await outbox.stats();
await pool.query(`
  CREATE TABLE IF NOT EXISTS accounts (id text PRIMARY KEY, orders integer NOT NULL);
  CREATE TABLE IF NOT EXISTS orders (
    id text PRIMARY KEY, account text NOT NULL, place integer NOT NULL, placed_at float8 NOT NULL, delay integer NOT NULL
  )`);

createServer(({ method, url = '' }, response) => {
  const order = Object.fromEntries(new URLSearchParams(url.slice(1))) as unknown as Order;
  (method === 'POST' ? place(order) : outbox.stats()).then(
    (stats) => response.end(JSON.stringify(stats)),
    () => response.writeHead(503).end(),
  );
}).listen(Number(port), '127.0.0.1', () => console.log('Listening'));

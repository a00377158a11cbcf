// Signed webhooks that outlast a customer's outage and your own restarts. Each customer is a partition, with its own
// circuit and pace, so one that is down or slow delays nobody else.
import { createHmac } from 'node:crypto';
import type pg from 'pg';
import { type Backlog, type BacklogStore, type Clock, createBacklog, createCircuitGroup } from 'recloser';
import { type Dispatcher, request } from 'undici';
import { publicOnly } from './public-only.js';

/** `customers` stands for the table that you have already. `attempts` is the history that you show them. */
export const TABLES = `
  CREATE TABLE customers (id text PRIMARY KEY, url text NOT NULL, secret text NOT NULL);
  CREATE TABLE attempts (
    customer text NOT NULL REFERENCES customers ON DELETE CASCADE, at timestamptz NOT NULL DEFAULT now(),
    webhook text NOT NULL, status integer, error text, duration real NOT NULL
  );
  CREATE INDEX ON attempts (customer, at)`;

export interface Webhook {
  readonly customer: string;
  readonly type: string;
  readonly data: unknown;
}

type Webhooks = Backlog<Webhook, Dispatcher.ResponseData>;
type ForTests = { dispatcher?: Dispatcher; clock?: Clock };

const DAY = 86_400_000;
const GONE = 410;

/**
 * Send with `webhooks.enqueue(webhook, { key })`. A customer gets the webhooks of one key in order.
 * A disabled customer's webhooks wait for `webhooks.resume({ partition: customer })`.
 */
export function createWebhooks(
  pool: pg.Pool,
  store: BacklogStore,
  { dispatcher = publicOnly(), clock }: ForTests = {},
): Webhooks {
  const webhooks: Webhooks = createBacklog({
    name: 'webhooks',
    store,
    circuit: createCircuitGroup({ name: 'customers', timeout: 5_000, clock }),
    partition: (webhook: Webhook) => webhook.customer,
    // A 410 is about the endpoint, and not about this webhook, which keeps its place.
    classify: ({ value }) => (value?.statusCode === GONE ? 'retry' : undefined),
    // Nobody can make a customer mend what it rejects, so its later webhooks go on.
    deadHoldsKey: false,
    // A customer may never come back, and must not fill the backlog for the others.
    expireAfter: 30 * DAY,
    keepDead: 30 * DAY,
    async deliver({ customer, type, data }, { id, signal }) {
      // Each attempt looks the endpoint up and signs anew. So the store holds no secret, a changed URL or secret applies
      // to the webhooks that are waiting, and the timestamp is fresh after an outage.
      const [{ url, secret }] = (await pool.query('SELECT url, secret FROM customers WHERE id = $1', [customer])).rows;
      const body = JSON.stringify({ type, data });
      const timestamp = String(Math.floor(Date.now() / 1_000));
      const signature = createHmac('sha256', secret).update(`${id}.${timestamp}.${body}`).digest('base64');
      const headers = {
        'content-type': 'application/json',
        'webhook-id': id,
        'webhook-timestamp': timestamp,
        'webhook-signature': `v1,${signature}`,
      };
      // `request` follows no redirect.
      return request(url, { method: 'POST', headers, body, signal, dispatcher });
    },
  });

  webhooks.on('attempt', async ({ id, partition = '', status, error, duration, failingFor }) => {
    if (status === GONE || failingFor >= 3 * DAY) await webhooks.pause({ partition });
    await pool.query(
      `INSERT INTO attempts (customer, webhook, status, error, duration)
       SELECT id, $2, $3, $4, $5 FROM customers WHERE id = $1`,
      [partition, id, status, error, duration],
    );
  });
  return webhooks;
}

/** Leaves nothing of a customer: no webhook, result, history or pause. If it is cut short, call it again. */
export async function eraseCustomer(pool: pg.Pool, webhooks: Webhooks, customer: string): Promise<void> {
  await webhooks.erase({ partition: customer });
  await webhooks.resume({ partition: customer });
  await pool.query('DELETE FROM customers WHERE id = $1', [customer]);
}

// Signed webhooks that outlast a customer's outage and your own restarts. Each customer is a partition, with its own
// circuit and pace, so one that is down or slow delays nobody else.
import { createHmac } from 'node:crypto';
import { type Backlog, type BacklogStore, createBacklog, createCircuitGroup } from 'recloser';

export interface Webhook {
  readonly customer: string;
  readonly type: string;
  readonly data: unknown;
}

/** Check a customer's URL before you save it: a circuit does not keep a request out of your own network. */
export interface Endpoint {
  readonly url: string;
  readonly secret: string;
}

const GIVE_UP_AFTER = 3 * 24 * 3_600_000;

/** Send with `webhooks.enqueue(webhook, { key })`. A customer gets the webhooks of one key in order. */
export function createWebhooks(
  store: BacklogStore,
  endpointOf: (customer: string) => Promise<Endpoint>,
): Backlog<Webhook, Response> {
  return createBacklog({
    name: 'webhooks',
    store,
    circuit: createCircuitGroup({ name: 'customers', timeout: 5_000 }),
    partition: (webhook: Webhook) => webhook.customer,
    // A customer may never come back. Its webhooks then become dead, and are kept until you retry or drop them.
    expireAfter: GIVE_UP_AFTER,
    // Nobody can make a customer mend what it rejects, so its later webhooks go on.
    deadHoldsKey: false,
    async deliver({ customer, type, data }, { id, signal }) {
      // Each attempt looks the endpoint up and signs anew. So the store holds no secret, a changed URL or secret applies
      // to the webhooks that are waiting, and the timestamp is fresh after an outage.
      const { url, secret } = await endpointOf(customer);
      const body = JSON.stringify({ type, data });
      const timestamp = String(Math.floor(Date.now() / 1_000));
      const signature = createHmac('sha256', secret).update(`${id}.${timestamp}.${body}`).digest('base64');
      const headers = {
        'content-type': 'application/json',
        'webhook-id': id,
        'webhook-timestamp': timestamp,
        'webhook-signature': `v1,${signature}`,
      };
      return fetch(url, { method: 'POST', headers, body, redirect: 'manual', signal });
    },
  });
}

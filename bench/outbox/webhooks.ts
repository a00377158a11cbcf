import { type Backlog, type BacklogStore, type CircuitGroup, createBacklog, createCircuitGroup } from 'recloser';

export interface Webhook {
  readonly customer: number;
  readonly n: number;
}

export type Deliver = (webhook: Webhook, context: { signal: AbortSignal }) => Promise<unknown>;

/** A backlog with a partition for each customer, and the default options. */
export function openWebhooks(
  store: BacklogStore,
  deliver: Deliver,
  circuit: CircuitGroup = createCircuitGroup({ name: 'customers' }),
): Backlog<Webhook> {
  return createBacklog({ name: 'webhooks', circuit, partition: ({ customer }) => String(customer), store, deliver });
}

/** Stores webhooks without delivering any. With `hasKeys`, each customer's must arrive in order. */
export async function storeWebhooks(store: BacklogStore, webhooks: readonly Webhook[], hasKeys = false): Promise<void> {
  const circuits = createCircuitGroup({ name: 'customers' });
  for (const { customer } of webhooks) circuits.get(String(customer)).hold('open');
  const backlog = openWebhooks(store, () => Promise.reject(new Error('the circuit is held open')), circuits);
  await Promise.all(webhooks.map((webhook) => backlog.enqueue(webhook, { key: hasKeys ? 'all' : undefined })));
  await backlog.dispose();
}

/** So many webhooks for each of `count` customers, whose numbers start at `first`. */
export function webhooksFor(first: number, count: number, each: number): Webhook[] {
  return Array.from({ length: count * each }, (_, at) => ({
    customer: first + (at % count),
    n: Math.floor(at / count),
  }));
}

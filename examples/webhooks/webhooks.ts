// Webhooks to many hosts, with a circuit for each, so that one customer's outage delays nobody else's.
import { createCircuitGroup, isRefusal, protectFetch } from 'recloser';

export const hosts = createCircuitGroup({
  name: 'webhooks',
  timeout: 5_000,
  limit: { concurrency: 20, waiting: 1_000 },
});
const post = protectFetch(hosts);

/** `skipped` never reached the host; `failed` may have. */
export type Result = 'delivered' | 'failed' | 'skipped';

/** Check customers' URLs before they get here: a circuit does not keep a request out of your own network. */
export function broadcast(urls: readonly string[], event: unknown): Promise<Result[]> {
  const body = JSON.stringify(event);
  return Promise.all(urls.map((url) => notify(url, body)));
}

async function notify(url: string, body: string): Promise<Result> {
  try {
    const headers = { 'content-type': 'application/json' };
    const response = await post(url, { method: 'POST', headers, body, redirect: 'manual' });
    await response.body?.cancel();
    return response.ok ? 'delivered' : 'failed';
  } catch (error) {
    return isRefusal(error) ? 'skipped' : 'failed';
  }
}

import { Pool } from 'undici';

/** Times are those of `performance.now()`. */
export interface Sent {
  readonly at: number;
  readonly endedAt: number;
  /** The host that gave a 200. It is missing if the request failed. */
  readonly servedBy: string | undefined;
  /** The status, with the code of a problem that the gateway itself reports. Or else the client's error. */
  readonly result: string;
}

/** A request has failed if it has no answer after this many milliseconds. */
const PATIENCE = 5_000;

/**
 * Sends requests at a steady rate, without waiting for answers. Every fifth is a POST, which a proxy must not repeat.
 * The function that it returns stops the traffic, and resolves once every request has ended.
 */
export function startTraffic(url: string, perSecond: number): () => Promise<Sent[]> {
  const pool = new Pool(url, { headersTimeout: PATIENCE });
  const requests: Promise<Sent>[] = [];

  async function send(isWrite: boolean): Promise<Sent> {
    const at = performance.now();
    try {
      const request = isWrite ? { method: 'POST', body: '{}' } : { method: 'GET' };
      const { statusCode, headers, body } = await pool.request({ path: '/orders', ...request });
      const code = /"code":"(\w+)"/.exec(await body.text())?.[1];
      const servedBy = statusCode === 200 ? String(headers['x-host']) : undefined;
      return { at, endedAt: performance.now(), servedBy, result: `${statusCode} ${code ?? ''}`.trim() };
    } catch (error) {
      return { at, endedAt: performance.now(), servedBy: undefined, result: (error as Error).name };
    }
  }

  const start = performance.now();
  const timer = setInterval(() => {
    // Timers run late, so each tick sends all that is due.
    const due = ((performance.now() - start) * perSecond) / 1_000;
    while (requests.length < due) requests.push(send(requests.length % 5 === 4));
  }, 2);

  return async () => {
    clearInterval(timer);
    const sent = await Promise.all(requests);
    await pool.destroy();
    return sent;
  };
}

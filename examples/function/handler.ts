// A function that may be frozen or killed after any call. Its instances learn from each other through Redis.
import type { Redis } from 'ioredis';
import { createCircuit, protectFetch } from 'recloser';
import { redisStore } from 'recloser/redis';

export interface Answer {
  statusCode: number;
  body: string;
}

/** Call it once, as the module loads, so that a warm instance keeps its circuit and its connection. */
export function createHandler(redis: Redis, ordersUrl: string): () => Promise<Answer> {
  const orders = createCircuit({ name: 'orders', timeout: 3_000, cooldown: 30_000, store: redisStore(redis) });
  const fetchOrders = protectFetch(orders, { fallback: () => new Response('Try again later', { status: 503 }) });

  return async () => {
    // On every call: a frozen instance has heard nothing since its last.
    await orders.ready();
    try {
      const response = await fetchOrders(ordersUrl);
      return { statusCode: response.status, body: await response.text() };
    } finally {
      // Nothing runs in the background once the handler has returned.
      await orders.flush();
    }
  };
}

import { seeded } from '../recovery/random.js';
import type { RealServer } from './servers.js';

export interface Sent {
  /** By `Date.now()`. */
  at: number;
  cost: number;
  /** Whether the gateway answered with a 2xx. */
  isServed: Promise<boolean>;
}

const SEED = 1;

/** Sends requests at a steady rate, without waiting for answers. An event's number is its index in `sent`. */
export function startTraffic(
  url: string,
  server: RealServer,
  kind: 'events' | 'reads',
  perSecond: number,
): { sent: readonly Sent[]; stop(): void } {
  const random = seeded(kind === 'events' ? SEED : -SEED);
  const sent: Sent[] = [];
  const start = Date.now();
  const timer = setInterval(() => {
    // Timers run late, so each tick sends all that is due.
    while (sent.length < ((Date.now() - start) * perSecond) / 1_000) {
      const { path, cost } = server.draw(random);
      const answer =
        kind === 'events'
          ? fetch(`${url}${path}?event=${sent.length}`, { method: 'POST', body: '{}' })
          : fetch(url + path);
      const isServed = answer.then((response) => response.arrayBuffer().then(() => response.ok)).catch(() => false);
      sent.push({ at: Date.now(), cost, isServed });
    }
  }, 5);
  return { sent, stop: () => clearInterval(timer) };
}

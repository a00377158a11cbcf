import { join } from 'node:path';
import { createBacklog, createCircuit } from 'recloser';
import { sqliteStore } from 'recloser/sqlite';
import { scratchFolder } from '../scratch.js';
import type { Deliver, OrderEvent, Outbox } from './outbox.js';

/** A backlog with no settings. */
export async function recloserOutbox(deliver: Deliver): Promise<Outbox> {
  const backlog = createBacklog({
    name: 'events',
    circuit: createCircuit({ name: 'service' }),
    store: sqliteStore(join(scratchFolder(), 'backlog.db')),
    deliver: (event: OrderEvent, { signal }) => deliver(event, signal),
  });
  await backlog.stats();

  return {
    send: (event) => backlog.send(event),
    async close() {
      let page = await backlog.list({ state: 'pending' });
      const pending = [...page.entries];
      while (page.next) {
        page = await backlog.list({ state: 'pending', after: page.next });
        pending.push(...page.entries);
      }
      const entries = await Promise.all(pending.map(({ id }) => backlog.get(id)));
      await backlog.dispose();
      return entries.flatMap((entry) => entry?.payload ?? []);
    },
  };
}

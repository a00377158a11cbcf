// A program's partitioned backlog of webhooks behind an admin port, on either store.
import { createBacklog, createCircuitGroup } from 'recloser';
import { serveAdmin } from 'recloser/admin';
import { postgresStore } from 'recloser/postgres';
import { expect, onTestFinished } from 'vitest';
import { scratchStore } from './admin.js';
import { send } from './clients.js';
import { scratchPool, scratchSchema } from './postgres.js';

export const STORES = {
  SQLite: scratchStore,
  PostgreSQL: () => postgresStore(scratchPool(), { schema: scratchSchema() }),
};

/** The service answers each webhook with `service.answer(payload)`, which is by default the payload's own `status`. */
export async function webhooks(store = scratchStore(), options = {}) {
  const service = { answer: ({ status }) => status };
  const circuit = createCircuitGroup({ name: 'customers', ramp: false, trip: { consecutive: 1 }, cooldown: 600_000 });
  const backlog = createBacklog({
    name: 'webhooks',
    circuit,
    store,
    partition: ({ customer }) => customer,
    async deliver(payload) {
      const status = await service.answer(payload);
      return new Response(`{"error":"<b>refused</b> with ${status}"}`, { status });
    },
  });
  const showPayload = ({ event }) => ({ event });
  const admin = await serveAdmin(backlog, { listen: '127.0.0.1:0', showPayload, ...options });
  onTestFinished(async () => {
    await admin.close();
    await backlog.dispose();
    await circuit.dispose();
  });

  const add = (id, { key, ...fields } = {}) =>
    backlog.enqueue({ customer: 'acme', event: `paid ${id}`, card: 'SECRET', status: 422, ...fields }, { id, key });
  const reaches = (id, state) => expect.poll(async () => (await backlog.result(id))?.state).toBe(state);
  async function kill(id, fields) {
    await add(id, fields);
    await reaches(id, 'dead');
  }
  async function call(method, path, query = {}) {
    const url = new URL(`/api/backlogs${path}?${new URLSearchParams({ name: 'webhooks', ...query })}`, admin.url);
    const { status, text } = await send(url.href, { method });
    return { status, text, json: JSON.parse(text) };
  }
  return { url: admin.url, backlog, service, add, kill, reaches, call };
}

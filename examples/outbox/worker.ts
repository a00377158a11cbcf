// Delivers the orders' events to the warehouse. Run as many of these as you like.
import { createBacklog, createCircuit } from 'recloser';
import { serveAdmin } from 'recloser/admin';
import { type OrderEvent, pool, store } from './shop.js';

const events = createBacklog({
  name: 'order-events',
  store,
  keepAlive: true,
  circuit: createCircuit({ name: 'warehouse' }),
  deliver: (event: OrderEvent, { id, signal }) =>
    fetch(`${process.env.WAREHOUSE_URL}/events`, {
      method: 'POST',
      // An event can arrive twice, and has the same id each time.
      headers: { 'content-type': 'application/json', 'idempotency-key': `"${id}"` },
      body: JSON.stringify(event),
      redirect: 'manual',
      signal,
    }),
});
events.on('dead', ({ id, error }) => console.error(`The event ${id} needs a person: ${error}`));

// The port serves the dashboard and the shell commands.
const admin = await serveAdmin(events, { listen: process.env.ADMIN ?? '127.0.0.1:9090' });

process.once('SIGTERM', async () => {
  await events.dispose({ grace: 20_000 });
  await Promise.all([admin.close(), pool.end()]);
});

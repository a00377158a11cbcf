import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { runNode } from '../support/command.js';
import { recordingService } from '../support/gateway-backlog.js';
import { sql, uniqueName } from '../support/postgres.js';
import { postgresUrl } from '../support/stores.js';

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

test('the web process stores events with their orders, and after its death a worker delivers those that are due', async () => {
  // The example uses the default schema, so the test has a database of its own.
  const name = uniqueName();
  await sql(`CREATE DATABASE ${name}`);
  onTestFinished(() => sql(`DROP DATABASE ${name} WITH (FORCE)`));
  const url = Object.assign(new URL(postgresUrl()), { pathname: name }).href;
  const [warehouse, web, admin] = [await recordingService(200), await freePort(), await freePort()];
  const env = { ...process.env, DATABASE_URL: url, WAREHOUSE_URL: warehouse.url, PORT: web, ADMIN: admin };
  const run = (program) => runNode(['--import', 'tsx', `examples/outbox/${program}.ts`], { env });
  const body = (id) => ({ headers: { 'content-type': 'application/json' }, body: JSON.stringify({ id, total: 1 }) });
  const place = async (id) => (await fetch(`http://127.0.0.1:${web}/orders`, { method: 'POST', ...body(id) })).status;

  expect(await run('migrate').ended).toMatchObject({ code: 0 });
  // This order fails at its commit, after its events have been enqueued.
  await sql(
    `CREATE FUNCTION decline() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'declined'; END $$;
     CREATE CONSTRAINT TRIGGER declined AFTER INSERT ON orders INITIALLY DEFERRED
     FOR EACH ROW WHEN (NEW.id = 'declined') EXECUTE FUNCTION decline()`,
    [],
    url,
  );
  const shop = run('web');
  await expect.poll(() => fetch(`http://127.0.0.1:${web}`), { timeout: 30_000 }).toBeDefined();
  // They are more than the pool has connections.
  const ids = [...'abcdefghijkl'];
  expect(await Promise.all([...ids, 'declined'].map(place))).toEqual([...ids.map(() => 201), 500]);
  shop.child.kill('SIGKILL');
  await shop.ended;
  expect(warehouse.got).toEqual([]);

  const worker = run('worker');
  const stats = async () => (await (await fetch(`http://127.0.0.1:${admin}/api/backlogs`)).json()).backlogs[0].stats;
  await expect.poll(stats, { timeout: 30_000 }).toMatchObject({ pending: 0, dead: 0, scheduled: ids.length });
  expect(warehouse.got.map(({ text }) => text).sort()).toEqual(
    ids.map((order) => JSON.stringify({ type: 'placed', order })),
  );
  worker.child.kill('SIGTERM');
  expect(await worker.ended).toMatchObject({ code: 0, stderr: '' });
}, 90_000);

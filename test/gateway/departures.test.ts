import { once } from 'node:events';
import { Socket } from 'node:net';
import { expect, test } from 'vitest';
import { scriptedService } from '../support/routes.js';

/** A service that the test answers by hand, and calls to it whose clients can leave. */
async function serviceWith(options) {
  const script = await scriptedService(options);
  script.reply = () => {};
  const call = (path, method = 'GET') => {
    const client = new Socket();
    const outcome = script.service.call({ method, path, headers: [], body: undefined, client }).then(
      ({ status }) => status,
      ({ code }) => code,
    );
    return { outcome, leave: () => once(client.destroy(), 'close') };
  };
  const arrived = (...paths) => expect.poll(() => script.seen.map(({ request }) => request.url)).toEqual(paths);
  return Object.assign(script, { call, arrived });
}

test.each(['GET', 'POST'])('a %s whose client leaves gives up its place in the line', async (method) => {
  const { call, arrived, seen } = await serviceWith({ limit: { concurrency: 1, waiting: 1 } });
  call('/first');
  const waiting = call('/left', method);
  await arrived('/first');

  await waiting.leave();
  expect(await waiting.outcome).toBe('CLIENT_LEFT');
  call('/next');
  seen[0].response.end();

  await arrived('/first', '/next');
});

test('an attempt in flight is judged after its client has left, and is not retried', async () => {
  const { call, arrived, seen, circuit } = await serviceWith({ retry: { attempts: 3 } });
  const { leave, outcome } = call('/');
  await arrived('/');

  await leave();
  seen[0].response.writeHead(503).end();

  expect(await outcome).toBe(503);
  expect(circuit.snapshot().totals).toMatchObject({ failure: 1, ignore: 0 });
  expect(seen).toHaveLength(1);
});

test('a hung attempt still times out after its client has left', async () => {
  const options = { timeout: 1_000, trip: { consecutive: 1 }, limit: { waiting: 1 } };
  const { call, arrived, clock, circuit } = await serviceWith(options);
  const { leave } = call('/');
  await arrived('/');

  await leave();
  clock.advance(1_000);

  await expect.poll(() => circuit.state).toBe('open');
});

test('a client that leaves ends the sleep before a retry', async () => {
  const { call, arrived, seen, circuit } = await serviceWith({ retry: { attempts: 3 } });
  const sleeping = new Promise((resolve) => circuit.on('retry', resolve));
  const { leave, outcome } = call('/');
  await arrived('/');
  seen[0].response.writeHead(503, { 'retry-after': 1 }).end();
  await sleeping;

  await leave();

  expect(await outcome).toBe('CLIENT_LEFT');
  expect(seen).toHaveLength(1);
});

test('a request whose client leaves during a health check is not sent', async () => {
  const options = { trip: { consecutive: 1 }, cooldown: 1_000, healthCheck: { path: '/health' } };
  const { call, arrived, seen, clock, circuit } = await serviceWith(options);
  const failing = call('/first');
  await arrived('/first');
  seen[0].response.writeHead(503).end();
  await failing.outcome;
  clock.advance(1_000);
  const { leave, outcome } = call('/left');
  await arrived('/first', '/health');

  await leave();
  expect(await outcome).toBe('CLIENT_LEFT');
  seen[1].response.end();

  await circuit.whenAdmitting();
  call('/next');
  await arrived('/first', '/health', '/next');
});

test('a client that has left is not counted as one that got the fallback', async () => {
  const { service, arrived, seen, circuit } = await serviceWith();
  const events = [];
  circuit.on('fallback', ({ source }) => events.push(source));
  const [left, waiting] = [new Socket(), new Socket()];
  const call = (client) =>
    service.call({ method: 'GET', path: '/', headers: [], body: undefined, client }, { fallback: () => 'fallback' });
  const outcomes = Promise.all([call(left), call(waiting)]);
  await arrived('/', '/');

  await once(left.destroy(), 'close');
  for (const { response } of seen) response.writeHead(503).end();

  expect(await outcomes).toMatchObject([{ status: 503 }, 'fallback']);
  expect(events).toEqual(['fallback']);
});

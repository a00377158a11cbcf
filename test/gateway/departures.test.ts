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
      () => 'gave up',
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
  expect(await waiting.outcome).toBe('gave up');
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

  expect(await outcome).toBe('gave up');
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

  expect(await outcome).toBe('gave up');
  expect(seen).toHaveLength(1);
});

test('a request whose client leaves during a health check is not sent', async () => {
  const options = { trip: { consecutive: 1 }, cooldown: 1_000, healthCheck: { path: '/health' } };
  const { call, arrived, seen, clock } = await serviceWith(options);
  const failing = call('/first');
  await arrived('/first');
  seen[0].response.writeHead(503).end();
  await failing.outcome;
  clock.advance(1_000);
  const { leave, outcome } = call('/left');
  await arrived('/first', '/health');

  await leave();
  seen[1].response.end();

  expect(await outcome).toBe('gave up');
  call('/next');
  await arrived('/first', '/health', '/next');
});

import { expect, test, vi } from 'vitest';
import { scriptedService, serveRoutes } from '../support/routes.js';

async function fallbackRoute(route) {
  const orders = await scriptedService();
  const [{ ask }] = await serveRoutes([{ service: orders.service, ...route }]);
  return { orders, ask };
}

test.each([
  ['a 500', (orders) => orders.answers(500)],
  ['a 429', (orders) => orders.answers(429)],
  ['a dead service', (orders) => orders.stop()],
  ['a refusal', (orders) => orders.circuit.hold('open')],
])('the fallback stands in for %s', async (_, fail) => {
  const { orders, ask } = await fallbackRoute({ fallback: { json: ['é'] } });
  await fail(orders);
  const headers = { 'content-type': 'application/json', 'cache-control': 'no-store', 'recloser-source': 'fallback' };
  expect(await ask()).toMatchObject({ status: 200, text: '["é"]', headers });
});

test('the fallback stands in for a timeout, with its own status, headers and text', async () => {
  const fallback = { status: 503, headers: { 'content-type': 'text/html' }, body: '<p>Soon' };
  const { orders, ask } = await fallbackRoute({ fallback });
  orders.reply = () => {};
  const answer = ask();
  await vi.waitFor(() => expect(orders.seen).toHaveLength(1));
  orders.clock.advance(10_000);
  expect(await answer).toMatchObject({ status: 503, text: '<p>Soon', headers: fallback.headers });
});

test("nothing stands in for the client's own fault", async () => {
  const { orders, ask } = await fallbackRoute({ stale: 1_000, fallback: { json: [] } });
  await ask();
  orders.answers(400);
  expect((await ask()).status).toBe(400);
  const unreadable = await ask('/', { method: 'POST', headers: { 'transfer-encoding': 'gzip, chunked' }, body: 'x' });
  expect(unreadable.problem.code).toBe('UNSUPPORTED_ENCODING');
});

test('stale comes before the fallback, and the circuit tells of each', async () => {
  const { orders, ask } = await fallbackRoute({ stale: 1_000, fallback: { body: 'nothing' } });
  const events = [];
  orders.circuit.on('fallback', ({ source, error }) => events.push([source, error.code]));
  await ask('/known');

  orders.answers(500);
  expect((await ask('/known')).text).toBe('good');
  orders.circuit.hold('open');
  expect((await ask('/unknown')).text).toBe('nothing');
  expect(events).toEqual([
    ['stale', 'CALL_FAILED'],
    ['fallback', 'CIRCUIT_OPEN'],
  ]);
});

test.each([
  ['is refused, rather than given a success', { fallback: { json: [] } }, 503],
  ['gets a fallback that is an error', { fallback: { status: 429 } }, 429],
  ['gets any fallback if the route names its method', { methods: ['POST'], fallback: { status: 204 } }, 204],
])('a write that was not sent %s', async (_, route, status) => {
  const { orders, ask } = await fallbackRoute(route);
  orders.circuit.hold('open');
  expect((await ask('/', { method: 'POST', body: 'paid' })).status).toBe(status);
});

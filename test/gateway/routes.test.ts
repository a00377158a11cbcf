import { writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { Router } from '../../dist/gateway/router.js';
import { send } from '../support/clients.js';
import { configFile, gatewayFrom } from '../support/config.js';
import { recordingService } from '../support/gateway-backlog.js';

const router = new Router([
  { id: 'root', path: '/' },
  { id: 'orders', path: '/orders' },
  { id: 'read', path: '/orders', methods: ['GET'] },
  { id: 'archive', path: '/orders/archive', methods: ['GET'] },
  { id: 'menu', path: '/café' },
]);

test.each([
  ['GET /orders', 'read'],
  ['HEAD /orders/1', 'read'],
  ['POST /orders?a=/b', 'orders'],
  ['GET /orders/archive/1', 'archive'],
  ['POST /orders/archive', 'orders'],
  ['GET /orders-old', 'root'],
  ['GET /%6Frders', 'read'],
  ['GET /caf%c3%a9', 'menu'],
  ['GET http://127.0.0.1/orders', 'read'],
  ['GET /orders/1/../2?up=../../..', 'read'],
  ['GET /orders/../admin', 'bad-path'],
  ['GET /orders/%2e%2E/admin', 'bad-path'],
  ['GET /orders/..%2fadmin', 'bad-path'],
  ['GET /orders/archive/..;/1', 'bad-path'],
  ['OPTIONS *', 'bad-path'],
])('%s is routed as %s', (line, expected) => {
  const { kind, route } = router.find(...line.split(' '));

  expect(route?.id ?? kind).toBe(expected);
});

const hostRouter = new Router([
  { id: 'any', path: '/' },
  { id: 'any-orders', path: '/orders' },
  { id: 'wide', host: '*.test', path: '/orders', methods: ['GET'] },
  { id: 'narrow', host: '*.eu.test', path: '/' },
  { id: 'exact', host: 'shop.eu.test', path: '/orders/open' },
]);

test.each([
  ['GET /orders/open/1 shop.eu.test', 'exact'],
  ['GET /orders shop.eu.test', 'narrow'],
  ['GET /orders a.b.eu.test', 'narrow'],
  ['GET /orders eu.test', 'wide'],
  ['POST /orders eu.test', 'any-orders'],
  ['GET /other eu.test', 'any'],
  ['GET /orders test', 'any-orders'],
  ['GET /orders', 'any-orders'],
])('the most specific host that has a route for it takes %s: %s', (line, expected) => {
  expect(hostRouter.find(...line.split(' ')).route.id).toBe(expected);
});

async function twoServices(status) {
  const [a, b] = [await recordingService(status), await recordingService(status)];
  const text = (...routes) =>
    `admin: 0\nservices: { a: { url: "${a.url}" }, b: { url: "${b.url}" } }\nroutes: [${routes.map((route) => `{ ${route} }`)}]`;
  return { a, b, text };
}

test('a request without a route gets a problem, and reaches no service', async () => {
  const { a, text } = await twoServices(200);
  const { url } = await gatewayFrom(configFile(text('path: /orders, methods: [GET, PUT], service: a')));

  const wrongMethod = await send(`${url}/orders`, { method: 'POST' });

  expect(wrongMethod.problem).toMatchObject({ status: 405, code: 'METHOD_NOT_ALLOWED' });
  expect(wrongMethod.headers.allow).toBe('GET, HEAD, PUT');
  expect((await send(`${url}/other`)).problem).toMatchObject({ status: 404, code: 'NO_ROUTE' });
  expect((await send(url, { path: '/orders/../other' })).problem).toMatchObject({ status: 400, code: 'BAD_PATH' });
  expect(a.got).toEqual([]);
});

test('entries outlast the removal of their route, go to no other service, and are replayed when it is back', async () => {
  const { a, b, text } = await twoServices(503);
  const route = 'path: /events, service: a, backlog: true';
  const file = configFile(text(route));
  const first = await gatewayFrom(file);
  expect((await send(`${first.url}/events`, { method: 'POST', body: 'paid' })).status).toBe(202);
  await first.close();

  for (const other of ['path: /events, service: b, backlog: true', 'path: /events, service: a']) {
    writeFileSync(file, text(other));
    const gateway = await gatewayFrom(file);
    expect(gateway.log.find(({ unused }) => unused)).toMatchObject({ backlog: 'a:/events', pending: 1 });
    const { backlogs } = JSON.parse((await send(`${gateway.adminUrl}/api/backlogs`)).text);
    expect(backlogs.find(({ circuit }) => !circuit)).toMatchObject({ name: 'a:/events', stats: { pending: 1 } });
    await gateway.close();
  }

  a.status = 200;
  writeFileSync(file, text('path: /new, service: b, backlog: true', route));
  await gatewayFrom(file);
  await expect.poll(() => a.got.at(-1)).toMatchObject({ text: 'paid', status: 200 });
  expect(b.got).toEqual([]);
});

test('writes to one path keep their order across routes', async () => {
  const { a, text } = await twoServices(503);
  const routes = ['PUT, PATCH', 'DELETE'].map(
    (methods) => `path: /o, methods: [${methods}], service: a, backlog: true`,
  );
  const { url, backlogs } = await gatewayFrom(configFile(text(...routes)));
  await send(`${url}/o/1`, { method: 'PUT' });

  a.status = 200;
  await send(`${url}/o/1`, { method: 'DELETE' });
  await backlogs[0].entries.drained();

  expect(a.got.filter(({ status }) => status === 200).map(({ method }) => method)).toEqual(['PUT', 'DELETE']);
});

import { expect, test } from 'vitest';
import { send } from '../support/clients.js';
import { configFile, gatewayFrom } from '../support/config.js';
import { httpService } from '../support/servers.js';

const SHOP = 'https://shop.test';
const CORS = `cors: { origins: [${SHOP}, "https://*.preview.test"] }`;

/** A gateway with these routes to one service, which answers with its `status` and `headers`. One failure opens it. */
async function gatewayWith(...routes) {
  const script = { status: 200, headers: [] };
  const service = await httpService((_, response) => response.writeHead(script.status, script.headers).end('said'));
  const { url } = await gatewayFrom(
    configFile(`services: { a: { url: "${service.url}", trip: { consecutive: 1 }, cooldown: 1h } }
routes: [${routes.map((route) => `{ service: a, ${route} }`)}]`),
  );
  const ask = (line, { headers, ...more } = {}) => {
    const [method, path] = line.split(' ');
    return send(url, { method, path, headers: { origin: SHOP, ...headers }, ...more });
  };
  const preflight = (line, headers) => {
    const [method, path] = line.split(' ');
    return ask(`OPTIONS ${path}`, { headers: { 'access-control-request-method': method, ...headers } });
  };
  return Object.assign(script, { seen: service.seen, url, ask, preflight });
}

const READABLE = {
  'access-control-allow-origin': SHOP,
  'access-control-expose-headers': 'Location, Retry-After, Recloser-Source',
  vary: 'Origin',
};

test('the gateway answers a preflight by the route of the method that it asks about', async () => {
  const { preflight, seen } = await gatewayWith(
    `path: /orders, methods: [PUT], cors: { origins: ${SHOP}, credentials: true, maxAge: 1h }`,
    'path: /orders, methods: [DELETE], cors: { origins: https://admin.test }',
  );

  const allowed = await preflight('PUT /orders/1', { 'access-control-request-headers': 'authorization,x-a' });
  const refused = await preflight('DELETE /orders/1');

  expect(allowed.status).toBe(204);
  expect(allowed.headers).toMatchObject({
    'access-control-allow-origin': SHOP,
    'access-control-allow-credentials': 'true',
    'access-control-allow-methods': 'PUT',
    'access-control-allow-headers': 'authorization,x-a',
    'access-control-max-age': '3600',
    vary: 'Access-Control-Request-Method, Access-Control-Request-Headers, Origin',
  });
  expect(refused.problem).toMatchObject({ status: 403, code: 'ORIGIN_NOT_ALLOWED' });
  expect(refused.headers['access-control-allow-origin']).toBeUndefined();
  expect(seen).toEqual([]);
});

test('the service still gets a plain OPTIONS, and decides alone on a route without cors', async () => {
  const gateway = await gatewayWith(`path: /, ${CORS}`, 'path: /, methods: [POST]');
  gateway.headers = ['Access-Control-Allow-Origin', 'https://other.test'];

  expect((await gateway.ask('OPTIONS /')).text).toBe('said');
  for (const { headers } of [await gateway.preflight('POST /'), await gateway.ask('POST /')]) {
    expect(headers['access-control-allow-origin']).toBe('https://other.test');
    expect(headers.vary).toBeUndefined();
  }
});

test("the route's policy replaces the service's, and the service's other headers all arrive", async () => {
  const gateway = await gatewayWith(`path: /, cors: { origins: ${SHOP}, exposeHeaders: [ETag] }`);
  gateway.headers = [
    ['Access-Control-Allow-Origin', '*', 'Access-Control-Allow-Credentials', 'true'],
    ['Access-Control-Expose-Headers', 'X-Total', 'Vary', 'Accept', 'Set-Cookie', 'a=1', 'Set-Cookie', 'b=2'],
  ].flat();

  const { headers } = await gateway.ask('GET /');

  expect(headers).toMatchObject({
    'access-control-allow-origin': SHOP,
    'access-control-expose-headers': 'Location, Retry-After, Recloser-Source, ETag, X-Total',
    'set-cookie': ['a=1', 'b=2'],
    vary: 'Accept, Origin',
  });
  expect(headers['access-control-allow-credentials']).toBeUndefined();
});

test.each([
  ['https://pr-1.preview.test', true],
  ['https://a.b.preview.test', true],
  ['https://preview.test', false],
  ['https://notpreview.test', false],
  ['https://a.preview.test:8443', false],
  ['http://a.preview.test', false],
  ['https://shop.test.other.test', false],
  ['null', false],
])('a page on %s may read the answer: %s', async (origin, isAllowed) => {
  const gateway = await gatewayWith(`path: /, ${CORS}`);
  gateway.headers = ['Access-Control-Allow-Origin', '*'];

  const { status, headers } = await gateway.ask('GET /', { headers: { origin } });

  expect([status, headers.vary]).toEqual([200, 'Origin']);
  expect(headers['access-control-allow-origin']).toBe(isAllowed ? origin : undefined);
});

test('with the origin "*", every page may read, and none is named', async () => {
  const { ask } = await gatewayWith('path: /, cors: { origins: "*" }');

  expect((await ask('GET /')).headers['access-control-allow-origin']).toBe('*');
});

test("a page can read each of the gateway's own answers", async () => {
  const gateway = await gatewayWith(
    `path: /events, methods: [POST], backlog: { maxBody: 4B }, ${CORS}`,
    `path: /menu, fallback: { json: [], headers: { access-control-allow-origin: "*" } }, ${CORS}`,
    `path: /plain, ${CORS}`,
  );
  const { ask, preflight } = gateway;
  gateway.status = 503;
  const keyed = { 'idempotency-key': '1' };

  const queued = await ask('POST /events', { headers: keyed, body: 'a' });
  const { location } = queued.headers;
  const answers = [
    [202, queued],
    [200, await ask(`GET ${location}`)],
    [404, await ask(`GET ${location}0`)],
    [405, await ask(`DELETE ${location}`)],
    [422, await ask('POST /events', { headers: keyed, body: 'b' })],
    [413, await ask('POST /events', { body: 'too large' })],
    [405, await ask('PUT /events')],
    [400, await ask('GET /plain/..%2fa')],
    [503, await ask('GET /plain')],
    [200, await ask('GET /menu')],
  ];

  for (const [status, answer] of answers) expect(answer).toMatchObject({ status, headers: READABLE });
  expect((await ask('PUT /events')).headers.allow).toBe('POST');
  for (const line of ['POST /events', `GET ${location}`]) expect((await preflight(line)).status).toBe(204);
  expect((await preflight(`GET ${location}`, { origin: 'https://other.test' })).status).toBe(403);
});

test('a shared stale answer names the origin that asks now, and never the one that asked first', async () => {
  const gateway = await gatewayWith(`path: /, stale: 1h, ${CORS}`);
  gateway.headers = ['Cache-Control', 'public', 'Access-Control-Allow-Origin', SHOP];
  await gateway.ask('GET /');
  gateway.status = 503;

  for (const [origin, allowed] of [['https://a.preview.test', 'https://a.preview.test'], ['https://other.test']]) {
    const { headers } = await gateway.ask('GET /', { headers: { origin } });
    expect([headers['recloser-source'], headers['access-control-allow-origin']]).toEqual(['stale', allowed]);
  }
});

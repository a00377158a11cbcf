import { once } from 'node:events';
import { expect, test } from 'vitest';
import { WebSocket, WebSocketServer } from 'ws';
import { send } from '../support/clients.js';
import { configFile, gatewayFrom } from '../support/config.js';
import { httpService } from '../support/servers.js';

/**
 * A gateway with these routes. Its services are `a`, `b`, and `based` with a base path. They are all one server, which
 * answers with its `status` and `headers`, and with the path that it got.
 */
async function gatewayWith(routes, more = '') {
  const script = { status: 200, headers: {} };
  const server = await httpService(({ url }, response) => response.writeHead(script.status, script.headers).end(url));
  const service = (path = '') => `{ url: "${server.url}${path}", trip: { consecutive: 1000 } }`;
  const gateway = await gatewayFrom(
    configFile(`${more}
services: { a: ${service()}, b: ${service()}, based: ${service('/v2')} }
routes: [${routes.map((route) => `{ ${route} }`)}]`),
  );
  const ask = (line, headers = {}) => {
    const [method, path] = line.split(' ');
    return send(gateway.url, { method, path, headers });
  };
  const isKept = async (path, headers) => {
    script.status = 503;
    const answer = await ask(`GET ${path}`, headers);
    script.status = 200;
    return answer.headers['recloser-source'] === 'stale';
  };
  const last = () => server.seen.at(-1).request;
  return Object.assign(script, { gateway, server, ask, isKept, last });
}

const TRUSTING = 'trustedProxies: [127.0.0.1]';
const SHOP = { host: 'shop.test' };
const BLOG = { host: 'blog.test' };

test.each([
  ['GET /', { host: 'Shop.TEST.:8443' }, '', 200],
  ['GET /', { host: 'xn--bcher-kva.test' }, '', 200],
  ['GET /', { host: '[::1]:8080' }, '', 200],
  ['GET /', BLOG, '', 404],
  ['GET http://shop.test/', BLOG, '', 404],
  ['GET /', { ...BLOG, 'x-forwarded-host': 'shop.test' }, '', 404],
  ['GET /', { ...BLOG, 'x-forwarded-host': 'shop.test, inner.test' }, TRUSTING, 200],
  ['GET /', { ...SHOP, 'x-forwarded-host': 'blog.test' }, TRUSTING, 404],
])('%s with %j and "%s" gets %i', async (line, headers, more, status) => {
  const routes = ['SHOP.test.', 'Bücher.test', '"[::1]"'].map((host) => `host: ${host}, path: /, service: a`);
  const { ask } = await gatewayWith(routes, more);

  expect((await ask(line, headers)).status).toBe(status);
});

test('a public stale answer is only for the host that it was given to', async () => {
  const rig = await gatewayWith(['host: "*.test", path: /, service: a, stale: 1h']);
  rig.headers = { 'cache-control': 'public' };
  await rig.ask('GET /', SHOP);

  expect([await rig.isKept('/', SHOP), await rig.isKept('/', BLOG)]).toEqual([true, false]);
});

test.each([
  ['another service', 'host: blog.test, path: /, service: b', true],
  ['the same service', 'host: blog.test, path: /, service: a', false],
  ['a route for every host', 'path: /, service: b', false],
])("a write at one host, to %s, leaves another host's stale answer: %s", async (_, other, isLeft) => {
  const { ask, isKept } = await gatewayWith(['host: shop.test, path: /, methods: [GET], service: a, stale: 1h', other]);
  await ask('GET /1', SHOP);

  await ask('PUT /1', BLOG);

  expect(await isKept('/1', SHOP)).toBe(isLeft);
});

test.each([
  ['/api/orders/1?a=/b', '/orders/1?a=/b'],
  ['/%61pi/a%2Fb', '/a%2Fb'],
  ['/api', '/'],
  ['/api?a', '/?a'],
  ['/api/a/../b', '/a/../b'],
  ['http://shop.test/api/a', '/a'],
  ['/caf%c3%a9/menu/1', '/v2/1'],
  ['/caf%c3%a9/menu', '/v2'],
  ['/caf%c3%a9/menu?a', '/v2?a'],
  ['/caf%c3%a9/menu/', '/v2/'],
  ['/api/../admin', 'BAD_PATH'],
  ['/caf%c3%a9/menu/%2e%2e/admin', 'BAD_PATH'],
])('with its prefix stripped, %s is %s', async (path, expected) => {
  const { ask } = await gatewayWith([
    'path: /api, stripPrefix: true, service: a, backlog: true',
    'path: /café/menu/, stripPrefix: true, service: based, backlog: true',
  ]);

  for (const method of ['GET', 'PUT']) {
    const { problem, text } = await ask(`${method} ${path}`);
    expect(problem?.code ?? text).toBe(expected);
  }
});

test.each([
  ['/api', '', '/outer', '/api'],
  ['/api', TRUSTING, '/outer/', '/outer/api'],
  ['/api', TRUSTING, '//other.test', '/api'],
  ['/plain', '', '/outer', '/outer'],
])('at %s with "%s", the X-Forwarded-Prefix %s becomes %s', async (path, more, given, expected) => {
  const routes = ['path: /api, stripPrefix: true, service: a', 'path: /plain, service: a'];
  const { ask, last } = await gatewayWith(routes, more);

  await ask(`GET ${path}`, { 'x-forwarded-prefix': given });

  expect(last().headers['x-forwarded-prefix']).toBe(expected);
});

test.each([
  ['a', '/api/x', '/orders/1?a', '/api/orders/1?a'],
  ['a', '/api/x', 'SERVICE/orders/1', '/api/orders/1'],
  ['a', '/api/x', 'https://shop.test/orders/1', 'https://shop.test/api/orders/1'],
  ['a', '/api/x', '/api/orders/1', '/api/orders/1'],
  ['a', '/api/x', '/apiary', '/api/apiary'],
  ['a', '/api/api', '/api/1', '/api/api/1'],
  ['a', '/api/api', '/api/api/1', '/api/api/1'],
  ['a', '/api/x', 'https://other.test/a', 'https://other.test/a'],
  ['a', '/api/x', 'login', 'login'],
  ['a', '/api', 'login?a', '/api/login?a'],
  ['a', '/api', 'mailto:ann@shop.test', 'mailto:ann@shop.test'],
  ['based', '/api/x', '/v2/orders', '/api/orders'],
  ['based', '/api/x', '/api/v2/orders', '/api/orders'],
  ['based', '/api/', '/v2', '/api'],
  ['based', '/api', '/v2/', '/api/'],
  ['based', '/api/x', '/login', '/login'],
])('when service %s answers %s with the URL %s, the client gets %s', async (service, path, written, expected) => {
  const rig = await gatewayWith([`path: /api, stripPrefix: true, service: ${service}, backlog: true`]);
  const url = written.replace('SERVICE', rig.server.url);
  rig.headers = { location: url, 'content-location': url };

  for (const method of ['GET', 'POST']) {
    const { headers } = await rig.ask(`${method} ${path}`, SHOP);
    expect([headers.location, headers['content-location']]).toEqual([expected, expected]);
  }
});

test('a link to the next page leads through the gateway and its prefix', async () => {
  const rig = await gatewayWith(['path: /api, stripPrefix: true, service: based']);
  rig.headers = { link: `<${rig.server.url}/v2/items?page=2>; rel="next"` };

  const { headers } = await rig.ask('GET /api/items', { ...SHOP, 'x-forwarded-proto': 'https' });

  expect(headers.link).toBe('<https://shop.test/api/items?page=2>; rel="next"');
});

const PAGE = { accept: 'text/html,application/xhtml+xml,*/*;q=0.8' };

test.each([
  ['GET /app', PAGE, '/app/'],
  ['HEAD /app?next=//a', PAGE, '/app/?next=//a'],
  ['GET /app', { ...PAGE, 'x-forwarded-prefix': '/outer' }, '/outer/app/'],
  ['GET /app/', PAGE, undefined],
  ['POST /app', PAGE, undefined],
  ['GET /app', {}, undefined],
  ['GET /app', { accept: 'application/json, text/html' }, undefined],
  ['GET /based', PAGE, undefined],
  ['GET /plain', PAGE, undefined],
])('%s with %j is redirected to %s', async (line, headers, location) => {
  const routes = ['path: /app, stripPrefix: true, service: a', 'path: /based, stripPrefix: true, service: based'];
  const { ask, server } = await gatewayWith([...routes, 'path: /plain, service: b'], TRUSTING);

  const answer = await ask(line, headers);

  expect([answer.status, answer.headers.location]).toEqual([location ? 302 : 200, location]);
  expect(server.seen).toHaveLength(location ? 0 : 1);
});

test('with keyHeader: host, the writes for one host keep their order', async () => {
  const { gateway, ask } = await gatewayWith(['path: /, service: a, backlog: { keyHeader: Host }']);
  const [{ circuit, entries }] = gateway.backlogs;
  circuit.hold('open');

  for (const host of ['shop.test', 'blog.test', 'Shop.test:8080']) await ask('POST /events', { host });

  expect((await entries.list()).entries.map(({ key }) => key)).toEqual(['shop.test', 'blog.test', 'shop.test']);
});

test("a stored write is replayed without its prefix, and its 202's Location leads through the outer proxy", async () => {
  const { gateway, ask, last } = await gatewayWith(
    ['path: /api, stripPrefix: true, service: a, backlog: true'],
    TRUSTING,
  );
  const [{ circuit, entries }] = gateway.backlogs;
  const proxied = { 'x-forwarded-prefix': '/outer' };
  circuit.hold('open');

  const { location } = (await ask('PUT /api/1', proxied)).headers;
  circuit.release();
  await entries.drained();

  expect(last()).toMatchObject({ url: '/1', headers: { 'x-forwarded-prefix': '/outer/api' } });
  expect(location).toMatch(/^\/outer\/\.recloser\/requests\//);
  expect(JSON.parse((await ask(`GET ${location.slice('/outer'.length)}`, proxied)).text).state).toBe('delivered');
});

test('writes that reach one resource by two prefixes and two hosts keep their order', async () => {
  const { gateway, server, ask } = await gatewayWith([
    'host: shop.test, path: /v1, stripPrefix: true, service: a, backlog: { name: all }',
    'host: blog.test, path: /v2, stripPrefix: true, service: a, backlog: { name: all }',
  ]);
  const [{ circuit, entries }] = gateway.backlogs;
  circuit.hold('open');
  await ask('PUT /v1/1', SHOP);
  await ask('DELETE /v2/1', BLOG);
  const stored = await entries.list({ key: '/1/' });

  circuit.release();
  await entries.drained();

  expect(stored.entries).toHaveLength(2);
  expect(server.seen.map(({ request }) => `${request.method} ${request.url}`)).toEqual(['PUT /1', 'DELETE /1']);
});

test.each([
  ['PUT /v2/1', 200],
  ['GET /v2/1', 404],
])(
  "%s with %i evicts the resource under each prefix of its service, and not another service's",
  async (line, status) => {
    const prefixes = { '/v1': 'a', '/v2': 'a', '/users': 'b' };
    const paths = Object.keys(prefixes);
    const rig = await gatewayWith(
      paths.map((path) => `path: ${path}, stripPrefix: true, service: ${prefixes[path]}, stale: 1h`),
    );
    for (const path of paths) await rig.ask(`GET ${path}/1`);

    rig.status = status;
    await rig.ask(line);

    for (const path of paths) expect(await rig.isKept(`${path}/1`), path).toBe(prefixes[path] === 'b');
  },
);

test("a WebSocket's prefix is stripped too", async () => {
  const { gateway, server } = await gatewayWith(['path: /api, stripPrefix: true, service: a, cors: { origins: "*" }']);
  const connection = once(new WebSocketServer({ server: server.server }), 'connection');

  const client = new WebSocket(`${gateway.url}/api/chat?room=1`);
  await once(client, 'open');
  client.terminate();

  expect((await connection)[1]).toMatchObject({ url: '/chat?room=1', headers: { 'x-forwarded-prefix': '/api' } });
});

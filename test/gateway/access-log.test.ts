import { once } from 'node:events';
import { expect, onTestFinished, test } from 'vitest';
import { WebSocket, WebSocketServer } from 'ws';
import { openBacklogStore } from '../../dist/gateway/stores/open.js';
import { parseBacklogStoreUrl } from '../../dist/gateway/stores/url.js';
import { begin, rawClient, send } from '../support/clients.js';
import { gatewayTo } from '../support/gateway.js';
import { scratchFile } from '../support/scratch.js';
import { echoService, httpService } from '../support/servers.js';

const TRACE = '4bf92f3577b34da6a3ce929d0e0e4736';
const PARENT = '00f067aa0ba902b7';

/** `lines(n)` waits until exactly that many requests have been logged. */
async function logging(url, options = {}) {
  const gateway = await gatewayTo(url, { name: 'orders', accessLog: true, ...options });
  const logged = () => gateway.log.filter(({ msg }) => msg === 'request');
  const lines = async (count) => {
    await expect.poll(logged).toHaveLength(count);
    return logged().map(({ level, time, pid, hostname, msg, ...fields }) => fields);
  };
  return { ...gateway, lines };
}

test('no request is logged by default', async () => {
  const gateway = await gatewayTo((await echoService()).url);

  await send(gateway.url);
  await gateway.close();

  expect(gateway.log.map(({ msg }) => msg)).toEqual(['Stopped']);
});

test("a line says who answered and how fast, and has nothing of the request's target or credentials", async () => {
  const service = await httpService((_, response) => response.writeHead(201).end());
  const { url, lines } = await logging(service.url.replace('//', '//ann:secret@'), { route: { path: '/orders' } });

  await send(url, {
    method: 'PUT',
    path: 'http://bob:secret@shop.test/orders/secret?token=secret',
    headers: { host: 'shop.test', authorization: 'secret', cookie: 'secret', traceparent: `00-${TRACE}-${PARENT}-01` },
  });

  const [line] = await lines(1);
  expect(line).toEqual({
    method: 'PUT',
    requestHost: 'shop.test',
    route: '/orders',
    service: 'orders',
    status: 201,
    source: 'service',
    host: service.url,
    headersAfter: expect.any(Number),
    took: expect.any(Number),
    traceId: TRACE,
  });
  expect(line.took).toBeGreaterThanOrEqual(line.headersAfter);
});

test("a preflight's line has the route that it asks about, whether or not its origin is allowed", async () => {
  const route = { path: '/orders', methods: ['PUT'], cors: { origins: ['https://shop.test'] } };
  const { url, lines } = await logging((await echoService()).url, { route });

  for (const origin of ['https://shop.test', 'https://other.test'])
    await send(`${url}/orders/1`, { method: 'OPTIONS', headers: { origin, 'access-control-request-method': 'PUT' } });

  expect(await lines(2)).toMatchObject([
    { route: '/orders', service: 'orders', status: 204, source: 'gateway' },
    { route: '/orders', service: 'orders', status: 403, code: 'ORIGIN_NOT_ALLOWED' },
  ]);
});

test('a name with quotes and line breaks stays text, in a line that has the time and the process', async () => {
  const name = 'ordres "café"\\\n';
  const before = new Date().toISOString();
  const { url, log, lines } = await logging((await echoService()).url, { name });

  await send(url);

  expect(await lines(1)).toMatchObject([{ service: name }]);
  const [{ time, pid }] = log;
  expect([before, time, new Date().toISOString()].sort()[1]).toBe(new Date(time).toISOString());
  expect(pid).toBe(process.pid);
});

test.each([
  [`01-${TRACE}-${PARENT}-01-more`, TRACE],
  [`00-${TRACE}-${PARENT}-01-more`, undefined],
  [`ff-${TRACE}-${PARENT}-01`, undefined],
  [`00-${'0'.repeat(32)}-${PARENT}-01`, undefined],
  [`00-${TRACE}-${'0'.repeat(16)}-01`, undefined],
  [`00-${TRACE.toUpperCase()}-${PARENT}-01`, undefined],
  ['","status":500,"x":"', undefined],
])('the traceparent %s has the trace id %s', async (traceparent, traceId) => {
  const { url, lines } = await logging((await echoService()).url);

  await send(url, { headers: { traceparent } });

  expect((await lines(1))[0].traceId).toBe(traceId);
});

test('in an outage, each line names what stood in for the service', async () => {
  const service = await echoService();
  const store = await openBacklogStore(parseBacklogStoreUrl(`sqlite:${scratchFile()}`, 'store'));
  const route = { stale: 60_000, fallback: { json: [] } };
  const { url, lines } = await logging(service.url, { route, backlog: { store } });
  await send(`${url}/known`);
  await service.stop();

  await send(`${url}/known`);
  await send(`${url}/unknown`);
  const { text, headers } = await send(url, { method: 'POST', body: 'order' });
  await send(url + headers.location);

  const { id } = JSON.parse(text);
  expect(await lines(5)).toMatchObject([
    { status: 200, source: 'service' },
    { status: 200, source: 'stale' },
    { status: 200, source: 'fallback' },
    { status: 202, source: 'backlog', id },
    { status: 200, source: 'backlog', id },
  ]);
});

test("the gateway's own answers are logged with their codes", async () => {
  const service = await echoService();
  const { url, lines } = await logging(service.url, { route: { path: '/orders' } });
  await service.stop();

  for (const path of ['/orders', '/orders', '/other']) await send(url + path);
  rawClient(url, 'GET /orders HTTP/1.1\r\nHost: ann:secret@shop.test\r\n\r\n');

  const logged = await lines(4);
  expect(logged.map(({ status, source, code, route }) => [status, source, code, route])).toEqual([
    [502, 'gateway', 'SERVICE_FAILED', '/orders'],
    [503, 'gateway', 'CIRCUIT_OPEN', '/orders'],
    [404, 'gateway', 'NO_ROUTE', undefined],
    [400, 'gateway', 'BAD_REQUEST', undefined],
  ]);
  expect(JSON.stringify(logged)).not.toContain('secret');
});

test('a request over the limit on connections is logged', async () => {
  const { url, lines } = await logging((await echoService()).url, { limits: { connections: 1 } });

  await send(url, { agent: undefined });
  await send(url);

  expect((await lines(2))[1]).toMatchObject({ status: 503, code: 'TOO_MANY_CONNECTIONS' });
});

test('each pipelined request of a client that left gets one line, with no status if it had no answer', async () => {
  const service = await httpService(({ url }, response) => url === '/quick' && response.end());
  const { url, lines } = await logging(service.url);
  const requests = ['/quick', '/quick', '/hung', '/waiting'].map((path) => `GET ${path} HTTP/1.1\r\nHost: a\r\n\r\n`);
  const { socket } = rawClient(url, requests.join(''));
  await expect.poll(() => service.seen).toHaveLength(3);

  socket.destroy();

  expect((await lines(4)).map(({ status, source, incomplete }) => [status, source, incomplete])).toEqual([
    [200, 'service', undefined],
    [200, 'service', undefined],
    [undefined, undefined, true],
    [undefined, undefined, true],
  ]);
});

test('an answer that the service breaks off is incomplete', async () => {
  const service = await httpService((_, response) => response.write('half'));
  const { url, lines } = await logging(service.url);
  const { request, response } = begin(url);
  request.end();
  (await response).on('error', () => {});

  await service.stop();

  expect(await lines(1)).toMatchObject([{ status: 200, source: 'service', incomplete: true }]);
});

test('a WebSocket is logged when it closes', async () => {
  const service = await httpService();
  const sockets = new WebSocketServer({ server: service.server });
  onTestFinished(() => sockets.close());
  const { url, lines } = await logging(service.url);
  const client = new WebSocket(url);
  await once(client, 'open');
  await lines(0);

  client.close();

  const [line] = await lines(1);
  expect(line).toMatchObject({ status: 101, source: 'service', host: service.url });
  expect(line.incomplete).toBeUndefined();
});

test.each([
  [undefined, '127.0.0.1'],
  [[{ address: '127.0.0.1', prefix: 32 }], '192.0.2.2'],
])('fields add the path without its query, and the client as far as it is known', async (trustedProxies, client) => {
  const accessLog = { fields: ['path', 'client'] };
  const { url, lines } = await logging((await echoService()).url, { accessLog, trustedProxies });

  const headers = { 'x-forwarded-for': '192.0.2.1, 192.0.2.2' };
  await send(url, { path: 'http://bob:secret@shop.test/a"},{%0A?token=secret', headers });

  const [line] = await lines(1);
  expect(line).toMatchObject({ path: '/a"},{%0A', client });
  expect(JSON.stringify(line)).not.toContain('secret');
});

test('a failure has its cause, and so has the refusal that follows it', async () => {
  const service = await httpService();
  await service.stop();
  const { url, lines } = await logging(service.url);

  await send(url);
  await send(url);

  expect(await lines(2)).toMatchObject([
    { code: 'SERVICE_FAILED', cause: 'ECONNREFUSED' },
    { code: 'CIRCUIT_OPEN', cause: 'ECONNREFUSED' },
  ]);
});

test.each([
  [201, 'delivered'],
  [400, 'dead'],
])("a replay that gets %i has a line with its request's id", async (status, fate) => {
  const service = await httpService((_, response) => response.writeHead(status).end());
  const store = await openBacklogStore(parseBacklogStoreUrl(`sqlite:${scratchFile()}`, 'backlogStore'));
  const { url, lines, log, circuit, clock } = await logging(service.url, { backlog: { store } });
  circuit.hold('open');
  await send(url, { method: 'POST', body: 'x' });
  const [{ id }] = await lines(1);
  circuit.release();

  const replays = () => {
    clock.advance(100);
    return log.filter(({ msg }) => msg === 'replay');
  };
  await expect.poll(replays).toMatchObject([{ id, service: 'orders', fate, status, attempts: 1 }]);
});

test.each([
  ['stale', 'GET', { stale: 60_000 }],
  ['fallback', 'GET', { fallback: { body: 'later' } }],
  ['backlog', 'POST', {}],
])('an answer from %s has the cause of the failure that it hides', async (source, method, route) => {
  const answers = [(response) => response.end('ok'), (response) => response.writeHead(500).end()];
  const service = await httpService((_, response) => answers.shift()?.(response));
  const store = source === 'backlog' && (await openBacklogStore(parseBacklogStoreUrl(`sqlite:${scratchFile()}`, '')));
  const options = { route, backlog: store ? { store } : undefined, trip: { consecutive: 9 } };
  const { url, lines } = await logging(service.url, options);

  await send(url, { method });
  await send(url, { method });
  await service.stop();
  await send(url, { method });

  expect((await lines(3)).slice(1)).toMatchObject([
    { source, cause: '500' },
    { source, cause: expect.stringMatching(/^(ECONN|UND_ERR_SOCKET)/) },
  ]);
});

import { randomBytes } from 'node:crypto';
import { expect, test } from 'vitest';
import { rawClient, send } from '../support/clients.js';
import { gatewayTo } from '../support/gateway.js';
import { echoService } from '../support/servers.js';

test.each([
  ['text', 'text/plain; charset=koi8-r', Buffer.from([0xf0, 0xd2, 0xc9, 0x0d, 0x0a])],
  ['form', 'application/x-www-form-urlencoded', Buffer.from('a=1&a=%2b+')],
  ['large binary', 'application/octet-stream', randomBytes(3_000_000)],
])('a %s body reaches the service with the same bytes, length and type', async (_kind, type, body) => {
  const service = await echoService();
  const gateway = await gatewayTo(service.url);

  const answer = await send(gateway.url, { method: 'POST', headers: { 'content-type': type }, body });

  expect(answer.body.equals(body)).toBe(true);
  expect(service.seen[0].request.headers).toMatchObject({ 'content-type': type, 'content-length': `${body.length}` });
});

test.each(['GET', 'DELETE', 'POST'])('a %s keeps a chunked body, even an empty one', async (method) => {
  const gateway = await gatewayTo((await echoService()).url);
  const headers = { 'transfer-encoding': 'chunked' };

  expect(await send(gateway.url, { method, headers, body: 'query' })).toMatchObject({ status: 200, text: 'query' });
  expect(await send(gateway.url, { method, headers })).toMatchObject({ status: 200, text: '' });
});

test("Host follows the service's URL, and the client is described in X-Forwarded-*", async () => {
  const service = await echoService();
  const gateway = await gatewayTo(service.url);
  const claims = { 'x-forwarded-for': '203.0.113.7', 'x-forwarded-host': 'other.test', 'x-forwarded-proto': 'ftp' };

  await send(gateway.url, { headers: { host: 'shop.test', ...claims } });

  expect(service.seen[0].request.headers).toMatchObject({
    host: service.host,
    'x-forwarded-for': '203.0.113.7, 127.0.0.1',
    'x-forwarded-host': 'shop.test',
    'x-forwarded-proto': 'http',
  });
});

test('headers keep their case, order, repeats and bytes, and hop-by-hop ones are dropped', async () => {
  const service = await echoService();
  const gateway = await gatewayTo(service.url);
  const kept = ['X-MiXed: caf\xe9', 'Authorization: one', 'Authorization: two'];
  const dropped = ['X-Hop: 1', 'Connection: close, X-Hop', 'Keep-Alive: 5', 'TE: trailers', 'Proxy-Connection: close'];

  await rawClient(gateway.url, ['GET / HTTP/1.1', 'Host: a', ...kept, ...dropped, '\r\n'].join('\r\n')).closed;

  expect(service.seen[0].request.rawHeaders).toEqual([
    ...['host', service.host, 'connection', 'keep-alive'],
    ...kept.flatMap((line) => line.split(': ')),
    ...['X-Forwarded-For', '127.0.0.1', 'X-Forwarded-Proto', 'http', 'X-Forwarded-Host', 'a', 'Via', '1.1 recloser'],
  ]);
});

test('a request to upgrade goes on as a plain one', async () => {
  const service = await echoService();
  const gateway = await gatewayTo(service.url);

  const answer = await send(gateway.url, {
    method: 'POST',
    headers: { connection: 'Upgrade', upgrade: 'h2c' },
    body: 'order',
  });

  expect(answer).toMatchObject({ status: 200, text: 'order' });
  expect(service.seen[0].request.headers).not.toHaveProperty('upgrade');
});

test.each(['/', '/a%2Fb//c/./d?q=%zz&q=a+b&up=../..', '/a/../b', '//twice', '/a..b/..c'])(
  "the path %s goes on as typed, after the service's own",
  async (path) => {
    const service = await echoService();
    const gateway = await gatewayTo(`${service.url}/v2/`);

    await send(gateway.url, { path });

    expect(service.seen[0].request.url).toBe(`/v2${path}`);
  },
);

// A URL may have no such byte. Node 20's parser lets it in, and later ones refuse it.
test('a path with a byte beyond ASCII goes on as typed if Node takes it, and gets 400 if not', async () => {
  const service = await echoService();
  const gateway = await gatewayTo(service.url);
  const path = '/caf\xe9';
  const { status } = await send(service.url, { path });

  expect((await send(gateway.url, { path })).status).toBe(status);
  expect(service.seen.map(({ request }) => request.url)).toEqual(status === 400 ? [] : [path, path]);
  expect(gateway.circuit.state).toBe('closed');
});

test.each([
  ...['/..', '/../admin', '/a/../../admin', '/%2e%2E/admin', '/..%2fadmin', '/..\\admin', '/..;/admin', '/..?q'],
  ...['//../admin', '/./../admin', '/a%2fb/../../admin', '/a/..%5c..%5cadmin', 'http://shop.test/../admin', '*'],
])("the target %s is refused, since it is not within the service's path", async (path) => {
  const service = await echoService();
  const gateway = await gatewayTo(`${service.url}/v2`);

  expect((await send(gateway.url, { path })).problem).toMatchObject({ status: 400, code: 'BAD_PATH' });
  expect(service.seen).toEqual([]);
  expect(gateway.circuit.state).toBe('closed');
});

test('an absolute URL goes to the service, and not to the host that it names', async () => {
  const [service, other] = [await echoService(), await echoService()];
  const gateway = await gatewayTo(`${service.url}/v2`);

  await send(gateway.url, { path: `${other.url}/orders?id=1` });
  await send(gateway.url, { path: `${other.url}?id=2` });

  expect(service.seen.map(({ request }) => request.url)).toEqual(['/v2/orders?id=1', '/v2/?id=2']);
  expect(other.seen).toEqual([]);
});

test("credentials in the URL go as Basic authorization in place of the client's, but not in a TRACE", async () => {
  const service = await echoService();
  const gateway = await gatewayTo(`http://ann:p%40ss%:é@${service.host}`);

  await send(gateway.url, { headers: { Authorization: 'Bearer mine' } });
  await send(gateway.url, { method: 'TRACE' });

  const [get, trace] = service.seen.map(({ request }) => request.headersDistinct.authorization);
  expect(get).toEqual([`Basic ${Buffer.from('ann:p@ss%:é').toString('base64')}`]);
  expect(trace).toBeUndefined();
});

test.each([
  ['is not HTTP', 'hello\r\n\r\n', 400],
  ['has two lengths', 'POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab', 400],
  ['has oversized headers', `GET / HTTP/1.1\r\nHost: a\r\nCookie: ${'a'.repeat(20_000)}\r\n\r\n`, 431],
  ['has a coding that would be lost', 'POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: gzip, chunked\r\n\r\n', 501],
])('a request that %s is refused, and the service never hears of it', async (_fault, bytes, status) => {
  const service = await echoService();
  const gateway = await gatewayTo(service.url);

  const client = rawClient(gateway.url, bytes);

  await expect.poll(() => client.received).toContain(`HTTP/1.1 ${status}`);
  expect(service.seen).toEqual([]);
  expect(gateway.circuit.state).toBe('closed');
});

test('pipelined requests are answered in order', async () => {
  const gateway = await gatewayTo((await echoService()).url);
  const post = (body) => `POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 3\r\n\r\n${body}`;

  const client = rawClient(gateway.url, post('one') + post('two') + post('six'));

  await expect.poll(() => client.received).toMatch(/one.*two.*six$/s);
});

test('a client that pipelines without end is cut off', async () => {
  const gateway = await gatewayTo((await echoService()).url);

  const client = rawClient(gateway.url, 'GET / HTTP/1.1\r\nHost: a\r\n\r\n'.repeat(1_500));

  await client.closed;
  expect(client.received).toBe('');
});

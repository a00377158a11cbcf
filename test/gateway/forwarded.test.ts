import { expect, test } from 'vitest';
import { TrustedProxies } from '../../dist/gateway/trusted-proxies.js';
import { rawClient, send } from '../support/clients.js';
import { configFile, gatewayFrom } from '../support/config.js';
import { gatewayTo } from '../support/gateway.js';
import { echoService } from '../support/servers.js';

test.each([
  ['127.0.0.2', 'proto'],
  ['::1', 'proto'],
  ['10.1.2.3', 'proto'],
  ['::ffff:172.31.255.255', 'proto'],
  ['192.168.0.1', 'proto'],
  ['fd12::1', 'proto'],
  ['172.32.0.0', 'none'],
  ['::ffff:203.0.113.7', 'none'],
  ['2001:db8::1', 'none'],
  [undefined, 'none'],
])('by default the trust in a peer at %s is %s', (remoteAddress, trust) => {
  expect(new TrustedProxies().trustIn({ remoteAddress })).toBe(trust);
});

test.each([
  ['', 'https', 'gateway.test'],
  ['trustedProxies: [127.0.0.1]', 'https', 'shop.test'],
  ['trustedProxies: [fd00::/8, 127.0.0.0/8]', 'https', 'shop.test'],
  ['trustedProxies: [10.0.0.0/8]', 'http', 'gateway.test'],
  ['trustedProxies: []', 'http', 'gateway.test'],
])('with %j, a balancer on loopback has the service told %s and %s', async (setting, proto, host) => {
  const service = await echoService();
  const config = `${setting}\nservices: { a: { url: "${service.url}" } }\nroutes: [{ path: /, service: a }]`;
  const gateway = await gatewayFrom(configFile(config));

  const headers = { host: 'gateway.test', 'x-forwarded-proto': 'https', 'x-forwarded-host': 'shop.test' };
  await send(gateway.url, { headers });

  expect(service.seen[0].request.headers).toMatchObject({ 'x-forwarded-proto': proto, 'x-forwarded-host': host });
});

test.each([
  [['https', 'http'], 'https, http'],
  ['wss', 'wss'],
  ['', 'http'],
  ['https://other.test/#', 'http'],
])("a trusted peer's X-Forwarded-Proto %j goes on as %j", async (given, expected) => {
  const service = await echoService();
  const gateway = await gatewayTo(service.url, { trustedProxies: [{ address: '127.0.0.1', prefix: 32 }] });

  await send(gateway.url, { headers: { host: 'shop.test', 'x-forwarded-proto': given } });

  const { headers } = service.seen[0].request;
  expect(headers).toMatchObject({ 'x-forwarded-proto': expected, 'x-forwarded-host': 'shop.test' });
});

test("Via ends with the gateway, and the client's version of HTTP, which may do without Host", async () => {
  const service = await echoService();
  const gateway = await gatewayTo(service.url);

  await rawClient(gateway.url, 'GET / HTTP/1.0\r\nVia: 2 edge\r\nvia: 1.1 balancer\r\n\r\n').closed;

  expect(service.seen[0].request.headers.via).toBe('2 edge, 1.1 balancer, 1.0 recloser');
});

const HANDSHAKE = 'Connection: Upgrade\r\nUpgrade: websocket';

test.each([
  ['Host: a\r\nhOST: b', 400],
  ['Host: a\r\nHost: a', 400],
  ['Host: a, b', 400],
  ['Host: a/b', 400],
  ['Host: ann@a', 400],
  ['Host: a:b', 400],
  [`Host: a\r\nHost: b\r\n${HANDSHAKE}`, 400],
  [HANDSHAKE, 400],
  ['Host: my_shop.test.:8080', 200],
  ['Host: [::1]:8080', 200],
  ['Host:', 200],
])('a request with %j gets %i', async (lines, status) => {
  const service = await echoService();
  const gateway = await gatewayTo(service.url);

  const client = rawClient(gateway.url, `GET / HTTP/1.1\r\n${lines}\r\nConnection: close\r\n\r\n`);
  await client.closed;

  expect(client.received).toMatch(`HTTP/1.1 ${status} `);
  expect(service.seen).toHaveLength(status === 200 ? 1 : 0);
});

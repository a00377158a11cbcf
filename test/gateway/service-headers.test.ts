import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { expect, onTestFinished, test } from 'vitest';
import { WebSocket, WebSocketServer } from 'ws';
import { authority } from '../support/certificates.js';
import { send } from '../support/clients.js';
import { configFile, gatewayFrom } from '../support/config.js';
import { gatewayTo } from '../support/gateway.js';
import { httpService } from '../support/servers.js';

const config = (url, keys) => `
services: { app: { url: "${url}", ${keys} } }
routes: [{ host: shop.test, path: /api, stripPrefix: true, service: app, backlog: true }]`;

test('preserveHost and forwardedHeaders apply from a reload on, live and replayed', async () => {
  const service = await httpService((_, response) => response.end());
  const file = configFile(config(service.url, ''));
  const { url, gateway, reload } = await gatewayFrom(file);
  const { circuit } = gateway.services[0];
  const way = {
    'X-Forwarded-For': '10.0.0.7',
    'X-Forwarded-User': 'ann',
    Forwarded: 'for=10.0.0.7',
    Via: '1.1 inner',
    'X-Real-IP': '10.0.0.7',
  };
  const post = () => send(`${url}/api/a`, { method: 'POST', body: 'x', headers: { host: 'shop.test:81', ...way } });
  await post();
  writeFileSync(
    file,
    config(service.url, 'preserveHost: true, forwardedHeaders: false, headers: { X-Forwarded-Port: "443" }'),
  );
  await reload();
  await post();
  circuit.hold('open');
  expect((await post()).status).toBe(202);
  circuit.release();
  await expect.poll(() => service.seen.length).toBe(3);

  const [before, ...after] = service.seen.map(({ request }) => request.headers);
  expect(before).toMatchObject({ host: service.host, via: '1.1 inner, 1.1 recloser' });
  for (const { connection, 'content-length': _, ...headers } of after) {
    expect(headers).toEqual({ host: 'shop.test:81', 'x-forwarded-port': '443', 'idempotency-key': expect.any(String) });
  }
});

test("a WebSocket's handshake has the client's Host, and nothing of its way", async () => {
  const service = await httpService();
  const connected = once(new WebSocketServer({ server: service.server }), 'connection');
  const { url } = await gatewayTo(service.url, { preserveHost: true, forwardedHeaders: false });
  const client = new WebSocket(url.replace('http', 'ws'), { headers: { host: 'shop.test' } });
  await once(client, 'open');
  client.terminate();

  const [, { headers }] = await connected;
  expect(headers.host).toBe('shop.test');
  expect(Object.keys(headers).join()).not.toMatch(/forwarded|via/);
});

test.each([
  ['localhost', 'localhost', 200, ['localhost']],
  ['127.0.0.1', 'other.test', 200, [false]],
  ['localhost', 'shop.test', 502, []],
])(
  "the client's Host has no say in TLS: %s with a certificate for %s gives %i",
  async (name, certified, status, names) => {
    const { ca, issue } = authority();
    const server = createServer(issue(certified), (request, response) => response.end(request.headers.host));
    const asked = new Set();
    server.on('request', ({ socket }) => asked.add(socket.servername));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close().closeAllConnections());
    const options = { preserveHost: true, tls: { ca }, trip: { consecutive: 9 } };
    const { url } = await gatewayTo(`https://${name}:${server.address().port}`, options);

    for (const host of ['shop.test', 'blog.test']) {
      const answer = await send(url, { headers: { host } });
      expect(answer.status).toBe(status);
      if (status === 200) expect(String(answer.body)).toBe(host);
    }
    expect([...asked]).toEqual(names);
  },
);

test.each([
  ['http', 'http://shop.test/v2/a', 'http://shop.test/a'],
  ['http', 'https://shop.test/v2/a', 'https://shop.test/a'],
  ['https', 'http://shop.test/v2/a', '/a'],
  ['https', 'http://other.test/v2/a', 'http://other.test/v2/a'],
])('with preserveHost, a client on %s is sent from %s to %s', async (proto, location, expected) => {
  const service = await httpService((_, response) => response.writeHead(302, { location }).end());
  const { url } = await gatewayTo(`${service.url}/v2`, { preserveHost: true, forwardedHeaders: false });

  const { headers } = await send(url, { headers: { host: 'shop.test', 'x-forwarded-proto': proto } });
  expect(headers.location).toBe(expected);
});

test("a MOVE's Destination has the Host that the service is sent", async () => {
  const service = await httpService((_, response) => response.end());
  const { url } = await gatewayTo(`${service.url}/v2`, { preserveHost: true });

  await send(`${url}/a`, { method: 'MOVE', headers: { host: 'shop.test', destination: 'https://shop.test/b' } });
  expect(service.seen[0].request.headers.destination).toBe('http://shop.test/v2/b');
});

test('preserveHost cannot go with a Host in headers', async () => {
  const file = configFile(config('http://127.0.0.1:4000', 'preserveHost: true, headers: { Host: a.test }'));
  await expect(gatewayFrom(file)).rejects.toThrow('preserveHost cannot go with a Host in headers');
});

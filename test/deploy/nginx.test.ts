// What passes through deploy/nginx.conf, as it is shipped, to a gateway that trusts it.
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { WebSocket, WebSocketServer } from 'ws';
import { authority } from '../support/certificates.js';
import { begin, send } from '../support/clients.js';
import { configFile, gatewayFrom } from '../support/config.js';
import { scratchFile } from '../support/scratch.js';
import { httpService } from '../support/servers.js';
import { balancer } from './balancer.js';

async function behindNginx(handler) {
  const trust = authority();
  const service = await httpService(handler);
  const { cert, key } = trust.issue('gateway.internal');
  const pem = scratchFile('site.pem');
  writeFileSync(pem, cert + key);
  const config = {
    listen: { address: 0, tls: { cert: pem, key: pem } },
    trustedProxies: ['127.0.0.1'],
    services: { shop: { url: service.url } },
    routes: [{ path: '/api', service: 'shop', stripPrefix: true }],
  };
  const gateway = await gatewayFrom(configFile(JSON.stringify(config)));
  const { port } = new URL(gateway.url);
  const nginx = await balancer([{ port }, { port }], trust);
  return { url: `${nginx.url}/api/`, ca: trust.ca, service, gateway };
}

test("none of a client's own forwarding headers reaches the service", async () => {
  const { url, ca, service } = await behindNginx((_request, response) => response.end());
  const headers = {
    'x-forwarded-for': '203.0.113.9',
    'x-forwarded-proto': 'http',
    'x-forwarded-host': 'forged.test',
    'x-forwarded-prefix': '/forged',
    forwarded: 'host=forged.test',
  };

  await send(url, { ca, headers });

  const got = service.seen[0].request.headers;
  expect(Object.keys(headers).map((name) => got[name])).toEqual([
    '127.0.0.1, 127.0.0.1',
    'https',
    '127.0.0.1',
    '/api',
    undefined,
  ]);
});

test('an event is passed on as it comes', async () => {
  const { url, ca } = await behindNginx((_request, response) =>
    response.writeHead(200, { 'content-type': 'text/event-stream' }).write('data: one\n\n'),
  );
  const { request, response } = begin(url, { ca, headers: { accept: 'text/event-stream' } });
  request.end();

  expect(String(await once(await response, 'data'))).toBe('data: one\n\n');
});

test('a WebSocket carries messages, and is closed in good order when its gateway stops', async () => {
  const { url, ca, service, gateway } = await behindNginx();
  new WebSocketServer({ server: service.server }).on('connection', (peer) => peer.send('hello'));
  const client = new WebSocket(url, { ca });
  expect(String((await once(client, 'message'))[0])).toBe('hello');

  const [[code]] = await Promise.all([once(client, 'close'), gateway.close()]);

  expect(code).toBe(1001);
});

test('cookies pass in both directions, up to the sizes that the gateway takes', async () => {
  const cookies = Array.from({ length: 63 }, (_, index) => `c${index}=${'x'.repeat(4_000)}`);
  const { url, ca, service } = await behindNginx((_request, response) =>
    response.writeHead(200, { 'set-cookie': cookies }).end(),
  );
  const cookie = `session=${'x'.repeat(15_000)}`;

  const { status, headers } = await send(url, { ca, headers: { cookie }, maxHeaderSize: 300_000 });

  expect(status).toBe(200);
  expect(headers['set-cookie']).toEqual(cookies);
  expect(service.seen[0].request.headers.cookie).toBe(cookie);
});

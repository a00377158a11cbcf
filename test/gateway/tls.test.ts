import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'node:tls';
import { pino } from 'pino';
import { expect, onTestFinished, test } from 'vitest';
import { WebSocket, WebSocketServer } from 'ws';
import { assemble } from '../../dist/gateway/assemble.js';
import { GatewayServer } from '../../dist/gateway/client/server.js';
import { loadConfig } from '../../dist/gateway/config/load.js';
import { authority } from '../support/certificates.js';
import { begin, collect, rawClient, send } from '../support/clients.js';
import { RECLOSER, runNode } from '../support/command.js';
import { configFile } from '../support/config.js';
import { httpService } from '../support/servers.js';

const LISTEN = '{ address: 0, tls: { cert: site.pem, key: site.key } }';

function planWith({ cert, key }, url = 'http://127.0.0.1:4000') {
  const text = `listen: ${LISTEN}\nadmin: { listen: ${LISTEN} }\nservices: { shop: { url: "${url}" } }\nroutes: [{ path: /, service: shop }]`;
  return loadConfig(configFile(text, { 'site.pem': cert, 'site.key': key }), {});
}

async function tlsGateway(service) {
  const { issue, ...trust } = authority();
  const log = [];
  const plan = planWith(issue('site'), service.url);
  const { gateway } = await assemble(plan, () => plan, pino({}, { write: (line) => log.push(JSON.parse(line)) }));
  onTestFinished(() => gateway.close());
  return { url: gateway.url, adminUrl: gateway.adminUrl, close: () => gateway.close(), ...trust, log };
}

async function tlsServer(handler, { timeoutOnStop = 600_000, ...limits } = {}) {
  const { issue, ca } = authority();
  const server = new GatewayServer(handler, limits, undefined, issue('first'));
  const url = await server.listen({ host: '127.0.0.1', port: 0 });
  const close = () => server.close(() => undefined, timeoutOnStop);
  onTestFinished(close);
  const shakeHands = async () => {
    const socket = connect({ host: '127.0.0.1', port: Number(new URL(url).port), ca }).on('error', () => {});
    await once(socket, 'secureConnect');
    return socket.resume();
  };
  return { server, url, ca, issue, close, shakeHands };
}

test('the service hears that the client used https, and its redirect to that scheme is mapped', async () => {
  const service = await httpService(({ headers }, response) =>
    response.writeHead(302, { location: `${headers['x-forwarded-proto']}://${headers.host}/next` }).end(),
  );
  const { url, ca } = await tlsGateway(service);

  expect((await send(url, { ca })).headers.location).toBe('/next');
  expect(service.seen[0].request.headers).toMatchObject({
    'x-forwarded-proto': 'https',
    'x-forwarded-for': '127.0.0.1',
  });
});

test('a WebSocket passes through a port with TLS', async () => {
  const service = await httpService();
  new WebSocketServer({ server: service.server }).on('connection', (peer) => peer.send('hello'));
  const { url, ca } = await tlsGateway(service);

  const client = new WebSocket(url.replace('https', 'wss'), { ca });
  expect(String(await once(client, 'message').then(([data]) => data))).toBe('hello');
  client.close();
});

test('plain HTTP is cut and logged, and never reaches the service', async () => {
  const service = await httpService();
  const { url, log } = await tlsGateway(service);

  await expect(send(url.replace('https', 'http'))).rejects.toThrow();
  await expect.poll(() => log).toContainEqual(expect.objectContaining({ level: 40, code: 'NOT_TLS' }));
  expect(service.seen).toEqual([]);
});

test('the admin port takes only its own https origin for its own', async () => {
  const { adminUrl, ca } = await tlsGateway(await httpService());
  const statusFrom = async (origin) => (await send(`${adminUrl}/api/circuits`, { ca, headers: { origin } })).status;

  expect(await statusFrom(adminUrl)).toBe(200);
  expect(await statusFrom(adminUrl.replace('https', 'http'))).toBe(403);
});

test('a shell command reaches an admin port with a private authority, and says how if it cannot', async () => {
  const { adminUrl, caFile } = await tlsGateway(await httpService());
  const status = (url, env = {}) => runNode([RECLOSER, 'status', '--admin', url], { env }).ended;

  expect(await status(adminUrl, { NODE_EXTRA_CA_CERTS: caFile })).toMatchObject({ code: 0, stderr: '' });
  expect((await status(adminUrl)).stderr).toContain('NODE_EXTRA_CA_CERTS');
  expect((await status(new URL(adminUrl).host)).stderr).toContain(`give --admin ${adminUrl}`);
});

test('a key that is empty or belongs to another certificate is refused', () => {
  const { issue } = authority();
  const { cert } = issue('site');
  const otherKind = generateKeyPairSync('ed25519').privateKey.export({ type: 'pkcs8', format: 'pem' });

  for (const key of ['', issue('other').key, otherKind]) {
    expect(() => planWith({ cert, key })).toThrow(/ listen\.tls\.key does not fit.*admin\.listen\.tls\.key does/s);
  }
});

test('a new certificate goes to new connections, and an open one goes on', async () => {
  const { server, issue, shakeHands } = await tlsServer((_request, response) => void response.end());
  const open = await shakeHands();

  server.setCertificate(issue('second'));

  expect((await shakeHands()).getPeerCertificate().subject.CN).toBe('second');
  open.write('GET / HTTP/1.1\r\nHost: shop\r\n\r\n');
  expect(String(await once(open, 'data'))).toMatch(/^HTTP\/1.1 200/);
});

test('a connection counts once against the limit', async () => {
  const { url, ca } = await tlsServer((_request, response) => void response.write('open'), {
    connections: 2,
    timeoutOnStop: 0,
  });
  const status = async () => {
    const { request, response } = begin(url, { ca });
    request.end();
    return (await response).statusCode;
  };

  expect([await status(), await status(), await status()]).toEqual([200, 200, 503]);
});

test('a handshake that stalls is cut', async () => {
  const { url } = await tlsServer(() => {}, { headers: 100 });
  const client = rawClient(url, '\x16\x03\x01');

  await client.closed;
  expect(client.received).toBe('');
});

test('closing waits for a request, but not for connections that are silent before or after their handshake', async () => {
  const responses = [];
  const { url, ca, close, shakeHands } = await tlsServer((_request, response) => void responses.push(response));
  const silent = [rawClient(url, '').closed, once(await shakeHands(), 'close')];
  const { request, response } = begin(url, { ca });
  request.end();
  await expect.poll(() => responses.length).toBe(1);

  const closed = close();
  await Promise.all(silent);
  responses[0].end('done');

  expect((await collect(response)).text).toBe('done');
  await closed;
});

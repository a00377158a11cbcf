import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { proxyFor } from '../../dist/gateway/service/proxy.js';
import { parseUpstream } from '../../dist/gateway/service/upstream.js';
import { send } from '../support/clients.js';
import { serveWith } from '../support/command.js';
import { configFile, gatewayFrom } from '../support/config.js';
import { gatewayTo } from '../support/gateway.js';
import { recordingService } from '../support/gateway-backlog.js';

const pem = {};
const folder = mkdtempSync(join(tmpdir(), 'recloser-tls-'));
afterAll(() => rmSync(folder, { recursive: true }));

beforeAll(() => {
  const signed = '-CA ca.pem -CAkey ca.key -addext subjectAltName=DNS:orders.test,IP:127.0.0.1';
  const proxy = '-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1';
  const misnamed = '-CA ca.pem -CAkey ca.key -addext subjectAltName=DNS:orders.test';
  for (const [name, more] of Object.entries({ ca: '', server: signed, client: signed, proxy, misnamed })) {
    const command = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=${name} -keyout ${name}.key -out ${name}.pem ${more}`;
    execFileSync('openssl', command.trim().split(' '), { cwd: folder, stdio: 'pipe' });
    for (const file of [`${name}.pem`, `${name}.key`]) pem[file] = readFileSync(join(folder, file));
  }
});

async function portOf(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return server.address().port;
}

/** Answers with the name in the client's certificate. */
function tlsService(requestCert = false) {
  const options = { ca: pem['ca.pem'], cert: pem['server.pem'], key: pem['server.key'], requestCert };
  return portOf(
    createTlsServer(options, ({ socket }, response) => response.end(socket.getPeerCertificate().subject?.CN)),
  );
}

/** Tunnels to `port` on this machine whatever it is asked for, if it is given its password. */
async function proxyTo(port, server = createServer()) {
  const asked = [];
  server.on('connect', ({ url, headers }, client) => {
    asked.push(url);
    client.on('error', () => {});
    if (url.startsWith('hang-up')) return client.destroy();
    if (headers['proxy-authorization'] !== `Basic ${btoa('ann:p@ss')}`) return client.end('HTTP/1.1 407 No\r\n\r\n');
    client.write('HTTP/1.1 200 OK\r\n\r\n');
    client.pipe(connect(port, '127.0.0.1').on('error', () => {})).pipe(client);
  });
  return { asked, host: `127.0.0.1:${await portOf(server)}` };
}

function fileFor(url, options = '', { route = '', files = pem } = {}) {
  return configFile(
    `services: { a: { url: "${url}", ${options} } }\nroutes: [{ path: /, service: a, ${route} }]`,
    files,
  );
}

async function answerFrom(file, env = {}) {
  return send((await gatewayFrom(file, env)).url);
}

test('a service with a private CA is trusted only when that CA is given', async () => {
  const url = `https://127.0.0.1:${await tlsService()}`;

  expect((await answerFrom(fileFor(url))).status).toBe(502);
  expect((await answerFrom(fileFor(url, 'tls: { ca: ca.pem }'))).status).toBe(200);
});

test("the certificate of a name's address is checked against the name", async () => {
  const port = await tlsService();
  const resolver = async () => ['127.0.0.1', '127.0.0.2'].map((address) => ({ address, family: 4 }));
  const statusAt = async (name) => {
    const gateway = await gatewayTo(`https://${name}:${port}`, { resolver, tls: { ca: pem['ca.pem'] } });
    return (await send(gateway.url)).status;
  };

  expect(await statusAt('orders.test')).toBe(200);
  expect(await statusAt('other.test')).toBe(502);
});

test('a service that asks for a client certificate gets it', async () => {
  const url = `https://127.0.0.1:${await tlsService(true)}`;

  expect((await answerFrom(fileFor(url, 'tls: { ca: ca.pem }'))).status).toBe(502);
  expect((await answerFrom(fileFor(url, 'tls: { ca: ca.pem, cert: client.pem, key: client.key }'))).text).toBe(
    'client',
  );
  await expect(answerFrom(fileFor(url, 'tls: { cert: client.pem, key: ca.key }'))).rejects.toThrow('does not fit cert');
});

test("through HTTPS_PROXY, it is still the service's certificate that is checked", async () => {
  const proxy = await proxyTo(await tlsService());
  const env = { HTTPS_PROXY: `http://ann:p%40ss@${proxy.host}` };

  expect((await answerFrom(fileFor('https://orders.test', 'tls: { ca: ca.pem }'), env)).status).toBe(200);
  expect((await answerFrom(fileFor('https://other.test:8443', 'tls: { ca: ca.pem }'), env)).status).toBe(502);
  expect(proxy.asked).toEqual(['orders.test:443', 'other.test:8443']);
});

test.each([
  ['its own address', 'proxy', 200],
  ["the service's name", 'misnamed', 502],
])('an https:// proxy whose certificate has %s (%s.pem) gives %i', async (_whose, name, status) => {
  const server = createTlsServer({ cert: pem[`${name}.pem`], key: pem[`${name}.key`] });
  const proxy = await proxyTo(await tlsService(), server);
  // A process of its own, since Node reads its extra authorities only as it starts.
  const env = Object.fromEntries([
    ['HTTPS_PROXY', `https://ann:p%40ss@${proxy.host}`],
    ['NODE_EXTRA_CA_CERTS', join(folder, 'ca.pem')],
  ]);
  const gateway = await serveWith({ env }, '--upstream', 'https://orders.test');

  expect((await send(gateway.url)).status).toBe(status);
});

test('over TLS too, a 100 that nobody asked for is skipped, and an early answer is passed on', async () => {
  const server = createTlsServer({ cert: pem['server.pem'], key: pem['server.key'] }, ({ socket }) => {
    const answer = 'HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 413 No\r\nContent-Length: 3\r\n\r\nbig';
    socket.write(answer, () => socket.destroy());
  });
  const { url } = await gatewayFrom(fileFor(`https://127.0.0.1:${await portOf(server)}`, 'tls: { ca: ca.pem }'));

  for (let i = 0; i < 5; i++) {
    expect(await send(url, { method: 'POST', body: Buffer.alloc(4_000_000) })).toMatchObject({
      status: 413,
      text: 'big',
    });
  }
});

test.each([
  ['orders.test', 'PROXY_407'],
  ['hang-up.test', 'PROXY_UND_ERR_SOCKET'],
])('a proxy that gives no tunnel to %s is asked once, and logged as %s', async (host, lastFailure) => {
  const proxy = await proxyTo(await tlsService());
  const gateway = await gatewayFrom(fileFor(`https://${host}`, 'trip: { consecutive: 1 }'), {
    HTTPS_PROXY: proxy.host,
  });

  expect((await send(gateway.url)).status).toBe(502);
  expect(gateway.log.at(-1)).toMatchObject({ to: 'open', lastFailure });
  expect(proxy.asked).toHaveLength(1);
});

test.each([
  ['https://orders.test', '', true],
  ['http://orders.test', '', false],
  ['https://localhost', '', false],
  ['https://127.0.0.2', '', false],
  ['https://[::1]', '', false],
  ['https://orders.test', '*', false],
  ['https://eu.orders.test', 'other.test, .Orders.test', false],
  ['https://reorders.test', 'orders.test', true],
  ['https://orders.test', 'orders.test:8443', true],
  ['https://192.0.2.7', '192.0.2.0/24', false],
  ['https://192.0.2.7', '192.0.2.0/30', true],
])('whether %s is proxied with NO_PROXY=%j is %s', (url, exceptions, isProxied) => {
  const env = Object.fromEntries([
    ['HTTPS_PROXY', 'proxy.test:3128'],
    ['NO_PROXY', exceptions],
  ]);

  expect(proxyFor(parseUpstream(url), env) !== undefined).toBe(isProxied);
});

test("a service's headers replace the client's, follow their file, and are never stored", async () => {
  const service = await recordingService(503);
  const headers = 'headers: { Authorization: { file: token }, x-a: { env: A }, x-b: secret-b }';
  const file = fileFor(service.url, headers, { route: 'backlog: true', files: { token: 'secret-old\r\n' } });
  const { url, backlogs } = await gatewayFrom(file, { A: 'secret-a' });

  const { text } = await send(url, { method: 'POST', headers: { authorization: 'mine' } });

  expect(service.got[0].headers).toMatchObject({ authorization: 'secret-old', 'x-a': 'secret-a', 'x-b': 'secret-b' });
  expect(String((await backlogs[0].entries.get(JSON.parse(text).id)).payload)).not.toContain('secret');
  writeFileSync(join(dirname(file), 'token'), 'secret-new\n');
  service.status = ({ headers }) => (headers.authorization === 'secret-new' ? 200 : 503);
  await expect.poll(() => service.got.at(-1).status).toBe(200);
});

test('no request is risked until the health check passes', async () => {
  const service = await recordingService(503);
  const options = 'trip: { consecutive: 1 }, cooldown: 10ms, healthCheck: { path: /health }';
  const { url } = await gatewayFrom(fileFor(`${service.url}/v2`, options));
  const seen = (path) => service.got.filter((got) => got.url === path).length;

  await expect.poll(() => send(url).then(() => seen('/health'))).toBeGreaterThan(2);
  expect(seen('/v2/')).toBe(1);

  service.status = 200;
  await expect.poll(async () => (await send(url)).status).toBe(200);
});

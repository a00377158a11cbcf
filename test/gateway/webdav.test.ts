import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { nginxCommand, nginxConfig } from '../../tools/nginx.js';
import { ThrowawayServer } from '../../tools/throwaway-server.js';
import { send } from '../support/clients.js';
import { configFile, gatewayFrom } from '../support/config.js';
import { gatewayTo } from '../support/gateway.js';
import { recordingService } from '../support/gateway-backlog.js';
import { scratchFile } from '../support/scratch.js';

/** A gateway that its clients know as shop.test. Its services are all at `url`. */
async function gatewayWith(url, routes, more = '') {
  const gateway = await gatewayFrom(
    configFile(`${more}
services:
  a: { url: "${url}" }
  based: { url: "${url}/v2" }
  named: { url: "${url}", headers: { Host: dav.test } }
routes: [${routes.map((route) => `{ ${route} }`)}]`),
  );
  const ask = (line, headers = {}, body) => {
    const [method, path] = line.split(' ');
    return send(gateway.url, { method, path, headers: { host: 'shop.test', ...headers }, body });
  };
  return { ...gateway, ask };
}

const ROUTES = [
  'path: /plain, service: a',
  'path: /files, stripPrefix: true, service: a',
  'path: /based, stripPrefix: true, service: based',
  'path: /named, service: named',
];

test.each([
  ['/plain/a', 'http://shop.test/plain/b%20c?d', 'SERVICE/plain/b%20c?d'],
  ['/plain/a', 'HTTPS://Shop.test:8443/plain/b', 'SERVICE/plain/b'],
  ['/plain/a', 'http://shop.test/files/b', 'SERVICE/b'],
  ['/files/a', '/files/b', '/b'],
  ['/files/a', 'http://shop.test/files', 'SERVICE/'],
  ['/based/a', 'http://shop.test/based/b/', 'SERVICE/v2/b/'],
  ['/based/a', '/based/b', '/v2/b'],
  ['/based/a', '/based', '/v2/'],
  ['/named/a', 'https://shop.test/named/b', 'http://dav.test/named/b'],
  ['/based/a', 'http://other.test/based/b', 'http://other.test/based/b'],
  ['/based/a', 'document-id', 'document-id'],
  ['/plain/a', '/container/b', '/container/b'],
  ['/plain/a', 'http://shop.test/private', 'BAD_PATH'],
  ['/plain/a', 'http://shop.test/named/b', 'BAD_PATH'],
  ['/files/a', '/private', 'BAD_PATH'],
  ['/files/a', '/files//other.test/b', 'BAD_PATH'],
  ['/based/a', 'http://shop.test/based/%2e%2e/private', 'BAD_PATH'],
])('a MOVE of %s to %s has the Destination %s', async (path, destination, expected) => {
  const service = await recordingService(201);
  const { ask } = await gatewayWith(service.url, ROUTES);

  const { problem } = await ask(`MOVE ${path}`, { destination });

  expect(problem?.code ?? service.got[0].headers.destination).toBe(expected.replace('SERVICE', service.url));
});

test("a Destination loses an outer proxy's prefix too, and is left alone on a POST", async () => {
  const service = await recordingService(201);
  const { ask } = await gatewayWith(service.url, ROUTES, 'trustedProxies: [127.0.0.1]');

  await ask('COPY /based/a', { 'x-forwarded-prefix': '/eu', destination: '/eu/based/b' });
  await ask('POST /based/a', { destination: '/queue/orders' });

  expect(service.got.map(({ headers }) => headers.destination)).toEqual(['/v2/b', '/queue/orders']);
});

test("the resources in If are mapped, also on a replay, and a lock's token is not", async () => {
  const service = await recordingService(201);
  const { ask, backlogs } = await gatewayWith(service.url, [
    'path: /d, stripPrefix: true, service: based, backlog: true',
  ]);
  const conditions = '(<http://shop.test/d/token> ["a)</d/b>"])';
  backlogs[0].circuit.hold('open');
  await ask('PUT /d/a', { if: `<http://shop.test/d/a> ${conditions} </d/> (Not <DAV:no-lock>)` });

  backlogs[0].circuit.release();
  await backlogs[0].entries.drained();

  expect(service.got[0].headers.if).toBe(`<${service.url}/v2/a> ${conditions} </v2/> (Not <DAV:no-lock>)`);
});

test("a 502 is no failure if the Destination is another server's", async () => {
  const { url, circuit } = await gatewayTo((await recordingService(502)).url);

  await send(url, { method: 'MOVE', headers: { destination: 'http://other.test/b' } });
  expect(circuit.state).toBe('closed');
  await send(url, { method: 'MOVE', headers: { destination: `${url}/b` } });
  expect(circuit.state).toBe('open');
});

test.each([
  ['MOVE /d/stored', '/d/other', 503],
  ['COPY /d/other', 'http://shop.test/d/stored', 503],
  ['MKCOL /d/stored', '', 503],
  ['LOCK /d/stored', '', 503],
  ['MOVE /d/other', '/d/third', 200],
  ['PROPFIND /d/stored', '', 200],
])('while a PUT to /d/stored waits, %s with the Destination "%s" gets %i', async (line, destination, status) => {
  const service = await recordingService(({ method }) => (method === 'PUT' ? undefined : 200));
  const route = 'path: /d, stripPrefix: true, service: based';
  const { ask, backlogs } = await gatewayWith(service.url, [
    route,
    `${route}, methods: [PUT, PATCH, DELETE], backlog: true`,
  ]);
  backlogs[0].circuit.hold('open');
  await ask('PUT /d/stored');
  backlogs[0].circuit.release();
  await expect.poll(() => service.got).toHaveLength(1);

  const answer = await ask(line, { destination });
  service.got[0].response.end();

  expect([answer.status, answer.problem?.code]).toEqual([status, status === 503 ? 'EARLIER_WRITE_STORED' : undefined]);
});

test('a MOVE evicts the stale answer for its Destination', async () => {
  const service = await recordingService(200);
  const { ask } = await gatewayWith(service.url, ['path: /d, stripPrefix: true, service: a, stale: 1h']);
  for (const name of ['b', 'c']) await ask(`GET /d/${name}`);

  await ask('MOVE /d/a', { destination: 'http://shop.test/d/b' });
  service.status = 503;

  expect([(await ask('GET /d/b')).status, (await ask('GET /d/c')).status]).toEqual([503, 200]);
});

test("nginx's WebDAV module copies and renames a file behind a prefix and a base path", async () => {
  const folder = dirname(scratchFile('nginx.conf'));
  mkdirSync(`${folder}/v2`);
  const nginx = await ThrowawayServer.start({
    url: (port) => `http://127.0.0.1:${port}`,
    serve(port) {
      const server = `server { listen 127.0.0.1:${port}; root ${folder}; dav_methods PUT COPY MOVE; }`;
      writeFileSync(`${folder}/nginx.conf`, `error_log stderr notice; ${nginxConfig(folder, port, server)}`);
      return nginxCommand(`${folder}/nginx.conf`);
    },
    ready: /getrlimit/,
    crashSignal: 'SIGKILL',
  });
  onTestFinished(() => nginx.stop());
  const { ask } = await gatewayWith(nginx.url, ROUTES);

  await ask('PUT /based/a', {}, 'text');
  await ask('MOVE /based/a', { destination: 'http://shop.test/based/b' });
  await ask('COPY /based/b', { destination: '/based/c%20d' });

  expect(readdirSync(`${folder}/v2`).sort()).toEqual(['b', 'c d']);
});

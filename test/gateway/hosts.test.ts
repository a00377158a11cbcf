// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the config's own variables
import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { Agent } from 'node:http';
import { expect, onTestFinished, test } from 'vitest';
import { loadConfig } from '../../dist/gateway/config/load.js';
import { parseUpstream } from '../../dist/gateway/service/upstream.js';
import { rawClient, send } from '../support/clients.js';
import { RECLOSER, runNode } from '../support/command.js';
import { configFile, gatewayFrom } from '../support/config.js';
import { gatewayTo } from '../support/gateway.js';
import { echoService, httpService, rawService } from '../support/servers.js';

const configOf = (service, route = '') =>
  `admin: 127.0.0.1:0\nservices:\n  orders: ${JSON.stringify(service)}\nroutes: [{ path: /, service: orders, ${route} }]`;

const saying = (text, place) => httpService((_request, response) => response.end(text), place);

const DEAD_ADDRESS = '127.0.0.254';

/** A host that refuses connections. It has an address of its own, or the next server to start could get its port. */
async function deadHost() {
  const service = await httpService(undefined, { address: DEAD_ADDRESS });
  await service.stop();
  return service;
}

test('each host gets its own path, credentials and Host, and its own redirects are mapped', async () => {
  const redirect = ({ headers, url }, response) =>
    response.writeHead(302, { location: `http://${headers.host}${url}/next` }).end();
  const [a, b] = [await httpService(redirect), await httpService(redirect)];
  const gateway = await gatewayFrom(configFile(configOf({ url: [`http://ann:secret@${a.host}/v1`, `${b.url}/v2`] })));

  const answers = await Promise.all(Array.from({ length: 40 }, () => send(`${gateway.url}/orders`)));

  const got = ({ seen }) => [
    ...new Set(seen.map(({ request: { url, headers } }) => `${headers.host}${url} ${headers.authorization}`)),
  ];
  expect(got(a)).toEqual([`${a.host}/v1/orders Basic ${btoa('ann:secret')}`]);
  expect(got(b)).toEqual([`${b.host}/v2/orders undefined`]);
  expect(new Set(answers.map(({ headers }) => headers.location))).toEqual(new Set(['/orders/next']));
});

test('a path cannot climb out of the base path of a standby', async () => {
  const { url } = await saying('main');
  const gateway = await gatewayFrom(configFile(configOf({ url, standby: `${url}/eu` })));

  expect((await send(gateway.url, { path: '/../admin' })).problem.code).toBe('BAD_PATH');
});

test.each([
  ['small', 100, {}],
  ['streamed', 1_000_000, {}],
  ['sent only on 100 Continue', 100, { expect: '100-continue' }],
])(
  'a POST whose body is %s goes whole to another host if the first refuses the connection',
  async (_kind, size, headers) => {
    const gateway = await gatewayTo((await deadHost()).url, { standby: [parseUpstream((await echoService()).url)] });
    const body = randomBytes(size);

    const answer = await send(gateway.url, { method: 'POST', body, headers });

    expect(answer.status).toBe(200);
    expect(answer.body.equals(body)).toBe(true);
  },
);

test('a POST goes to another host if the first never finishes its handshake', async () => {
  const silent = (await rawService('')).url.replace('http:', 'https:');
  const gateway = await gatewayTo(silent, { standby: [parseUpstream((await echoService()).url)] });

  const answer = await send(gateway.url, { method: 'POST', body: 'once' });

  expect([answer.status, answer.body.toString()]).toEqual([200, 'once']);
}, 15_000);

test('a POST that may have arrived goes to no other host', async () => {
  const cutting = await httpService(({ socket }) => socket.destroy());
  const standby = await saying('standby');
  const gateway = await gatewayTo(cutting.url, { standby: [parseUpstream(standby.url)], retry: { attempts: 3 } });

  expect((await send(gateway.url, { method: 'POST', body: 'once' })).status).toBe(502);
  expect([cutting.seen.length, standby.seen.length]).toEqual([1, 0]);
});

test("a WebSocket's handshake goes to a host that is up", async () => {
  const { url } = await rawService(
    'HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n',
  );
  const gateway = await gatewayTo((await deadHost()).url, { standby: [parseUpstream(url)] });

  const client = rawClient(
    gateway.url,
    'GET / HTTP/1.1\r\nHost: a\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n',
  );

  await expect.poll(() => client.received).toMatch(/^HTTP\/1.1 101/);
});

test('a client that has signed in stays with its host, until that is gone', async () => {
  const hosts = { a: await saying('a'), b: await saying('b') };
  const gateway = await gatewayTo([hosts.a.url, hosts.b.url], { trip: undefined });
  const agent = new Agent({ keepAlive: true, maxSockets: 1 });
  onTestFinished(() => agent.destroy());
  const { text: own } = await send(gateway.url, { agent, headers: { authorization: 'NTLM hello' } });

  for (let i = 0; i < 20; i++) expect((await send(gateway.url, { agent })).text).toBe(own);
  expect(hosts[own].sockets.size).toBe(1);
  const other = hosts[own === 'a' ? 'b' : 'a'];
  expect(gateway.circuit.snapshot().hosts).toContainEqual(
    expect.objectContaining({ host: other.url, totals: { success: 0, failure: 0 } }),
  );

  await hosts[own].stop();
  await expect.poll(async () => (await send(gateway.url, { agent })).text).toBe(own === 'a' ? 'b' : 'a');
});

test('a sign-in goes to a host that is up', async () => {
  const gateway = await gatewayTo((await deadHost()).url, { standby: [parseUpstream((await saying('up')).url)] });

  expect((await send(gateway.url, { headers: { authorization: 'NTLM hello' } })).text).toBe('up');
});

test('the health check finds the one host that is back', async () => {
  const [a, b] = [await deadHost(), await deadHost()];
  const gateway = await gatewayTo([a.url, `http://ann:secret@${b.host}/v2`], { healthCheck: { path: '/health' } });
  await expect.poll(async () => (await send(gateway.url)).problem.code).toBe('CIRCUIT_OPEN');

  const back = await saying('b', { address: DEAD_ADDRESS, port: b.port });
  const later = async () => {
    gateway.clock.advance(2_500);
    return (await send(gateway.url)).text;
  };

  await expect.poll(later).toBe('b');
  expect(back.seen[0].request).toMatchObject({
    url: '/health',
    headers: { authorization: `Basic ${btoa('ann:secret')}` },
  });
});

test('a write that was stored for one host is replayed to the hosts that the service has later', async () => {
  const file = configFile(configOf({ url: (await deadHost()).url }, 'backlog: true'));
  const before = await gatewayFrom(file);
  expect((await send(`${before.url}/events`, { method: 'POST', body: 'kept' })).status).toBe(202);
  await before.close();

  const standby = await saying('taken');
  const hosts = { url: [(await deadHost()).url, (await deadHost()).url], standby: [`${standby.url}/eu`] };
  writeFileSync(file, configOf(hosts, 'backlog: true'));
  await gatewayFrom(file);

  await expect.poll(() => standby.seen.map(({ request }) => request.url), { timeout: 15_000 }).toEqual(['/eu/events']);
});

test("a host's ejection and return are logged and shown, without its password", async () => {
  const [main, standby] = [await deadHost(), await saying('standby')];
  const service = { url: `http://ann:secret@${main.host}`, standby: standby.url, cooldown: '50ms' };
  const gateway = await gatewayFrom(configFile(configOf(service)));
  const toldAfterRequest = async () => {
    expect((await send(gateway.url)).status).toBe(200);
    return gateway.log.flatMap(({ host, msg }) => (host === main.url ? msg : [])).join('\n');
  };

  await expect.poll(toldAfterRequest, { timeout: 15_000 }).toMatch(`Host ${main.url} of orders is ejected`);
  const { stdout } = await runNode([RECLOSER, 'status', '--admin', gateway.adminUrl]).ended;
  expect(stdout).toMatch(new RegExp(`${main.url} +orders +ejected.*\n${standby.url} +orders +standby`));
  await saying('main', { address: DEAD_ADDRESS, port: main.port });
  await expect.poll(toldAfterRequest, { timeout: 15_000 }).toMatch(`Host ${main.url} of orders is back`);

  const shown = await Promise.all(['/api/circuits', '/metrics'].map((path) => send(new URL(path, gateway.adminUrl))));
  expect(JSON.parse(shown[0].text).circuits[0].hosts).toMatchObject([
    { host: main.url },
    { host: standby.url, standby: true },
  ]);
  for (const text of [...shown.map(({ text }) => text), JSON.stringify(gateway.log)]) {
    expect(text).toContain(main.url);
    expect(text).not.toMatch(new RegExp(`secret|${btoa('ann:secret')}`));
  }
});

test('each host has the proxy that the environment gives it', () => {
  const file = configFile(configOf({ url: ['https://a.test', 'https://b.test', 'http://c.test'] }));

  const { services } = loadConfig(
    file,
    Object.fromEntries([
      ['HTTPS_PROXY', 'proxy.test:3128'],
      ['NO_PROXY', 'b.test'],
    ]),
  );

  expect(services[0].upstreams.map(({ proxy }) => proxy?.url)).toEqual([
    'http://proxy.test:3128',
    undefined,
    undefined,
  ]);
});

test.each([
  [{ url: [] }, 'services.orders.url is empty; give the service'],
  [{ url: Array.from({ length: 1_001 }, (_, index) => `http://${index}.test`) }, 'has 1001 URLs; give at most 1000'],
  [{ url: { a: 1 } }, 'services.orders.url is not valid; give the service'],
  [{ standby: 'http://a.test' }, 'services.orders.url is missing'],
  [{ url: ['http://a.test', ''] }, 'services.orders.url[1] is empty'],
  [{ url: ['http://a.test', 'ann:secret@b.test'] }, 'services.orders.url[1] is not an http:// or https:// URL'],
  [
    { url: 'http://a.test', standby: ['http://ann:secret@a.test/'] },
    'services.orders.standby[0] is a host that this service already has',
  ],
  [{ url: 'http://a.test', standby: ['http://${HOST}'] }, 'services.orders.standby[0] has a variable'],
])('mistake %# in a service’s hosts is refused with its place, and no password', (service, problem) => {
  const load = () =>
    loadConfig(configFile(configOf(service, 'backlog: true')), Object.fromEntries([['HOST', 'b.test']]));

  expect(load).toThrow(problem);
  expect(load).not.toThrow('secret');
});

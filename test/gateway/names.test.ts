import { pino } from 'pino';
import { expect, test } from 'vitest';
import { parseUpstream } from '../../dist/gateway/service/upstream.js';
import { send } from '../support/clients.js';
import { gatewayTo } from '../support/gateway.js';
import { nameServer } from '../support/name-server.js';
import { httpService } from '../support/servers.js';

const [A, B, C, D] = ['127.0.0.2', '127.0.0.3', '127.0.0.4', '127.0.0.5'];

/** A service at each address, all on one port. Each answers with its address, but leaves `/held` to the test. */
async function servicesAt(...addresses) {
  const services = {};
  let port = 0;
  for (const address of addresses) {
    const answer = ({ url }, response) => url === '/held' || response.end(address);
    services[address] = await httpService(answer, { address, port });
    port = services[address].port;
  }
  return { services, url: `http://orders.test:${port}` };
}

async function gatewayWith(names, url, options = {}) {
  const log = [];
  const logger = pino({}, { write: (line) => log.push(JSON.parse(line)) });
  const gateway = await gatewayTo(url, { resolver: names.resolver, log: logger, timeout: false, ...options });
  await names.settled;
  return {
    ...gateway,
    messages: () => log.map(({ msg }) => msg),
    hosts: () => gateway.circuit.snapshot().hosts.map(({ host }) => host),
    async lookUp(...addresses) {
      names.addresses = addresses;
      gateway.clock.advance(5_000);
      await names.settled;
    },
    /** Who answers these many requests. */
    async answerers(count = 40) {
      const answers = await Promise.all(Array.from({ length: count }, () => send(gateway.url)));
      return [...new Set(answers.map(({ text }) => text))].sort();
    },
  };
}

test('each address of a name is a host, and is sent the name as Host', async () => {
  const { services, url } = await servicesAt(A, B, C);
  const gateway = await gatewayWith(await nameServer(C, A, B), url);

  expect(gateway.hosts()).toEqual([A, B, C].map((address) => `${url} (${address})`));
  await expect.poll(gateway.answerers).toEqual([A, B, C]);
  expect(services[B].seen[0].request.headers.host).toBe(new URL(url).host);
});

test('an address that refuses connections is ejected, and no request fails', async () => {
  const { url } = await servicesAt(A, B);
  const gateway = await gatewayWith(await nameServer(A, B, C), url, { trip: undefined });
  const ejected = () => gateway.circuit.snapshot().hosts.filter(({ state }) => state === 'open');

  for (let round = 0; round < 50 && ejected().length === 0; round++) {
    expect([A, B]).toEqual(expect.arrayContaining(await gateway.answerers(10)));
  }

  expect(ejected()).toMatchObject([{ host: `${url} (${C})` }]);
});

test('an address that has gone finishes its requests, gets no more, and loses its connections', async () => {
  const { services, url } = await servicesAt(A, B, C);
  services[A].server.keepAliveTimeout = 600_000;
  const gateway = await gatewayWith(await nameServer(A, B), url);
  const held = (address) => services[address].seen.filter(({ request }) => request.url === '/held');
  const answers = Array.from({ length: 20 }, () => send(`${gateway.url}/held`));
  await expect.poll(() => held(A).length + held(B).length).toBe(20);
  expect(held(A)).not.toEqual([]);

  await gateway.lookUp(B, C);
  for (const { response } of [...held(A), ...held(B)]) response.end('done');

  for (const answer of answers) expect((await answer).text).toBe('done');
  expect(await gateway.answerers()).not.toContain(A);
  await expect.poll(() => services[A].sockets.size).toBe(0);
});

test('a name with one address moves to its new one', async () => {
  const { services, url } = await servicesAt(A, B);
  services[A].server.keepAliveTimeout = 600_000;
  const gateway = await gatewayWith(await nameServer(A), url);
  expect(await gateway.answerers(1)).toEqual([A]);

  await gateway.lookUp(B);

  expect(await gateway.answerers(1)).toEqual([B]);
  expect(gateway.hosts()).toEqual([url]);
  await expect.poll(() => services[A].sockets.size).toBe(0);
});

test('a service that has moved to other addresses is found without waiting for the next look-up', async () => {
  const { url } = await servicesAt(C, D);
  const names = await nameServer(A, B);
  const gateway = await gatewayWith(names, url);

  names.addresses = [C, D];

  expect((await send(gateway.url)).status).toBe(200);
});

test.each([[[A]], [[A, B]]])('the last good answer, %j, stands while look-ups fail', async (addresses) => {
  const { url } = await servicesAt(...addresses);
  const gateway = await gatewayWith(await nameServer(...addresses), url);

  await gateway.lookUp();
  await gateway.lookUp();
  await expect.poll(gateway.answerers).toEqual(addresses);
  await gateway.lookUp(...addresses);

  expect(gateway.messages().filter((message) => message.startsWith('The name'))).toEqual([
    expect.stringContaining('orders.test does not resolve (ESERVFAIL)'),
    'The name orders.test resolves again',
  ]);
});

test.each([[[A]], [[A, B]]])(
  'a name that no longer exists loses %j and its connections, until it is back',
  async (addresses) => {
    const { services, url } = await servicesAt(...addresses);
    for (const { server } of Object.values(services)) server.keepAliveTimeout = 600_000;
    const names = await nameServer(...addresses);
    const gateway = await gatewayWith(names, url, { trip: { consecutive: 100 } });
    await expect.poll(gateway.answerers).toEqual(addresses);

    names.isGone = true;
    await gateway.lookUp();

    expect((await send(gateway.url)).status).toBe(502);
    await expect.poll(() => Object.values(services).filter(({ sockets }) => sockets.size > 0)).toEqual([]);
    expect(gateway.messages()).toContainEqual(expect.stringContaining('orders.test does not exist (ENOTFOUND)'));
    // A look-up that then merely fails does not bring the addresses back.
    names.isGone = false;
    expect((await send(gateway.url)).status).toBe(502);
    await gateway.lookUp(...addresses);
    await expect.poll(gateway.answerers).toEqual(addresses);
  },
);

test('a new connection does not use the last address if its own look-up finds the name gone', async () => {
  const names = await nameServer(A);
  const gateway = await gatewayWith(names, (await servicesAt(A)).url);

  Object.assign(names, { addresses: [], isGone: true });

  expect((await send(gateway.url)).status).toBe(502);
});

test('a name that rotates loses its connection too when it no longer exists', async () => {
  const names = await nameServer(A);
  const gateway = await gatewayWith(names, (await servicesAt(A, B)).url);
  for (const address of [B, A, B]) await gateway.lookUp(address);
  expect(await gateway.answerers(1)).toEqual([B]);

  names.isGone = true;
  await gateway.lookUp();

  expect((await send(gateway.url)).status).toBe(502);
});

test.each(['another URL', 'a standby host'])('%s takes the writes of a name that no longer exists', async (kind) => {
  const { services, url } = await servicesAt(A, B);
  const names = await nameServer(A);
  const other = services[B].url;
  const gateway = await (kind === 'another URL'
    ? gatewayWith(names, [url, other])
    : gatewayWith(names, url, { standby: [parseUpstream(other)] }));

  names.isGone = true;
  await gateway.lookUp();

  for (let i = 0; i < 10; i++) expect((await send(gateway.url, { method: 'POST', body: 'order' })).text).toBe(B);
});

test('no health check goes to the last address of a name that no longer exists', async () => {
  const { services, url } = await servicesAt(A);
  const names = await nameServer(A);
  const gateway = await gatewayWith(names, url, { healthCheck: { path: '/health' } });
  names.isGone = true;
  await gateway.lookUp();
  await send(gateway.url);

  // The cooldown passes, and the next caller waits for a health check.
  await gateway.lookUp();
  await send(gateway.url);
  expect(gateway.circuit.snapshot().reason).toBe('the health check failed');
  expect(services[A].seen).toEqual([]);

  await gateway.lookUp(A);
  await expect.poll(() => gateway.lookUp(A).then(() => gateway.answerers(1))).toEqual([A]);
});

test('a look-up that lacks a descriptor says nothing about the name', async () => {
  const names = await nameServer(A);
  let error: Error | undefined;
  const resolver = (name) => (error ? Promise.reject(error) : names.resolver(name));
  const gateway = await gatewayWith({ resolver }, (await servicesAt(A)).url);
  await names.settled;

  error = Object.assign(new Error('getaddrinfo EMFILE'), { code: 'EMFILE', syscall: 'getaddrinfo' });

  expect(await gateway.answerers(1)).toEqual([A]);
  expect(gateway.messages()).toEqual([]);
});

test('a resolver that hangs holds a connection up for a quarter of a second', async () => {
  const names = await nameServer(A);
  const gateway = await gatewayWith(names, (await servicesAt(A)).url);
  const before = names.settled;
  names.isSilent = true;

  const answer = send(gateway.url);
  await expect.poll(() => names.settled !== before).toBe(true);
  gateway.clock.advance(250);

  expect((await answer).text).toBe(A);
});

test('a name that does not resolve at the start is served as soon as it does', async () => {
  const names = await nameServer();
  const gateway = await gatewayWith(names, (await servicesAt(A)).url, { trip: undefined });
  expect((await send(gateway.url)).status).toBe(502);

  names.addresses = [A];

  expect((await send(gateway.url)).text).toBe(A);
});

test('the order of the addresses makes no difference', async () => {
  const gateway = await gatewayWith(await nameServer(A, B, C), (await servicesAt(A)).url);

  await gateway.lookUp(B, C, A);
  await gateway.lookUp(C, A, B);

  expect(gateway.messages()).toEqual([expect.stringContaining('is 3 hosts')]);
});

test('a name that gives other addresses each time is one host and keeps its connection, until it settles', async () => {
  const { services, url } = await servicesAt(A, B, C, D);
  const gateway = await gatewayWith(await nameServer(A, B), url);
  for (const answer of [
    [C, D],
    [A, B],
    [C, D],
  ])
    await gateway.lookUp(...answer);
  expect(gateway.hosts()).toEqual([url]);
  const [first] = await gateway.answerers(1);

  await gateway.lookUp(A, B);

  expect(await gateway.answerers(1)).toEqual([first]);
  expect(services[first].sockets.size).toBe(1);
  for (let i = 0; i < 7; i++) await gateway.lookUp(A, B);
  expect(gateway.hosts()).toHaveLength(2);
});

test.each([
  ['as localhost does', ['::1', A], 1],
  // These IPv6 addresses are on loopback, and nothing listens on them.
  ['and has more addresses in the other', ['::ffff:127.0.0.8', '::ffff:127.0.0.9', A], 2],
])('a name that listens in only one family, %s, never fails', async (_how, addresses, hosts) => {
  const answer = addresses.map((address) => ({ address, family: address.includes(':') ? 6 : 4 }));
  const gateway = await gatewayWith({ resolver: async () => answer }, (await servicesAt(A)).url);

  expect(await gateway.answerers()).toEqual([A]);
  expect(gateway.hosts()).toHaveLength(hosts);
  expect(gateway.circuit.snapshot().totals.failure).toBe(0);
});

test("the system's own names are found", async () => {
  const { port } = await httpService((_request, response) => response.end('found'));
  const gateway = await gatewayTo(`http://localhost:${port}`);

  expect((await send(gateway.url)).text).toBe('found');
});

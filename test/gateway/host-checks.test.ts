import { writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parseUpstream } from '../../dist/gateway/service/upstream.js';
import { send } from '../support/clients.js';
import { configFile, gatewayFrom } from '../support/config.js';
import { gatewayTo } from '../support/gateway.js';
import { nameServer } from '../support/name-server.js';
import { httpService } from '../support/servers.js';

const healthCheck = { path: '/health', every: 5_000 };

/** A host whose check gives `health`, or hangs while that is 0. Its other requests get `status`, and count as `calls`. */
async function host(health = 200, place = {}) {
  const state = { health, status: 200, calls: 0, checks: 0 };
  const service = await httpService(({ url }, response) => {
    state[url === '/health' ? 'checks' : 'calls']++;
    if (url !== '/health') response.writeHead(state.status).end();
    else if (state.health) response.writeHead(state.health).end();
  }, place);
  return Object.assign(state, service);
}

const urlsOf = (hosts) => hosts.map(({ url }) => url);
const news = (log) => log.flatMap(({ msg }) => /is (not )?ready.*/.exec(msg)?.[0] ?? []);
const checksAre = (circuit, ...states) =>
  expect.poll(() => circuit.snapshot().hosts?.map(({ check }) => check?.state), { interval: 5 }).toEqual(states);

async function sendMany(url, count = 20) {
  for (let i = 0; i < count; i++) expect((await send(url)).status).toBe(200);
}

test('a host that is not ready gets no calls, not even the first, and only changes are logged', async () => {
  const hosts = [await host(503), await host()];
  const { url, clock, circuit, log } = await gatewayTo(urlsOf(hosts), { healthCheck });
  await sendMany(url);
  clock.advance(5_000);
  await expect.poll(() => hosts[0].checks).toBe(2);
  await sendMany(url);

  expect(hosts[0].calls).toBe(0);
  expect(circuit.snapshot().hosts[0]).toMatchObject({
    state: 'open',
    weight: 0,
    check: { cause: expect.stringContaining('503') },
  });

  hosts[0].health = 200;
  clock.advance(5_000);
  await checksAre(circuit, 'ready', 'ready');
  await sendMany(url, 40);
  expect(hosts[0].calls).toBeGreaterThan(0);
  expect(news(log)).toEqual([expect.stringContaining('is not ready: HTTP 503'), 'is ready']);
});

test.each([1, 2])(
  'with no host ready, calls still go through, and the circuit stays closed (%i hosts)',
  async (length) => {
    const hosts = await Promise.all(Array.from({ length }, () => host(404)));
    const { url, circuit, log } = await gatewayTo(urlsOf(hosts), { healthCheck });
    await sendMany(url);

    await checksAre(circuit, ...hosts.map(() => 'unready'));
    expect(circuit.state).toBe('closed');
    expect(news(log).at(-1)).toContain('No host is ready');
  },
);

test('a standby serves only while no main host is ready', async () => {
  const [main, standby] = [await host(), await host()];
  const { url, clock, circuit } = await gatewayTo(main.url, { healthCheck, standby: [parseUpstream(standby.url)] });
  await sendMany(url);
  main.health = 503;
  await checksAre(circuit, 'ready', 'ready');
  clock.advance(5_000);
  await checksAre(circuit, 'unready', 'ready');
  await sendMany(url);

  expect([main.calls, standby.calls]).toEqual([20, 20]);
});

test('a check that hangs holds calls back for a second, and fails when the next is due', async () => {
  const hosts = [await host(0), await host(503)];
  const { url, clock, circuit } = await gatewayTo(urlsOf(hosts), { healthCheck, timeout: 500 });
  await checksAre(circuit, 'unchecked', 'unready');
  const first = send(url);
  await expect.poll(() => circuit.snapshot().inFlight).toBe(1);
  clock.advance(999);
  expect(hosts[0].calls).toBe(0);
  clock.advance(1);
  expect((await first).status).toBe(200);
  expect(hosts[0].calls).toBe(1);

  clock.advance(4_000);
  await checksAre(circuit, 'unready', 'unready');
  await expect.poll(() => hosts[0].seen[0].request.socket.destroyed).toBe(true);
});

test.runIf(process.platform === 'linux')("each of a name's addresses is checked before it gets a call", async () => {
  const ready = await host();
  const starting = await host(503, { address: '127.0.0.2', port: ready.port });
  const { resolver } = await nameServer('127.0.0.1', '127.0.0.2');
  const { url, circuit } = await gatewayTo(`http://orders.test:${ready.port}`, { healthCheck, resolver });
  await sendMany(url);

  await checksAre(circuit, 'ready', 'unready');
  expect(starting.calls).toBe(0);
});

const config = (hosts, check, route = '') => `
services: { app: { url: ${JSON.stringify(urlsOf(hosts))}, healthCheck: { path: /health, ${check} } } }
routes: [{ path: /, service: app, ${route} }]`;

test('a reload starts the checks, and another ends them', async () => {
  const hosts = [await host(503), await host()];
  const file = configFile(config(hosts, ''));
  const { url, gateway, reload } = await gatewayFrom(file);
  writeFileSync(file, config(hosts, 'every: 1h'));
  await reload();
  await sendMany(url);
  expect(hosts.map(({ calls, checks }) => [calls, checks])).toEqual([
    [0, 1],
    [20, 1],
  ]);

  writeFileSync(file, config(hosts, ''));
  await reload();
  expect(gateway.services[0].circuit.snapshot().hosts.map(({ state, check }) => [state, check])).toEqual([
    ['closed', undefined],
    ['closed', undefined],
  ]);
});

test('a replay goes to no host that is not ready', async () => {
  const hosts = [await host(503), await host()];
  const { url, gateway } = await gatewayFrom(configFile(config(hosts, 'every: 1h', 'backlog: true')));
  const { circuit } = gateway.services[0];
  circuit.hold('open');
  for (let i = 0; i < 10; i++) expect((await send(url, { method: 'POST', body: 'x' })).status).toBe(202);
  circuit.release();

  await expect.poll(() => hosts.map(({ calls }) => calls)).toEqual([0, 10]);
});

test('a rolling deploy of three hosts fails no request', async () => {
  const hosts = [await host(), await host(), await host()];
  const { url, gateway } = await gatewayFrom(configFile(config(hosts, 'every: 100ms')));
  const { circuit } = gateway.services[0];
  const statuses = new Set();
  let isDeploying = true;
  // A POST is never tried again, so one that meets a host at a bad moment fails.
  const clients = Array.from({ length: 4 }, async () => {
    while (isDeploying) statuses.add((await send(url, { method: 'POST', body: 'x' })).status);
  });

  for (const [index, old] of hosts.entries()) {
    const shown = () => circuit.snapshot().hosts[index];
    old.health = 503;
    await expect.poll(shown).toMatchObject({ check: { state: 'unready' }, inFlight: 0 });
    await old.stop();
    const next = Object.assign(await host(503, { port: old.port }), { status: 500 });
    await expect.poll(() => next.checks).toBeGreaterThan(0);
    Object.assign(next, { health: 200, status: 200 });
    await expect.poll(() => next.calls).toBeGreaterThan(0);
  }
  isDeploying = false;
  await Promise.all(clients);

  expect([...statuses]).toEqual([200]);
});

test('an interval that would flood the hosts is refused', async () => {
  await expect(gatewayFrom(configFile(config([await host()], 'every: 5ms')))).rejects.toThrow(/every.*from 100ms/);
});

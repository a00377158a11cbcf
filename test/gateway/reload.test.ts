import { once } from 'node:events';
import { existsSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, test } from 'vitest';
import { WebSocket, WebSocketServer } from 'ws';
import { authority } from '../support/certificates.js';
import { begin, collect, send } from '../support/clients.js';
import { configFile, gatewayFrom } from '../support/config.js';
import { httpService } from '../support/servers.js';

const saying = (text) => httpService((_request, response) => response.end(text));
const textAt = async (url, options) => (await send(url, options)).text;

/** JSON is YAML. `service` and `route` add to a service "shop" and its route for every path. */
const shop = (url, { service, route, ...rest } = {}) => ({
  services: { shop: { url, trip: { consecutive: 1 }, cooldown: '1h', ...service } },
  routes: [{ path: '/', service: 'shop', ...route }],
  ...rest,
});

async function running(config, files) {
  const file = configFile(JSON.stringify(config), files);
  const started = await gatewayFrom(file);
  const change = (next) => {
    writeFileSync(file, typeof next === 'string' ? next : JSON.stringify(next));
    return started.reload();
  };
  const api = async (path) => JSON.parse(await textAt(`${started.adminUrl}/api/${path}`));
  return { ...started, file, change, api, circuit: started.gateway.services[0].circuit };
}

test('later requests follow the new routes, hosts and headers', async () => {
  const [one, two] = [await saying('one'), await saying('two')];
  const { url, change } = await running(shop(one.url, { service: { headers: { 'x-key': 'old' } } }));
  expect(await textAt(url)).toBe('one');

  const next = shop(two.url, { service: { headers: { 'x-other': 'new' } } });
  next.services.old = { url: one.url };
  next.routes.push({ path: '/old', service: 'old' });
  expect(await change(next)).toEqual({ services: 2, routes: 2, needsRestart: [], unusedBacklogs: [] });

  expect([await textAt(url), await textAt(`${url}/old`)]).toEqual(['two', 'one']);
  expect(two.seen[0].request.headers['x-other']).toBe('new');
  expect(two.seen[0].request.headers).not.toHaveProperty('x-key');
});

test('an unchanged host keeps its connection, and one that is removed loses it', async () => {
  const [one, two] = [await saying('one'), await saying('two')];
  const { url, change } = await running(shop(one.url));
  await send(url);
  await change(shop(one.url, { service: { timeout: '3s' } }));
  await send(url);
  const { socket } = one.seen[0].request;
  expect(one.seen[1].request.socket).toBe(socket);

  await change(shop(two.url));
  await expect.poll(() => socket.destroyed).toBe(true);
});

test('a service can go from one host to several and back', async () => {
  const [one, two] = [await saying('one'), await saying('two')];
  const { url, change, circuit } = await running(shop(one.url));
  await change(shop([one.url, two.url]));
  await expect.poll(() => textAt(url), { interval: 1 }).toBe('two');
  expect(circuit.snapshot().hosts).toHaveLength(2);

  await change(shop(two.url));
  expect(circuit.snapshot().hosts).toBeUndefined();
  expect(await textAt(url)).toBe('two');
});

test('an open circuit stays open, with its counts and stale answers, while its options change', async () => {
  let status = 200;
  const service = await httpService((_request, response) => response.writeHead(status).end('kept'));
  const { url, change, gateway, circuit } = await running(shop(service.url, { route: { stale: '1h' } }));
  await send(url);
  status = 500;
  await send(url);
  expect(circuit.state).toBe('open');

  const next = shop(service.url, { service: { timeout: '2s' }, route: { stale: '2h' } });
  next.routes.unshift({ path: '/first', service: 'shop', stale: '1h' });
  await change(next);

  expect(gateway.services[0].circuit.snapshot()).toMatchObject({ state: 'open', totals: { success: 1, failure: 1 } });
  expect(await send(url)).toMatchObject({ text: 'kept', headers: { 'recloser-source': 'stale' } });
  expect(service.seen).toHaveLength(2);
});

test("a route that is pointed at another service does not give the old service's stale answers", async () => {
  const [good, bad] = [await saying('old'), await httpService((_request, response) => response.writeHead(500).end())];
  const { url, change } = await running(shop(good.url, { route: { stale: '1h' } }));
  await send(url);
  await change({ services: { other: { url: bad.url } }, routes: [{ path: '/', service: 'other', stale: '1h' }] });
  expect((await send(url)).status).toBe(500);
});

test('an option that is removed gets its default back', async () => {
  const service = await httpService((_request, response) => response.writeHead(404).end());
  const { url, change, circuit } = await running(
    shop(service.url, { service: { limit: { rate: { calls: 1, per: '1h' } } } }),
  );
  expect([(await send(url)).status, (await send(url)).status]).toEqual([404, 503]);
  await change({ services: { shop: { url: service.url } }, routes: [{ path: '/', service: 'shop' }] });
  expect((await send(url)).status).toBe(404);
  expect(circuit.state).toBe('closed');
});

test('a request, an upload, a stream and a WebSocket all outlive the removal of their service', async () => {
  const [old, fresh] = [await httpService(), await saying('fresh')];
  new WebSocketServer({ server: old.server }).on('connection', (peer) => peer.on('message', (data) => peer.send(data)));
  const { url, change } = await running(shop(old.url));
  const socket = new WebSocket(url);
  await once(socket, 'open');
  const stream = begin(`${url}/stream`);
  stream.request.end();
  await expect.poll(() => old.seen).toHaveLength(1);
  old.seen[0].response.write('first ');
  await stream.response;
  const upload = begin(`${url}/upload`, { method: 'POST', headers: { 'content-length': '4' } });
  upload.request.write('ab');
  const waiting = send(`${url}/waiting`);
  await expect.poll(() => old.seen).toHaveLength(2);

  // The second reload shows that a service is kept for the requests of any earlier table.
  await change(shop(old.url, { accessLog: true }));
  await change({ services: { fresh: { url: fresh.url } }, routes: [{ path: '/', service: 'fresh' }] });
  expect(await textAt(url)).toBe('fresh');

  old.seen[1].response.end('waited');
  expect((await waiting).text).toBe('waited');
  upload.request.end('cd');
  await expect.poll(() => old.seen).toHaveLength(3);
  old.seen[2].response.end(await buffer(old.seen[2].request));
  expect((await collect(upload.response)).text).toBe('abcd');
  await expect.poll(() => old.seen[1].request.socket.destroyed).toBe(true);
  old.seen[0].response.end('last');
  expect((await collect(stream.response)).text).toBe('first last');
  socket.send('echo');
  expect(String((await once(socket, 'message'))[0])).toBe('echo');
  socket.terminate();
});

test('a service that has been removed is freed, though it had streams, stale answers and a backlog', async () => {
  setFlagsFromString('--expose-gc');
  const collectGarbage = runInNewContext('gc');
  const service = await httpService((_request, response) =>
    response.write('a', () => setTimeout(() => response.end(), 20)),
  );
  const named = (name) => ({
    admin: 0,
    services: { [name]: { url: service.url } },
    routes: [{ path: '/', service: name, stale: '1h', backlog: true }],
  });
  const { url, change, gateway } = await running(named('first'));
  await change(named('second'));
  const removed = new WeakRef(gateway.services[0]);
  for (const method of ['GET', 'PUT']) await send(url, { method, headers: { connection: 'close' } });

  await change(named('third'));

  await expect.poll(() => collectGarbage() ?? removed.deref() === undefined, { interval: 200 }).toBe(true);
});

test('stored writes arrive once and in order, after their backlog has changed and their service has moved', async () => {
  const [down, up] = [await httpService((_request, response) => response.writeHead(503).end()), await saying('')];
  const { url, change, circuit } = await running(shop(down.url, { route: { backlog: true } }));
  const write = async (n) => expect((await send(`${url}/a?${n}`, { method: 'PUT' })).status).toBe(202);
  await write(1);
  await write(2);
  await change(shop(up.url, { route: { backlog: { maxEntries: 3 } } }));
  await write(3);
  expect((await send(url, { method: 'POST' })).text).toContain('BACKLOG_FULL');

  circuit.reset();
  await expect.poll(() => up.seen.map(({ request }) => request.url)).toEqual(['/a?1', '/a?2', '/a?3']);
});

test('a write in flight is stored though its route has gone, is flagged, and arrives when the route is back', async () => {
  const service = await httpService();
  const withBacklog = shop(service.url, { admin: 0, route: { backlog: true } });
  const { url, change, api, log, circuit } = await running(withBacklog);
  const writing = send(url, { method: 'POST' });
  await expect.poll(() => service.seen).toHaveLength(1);
  await change(shop(service.url, { admin: 0 }));
  service.seen[0].response.writeHead(503).end();
  expect((await writing).status).toBe(202);

  await expect.poll(() => api('backlogs')).toMatchObject({ backlogs: [{ name: 'shop', stats: { pending: 1 } }] });
  expect((await api('backlogs')).backlogs[0]).not.toHaveProperty('circuit');
  expect((await change(shop(service.url, { admin: 0 }))).unusedBacklogs).toEqual(['shop']);
  expect(log.filter((line) => line.unused)).toHaveLength(1);

  await change(withBacklog);
  circuit.reset();
  await expect.poll(() => service.seen).toHaveLength(2);
  service.seen[1].response.end();
  await expect.poll(() => api('backlogs')).toMatchObject({ backlogs: [{ circuit: 'shop', stats: { pending: 0 } }] });
});

test('a replay in flight is cut neither by a reload that replaces its backlog, nor by the stop that follows', async () => {
  const service = await httpService();
  const { url, change, close, log, circuit } = await running(shop(service.url, { route: { backlog: true } }));
  circuit.hold('open');
  await send(url, { method: 'POST' });
  circuit.release();
  await expect.poll(() => service.seen).toHaveLength(1);

  await change(shop(service.url, { route: { backlog: { maxGap: '5s' } } }));
  const closed = close();
  await expect.poll(() => send(`${url}/.recloser/requests/x`).catch(({ code }) => code)).toBe('ECONNREFUSED');
  service.seen[0].response.end();
  await closed;

  expect(log.at(-1)).toMatchObject({ pending: 0, dead: 0 });
  expect(service.seen).toHaveLength(1);
});

test('the first backlog can be added by a reload, which only then makes its file', async () => {
  const service = await httpService((_request, response) => response.writeHead(503).end());
  const { url, change, file } = await running(shop(service.url));
  const folder = join(dirname(file), '.recloser');
  await change(shop(service.url));
  expect(existsSync(folder)).toBe(false);
  await change(shop(service.url, { route: { backlog: true } }));
  expect((await send(url, { method: 'POST' })).status).toBe(202);
  expect(existsSync(folder)).toBe(true);
});

test('the admin port shows the new services, and keeps the metrics of those that stay', async () => {
  const service = await saying('');
  const withOther = (name) => {
    const config = shop(service.url, { admin: 0 });
    config.services[name] = { url: service.url };
    config.routes.push({ path: `/${name}`, service: name });
    return config;
  };
  const { url, adminUrl, change, api } = await running(withOther('before'));
  await send(url);
  await change(withOther('after'));

  expect((await api('circuits')).circuits.map(({ name }) => name)).toEqual(['shop', 'after']);
  const metrics = await textAt(`${adminUrl}/metrics`);
  expect(metrics).toMatch(/^recloser_calls_total\{circuit="shop",\w+="success"\} 1$/m);
  expect(metrics).toContain('circuit="after"');
  expect(metrics).not.toContain('circuit="before"');
});

test('the admin token and the certificates are read again', async () => {
  const [first, second] = [authority(), authority()];
  const files = ({ cert, key }) => ({ 'site.pem': cert, 'site.key': key });
  const listen = { address: 0, tls: { cert: 'site.pem', key: 'site.key' } };
  const service = await saying('safe');
  const config = (token) => shop(service.url, { listen, admin: { listen, token } });
  const { url, adminUrl, change, file } = await running(config('old'), files(first.issue('site')));
  for (const [name, text] of Object.entries(files(second.issue('site'))))
    writeFileSync(join(dirname(file), name), text);
  await change(config('new'));

  const { ca } = second;
  const statusWith = async (token) =>
    (await send(`${adminUrl}/api/circuits`, { ca, headers: { authorization: `Bearer ${token}` } })).status;
  expect(await textAt(url, { ca })).toBe('safe');
  expect([await statusWith('old'), await statusWith('new')]).toEqual([401, 200]);
});

test.each([
  ['a mistake', (url) => shop(url, { route: { stail: '1m' } }), /recloser.yaml:1: routes\[0\].stail .*stale/],
  ['an empty file', () => '', /recloser.yaml/],
  [
    'a store that cannot be used',
    (url) => shop(url, { backlogStore: 'sqlite:recloser.yaml/db', route: { backlog: true } }),
    /cannot use its store/,
  ],
])('%s changes nothing, and the reason is logged and returned', async (_, bad, reason) => {
  const [one, two] = [await saying('one'), await saying('two')];
  const { url, change, log } = await running(shop(one.url));
  await expect(change(bad(two.url))).rejects.toMatchObject({ status: 422, message: expect.stringMatching(reason) });
  expect(log.at(-1)).toMatchObject({ code: 'NOT_RELOADED', msg: expect.stringMatching(reason) });
  expect(await textAt(url)).toBe('one');

  await change(shop(two.url, { route: { backlog: true } }));
  expect(await textAt(url, { method: 'POST' })).toBe('two');
});

test('the keys that need a restart are named at every reload, and the rest is applied', async () => {
  const [one, two] = [await saying('one'), await saying('two')];
  const { url, adminUrl, change, log } = await running(shop(one.url, { admin: { listen: 0, token: 'secret' } }));
  const next = shop(two.url, { admin: 0, store: 'sqlite:fleet.db', limits: { connections: 100 } });
  for (const _ of [1, 2]) expect((await change(next)).needsRestart).toEqual(['admin', 'store', 'limits']);

  expect(log.at(-1).msg).toBe('Reloaded the config, but a change to admin or store or limits needs a restart');
  expect(await textAt(url)).toBe('two');
  expect((await send(`${adminUrl}/api/circuits`)).status).toBe(401);
});

test("another backlogStore refuses the whole reload, or the old store's writes would go to the new services", async () => {
  const [one, two] = [await saying('one'), await saying('two')];
  const { url, change } = await running(shop(one.url, { route: { backlog: true } }));
  const next = shop(two.url, { backlogStore: 'sqlite:other.db', route: { backlog: true } });
  await expect(change(next)).rejects.toThrow('a change to backlogStore needs a restart');
  expect(await textAt(url)).toBe('one');
});

test('a gateway that is stopping takes no new config', async () => {
  const service = await saying('one');
  const { change, close } = await running(shop(service.url));
  const closed = close();
  await expect(change(shop(service.url))).rejects.toThrow('the gateway is stopping');
  await closed;
});

test('no request fails and no write is repeated while every part changes, again and again', async () => {
  const hosts = [await saying('ok'), await saying('ok')];
  const configFor = (round) => {
    const service = `shop${round % 3 === 0 ? 'A' : 'B'}`;
    const url = hosts.slice(round % 2).map((host) => host.url);
    const backlog = { maxEntries: 1_000 + round };
    return { services: { [service]: { url } }, routes: [{ path: '/', service, stale: '1m', backlog }] };
  };
  const { url, change } = await running(configFor(0));
  let isReloading = true;
  const clients = ['GET', 'POST', 'PUT', 'PUT'].map(async (method, client) => {
    const statuses = [];
    while (isReloading) statuses.push((await send(`${url}/${client}/${statuses.length}`, { method })).status);
    return statuses;
  });
  const seen = () => hosts.flatMap((host) => host.seen.map(({ request }) => request.url));
  for (let round = 1; round <= 18; round++) {
    const before = seen().length;
    await change(configFor(round));
    await expect.poll(() => seen().length, { interval: 1 }).toBeGreaterThan(before + 4);
  }
  isReloading = false;

  const statuses = (await Promise.all(clients)).flat();
  expect(new Set(statuses)).toEqual(new Set([200]));
  expect([seen().length, new Set(seen()).size]).toEqual([statuses.length, statuses.length]);
});

import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import express from 'express';
import Fastify from 'fastify';
import { createBacklog } from 'recloser';
import { adminHandler, serveAdmin } from 'recloser/admin';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { press, textOf, useBrowser } from '../dashboard/rig.js';
import { circuitNamed, scratchStore } from '../support/admin.js';
import { send } from '../support/clients.js';
import { RECLOSER, runNode } from '../support/command.js';
import { scratchFile } from '../support/scratch.js';

const open = useBrowser();
const token = 'sesame';
const headers = { authorization: `Bearer ${token}` };
const PREFIX = '/api/ops/recloser';

async function urlOf(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

async function fastifyWith(addRoutes) {
  const app = Fastify({ forceCloseConnections: true });
  addRoutes(app.get('/', async () => 'app'));
  onTestFinished(() => app.close());
  return app.listen({ port: 0, host: '127.0.0.1' });
}

/** Each mounts the handler at `PREFIX`, beside an application of its own. */
const SERVERS = {
  'node:http': (admin) =>
    urlOf(createServer((req, res) => (req.url.startsWith(PREFIX) ? admin(req, res) : res.end('app')))),
  Express: (admin) => {
    const app = express().use(express.json()).use(PREFIX, admin);
    return urlOf(createServer(app.get('/', (_request, response) => response.end('app'))));
  },
  Fastify: (admin) => fastifyWith((app) => app.all(PREFIX, admin).all(`${PREFIX}/*`, admin)),
};

async function mounted(mount, sources, options) {
  const admin = adminHandler(sources, { token, ...options });
  onTestFinished(() => admin.close());
  return mount(admin);
}

async function served(sources, options) {
  const admin = await serveAdmin(sources, { listen: 0, ...options });
  onTestFinished(() => admin.close());
  return admin.url;
}

async function heldEvents() {
  const circuit = circuitNamed('orders');
  circuit.hold('open');
  const events = createBacklog({ name: 'events', circuit, store: scratchStore(), deliver: () => {} });
  onTestFinished(() => events.dispose());
  await events.send({ order: 7, card: '4111-1111' }, { id: 'first' });
  return events;
}

describe.each(Object.entries(SERVERS))('under a prefix in %s', (_, mount) => {
  test('only the page and the health checks are served without the token', async () => {
    const orders = circuitNamed('orders');
    const url = await mounted(mount, orders);
    const statusOf = async (path, options) => (await send(url + PREFIX + path, options)).status;

    for (const path of ['', '/', '/healthz'])
      expect(await statusOf(path, { headers: { accept: 'text/html' } })).toBe(200);
    for (const path of ['/api/circuits', '/metrics', '/x/api/backlogs']) expect(await statusOf(path)).toBe(401);
    expect(await statusOf('/api/circuits/hold?name=orders&state=open', { method: 'POST' })).toBe(401);
    expect(orders.state).toBe('closed');
    expect(await statusOf('/api/nothing', { headers })).toBe(404);
    expect((await send(`${url}${PREFIX}/metrics`, { headers })).text).toContain('circuit="orders"');
    expect((await send(url)).text).toBe('app');
  });

  test('the shell commands work, and so does a hold with a JSON body', async () => {
    const orders = circuitNamed('orders');
    const url = (await mounted(mount, [orders])) + PREFIX;
    const env = { ...process.env, RECLOSER_ADMIN_TOKEN: token };
    const held = await runNode([RECLOSER, 'hold', 'open', '--reason', 'a & b', '--admin', url], { env }).ended;
    expect(held).toMatchObject({ code: 0, stderr: '' });
    expect(orders.snapshot()).toMatchObject({ state: 'open', reason: 'a & b' });

    const json = { ...headers, 'content-type': 'application/json' };
    await send(`${url}/api/circuits/hold?name=orders`, { method: 'POST', headers: json, body: '{"state":"closed"}' });
    expect(orders.state).toBe('closed');
  });

  test('an operator signs in to the dashboard, and holds a circuit', async () => {
    const orders = circuitNamed('orders');
    const page = await open((await mounted(mount, [orders])) + PREFIX);
    await page.locator('input[type=password]').fill(token);
    await page.keyboard.press('Enter');
    await press(page, 'Hold…');
    await press(page, 'Hold');

    await textOf(page.locator('.badge').first()).toBe('Held open');
    expect(orders.state).toBe('open');
  });
});

test('a body that the server has read and kept to itself gets an answer that says so', async () => {
  const url = await mounted(
    (admin) => fastifyWith((app) => app.all('/*', (request, reply) => admin(request.raw, reply.hijack().raw))),
    circuitNamed('orders'),
  );
  const json = { ...headers, 'content-type': 'application/json' };
  const hold = await send(`${url}/api/circuits/hold?name=orders`, { method: 'POST', headers: json, body: '{}' });
  expect(hold).toMatchObject({ status: 400, text: expect.stringContaining('in the query') });
});

test.each([undefined, '', ' \n'])('a handler with the token %j is refused', (token) => {
  vi.stubEnv('RECLOSER_ADMIN_TOKEN', undefined);
  expect(() => adminHandler([], { token })).toThrow('token is missing');
});

test('a port that other machines could reach needs a token, which may come from the environment', async () => {
  onTestFinished(() => void vi.unstubAllEnvs());
  vi.stubEnv('RECLOSER_ADMIN_TOKEN', undefined);
  await expect(serveAdmin([], { listen: '0.0.0.0:0' })).rejects.toThrow('could be reached from other machines');

  vi.stubEnv('RECLOSER_ADMIN_TOKEN', token);
  const url = `${await served([])}/api/circuits`;
  expect([(await send(url)).status, (await send(url, { headers })).status]).toEqual([401, 200]);
});

test.each([
  [[{ name: 'orders' }], {}, 'a circuit, a group or a backlog'],
  [[], { listen: 'localhost' }, 'a host and a port'],
  [[], { tokn: 'x' }, 'tokn'],
  [[], { token: 1234 }, /^token is not text; give a long random string$/],
])('the sources %j with the options %j are refused', async (sources, options, message) => {
  await expect(serveAdmin(sources, { listen: 0, ...options })).rejects.toThrow(message);
});

test('two circuits with one name are refused, and one that is given twice is not', () => {
  const orders = circuitNamed('orders');
  expect(() => adminHandler([orders, circuitNamed('orders')], { token })).toThrow('two circuits named "orders"');
  adminHandler([orders, orders], { token }).close();
});

test('a backlog brings its circuit, and its payloads are shown only through showPayload', async () => {
  const events = await heldEvents();
  const entry = '/api/backlogs/entry?name=events&id=first';
  const plain = await served(events);
  expect(JSON.parse((await send(`${plain}/api/circuits`)).text).circuits).toMatchObject([{ name: 'orders' }]);
  for (const path of [entry, '/api/backlogs/entries?name=events']) {
    const { text } = await send(plain + path);
    expect(text).toContain('first');
    expect(text).not.toMatch(/4111|"order"/);
  }

  const showing = await served(events, { showPayload: ({ order }, backlog) => `${backlog} for order ${order}` });
  const { text } = await send(showing + entry);
  expect(text).toContain('events for order 7');
  expect(text).not.toContain('4111');
});

test("what an operator changes goes to the program's log", async () => {
  const log = { info: vi.fn(), warn: vi.fn(), error: vi.fn() };
  const url = await served(circuitNamed('orders'), { log });
  await send(`${url}/api/circuits/reset?name=orders`, { method: 'POST' });
  expect(log.info.mock.calls).toMatchObject([[{ operator: '127.0.0.1' }, 'An operator reset circuit orders']]);
});

test('a program that is bundled into one file serves the dashboard, and ends once it closes the port', async () => {
  const contents = `
    import { createCircuit } from 'recloser';
    import { adminHandler, serveAdmin } from 'recloser/admin';
    const orders = createCircuit({ name: 'orders' });
    adminHandler(orders, { token: 'left open' });
    serveAdmin(orders, { listen: 0 }).then(async ({ url, close }) => {
      for (const path of ['/', '/metrics']) console.log((await (await fetch(url + path)).text()).slice(0, 15));
      await close();
    });`;
  const outfile = join(scratchFile(), 'app.cjs');
  await build({ stdin: { contents, resolveDir: '.' }, bundle: true, platform: 'node', outfile, logLevel: 'silent' });
  const { stdout } = await promisify(execFile)(process.execPath, [outfile]);
  expect(stdout).toBe('<!doctype html>\n# HELP recloser\n');
});

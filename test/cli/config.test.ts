import { readdirSync, readFileSync, renameSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { expect, test } from 'vitest';
import { send } from '../support/clients.js';
import { RECLOSER, runNode, serve } from '../support/command.js';
import { configFile } from '../support/config.js';
import { recordingService } from '../support/gateway-backlog.js';

const example = readFileSync('examples/gateway/recloser.yaml', 'utf8');

async function serveExample() {
  const [orders, catalog] = [await recordingService(200), await recordingService(200)];
  const env = { LISTEN: '0', ADMIN: '0', ORDERS_URL: orders.url, CATALOG_URL: catalog.url };
  const { child, ended } = runNode([RECLOSER, 'serve', '--config', configFile(example)], { env });
  const logged = {};
  createInterface(child.stdout).on('line', (line) => Object.assign(logged, JSON.parse(line)));
  await expect.poll(() => logged.url).toBeDefined();
  return { orders, catalog, child, ended, logged, url: logged.url };
}

test('check lists the routes of a valid file, and creates nothing', async () => {
  const cwd = dirname(configFile(example));

  const { code, stdout } = await runNode([RECLOSER, 'check'], { cwd, env: {} }).ended;

  expect(code).toBe(0);
  expect(stdout).toContain('POST,PUT,PATCH,DELETE /orders -> orders, backlog orders:/orders');
  expect(readdirSync(cwd)).toEqual(['recloser.yaml']);
});

test('check tells routes apart by their hosts, and shows stripPrefix and cors', async () => {
  const routes = [
    { host: 'Shop.example.com', path: '/api', service: 'shop', stripPrefix: true, cors: { origins: '*' } },
    { path: '/api', service: 'shop', stale: '1m' },
  ];
  const file = configFile(JSON.stringify({ services: { shop: { url: 'http://127.0.0.1:4000' } }, routes }));

  const { stdout } = await runNode([RECLOSER, 'check', file], { env: {} }).ended;

  expect(stdout).toContain('  * shop.example.com/api -> shop, stripPrefix, cors\n  * /api -> shop, stale\n');
});

test.each(['check', 'serve'])('%s prints the mistakes of a file, and exits with 1', async (command) => {
  const cwd = dirname(configFile(example.replace('timeout: 2s', 'timeout: 2')));

  const { code, stderr } = await runNode([RECLOSER, command, '--config', 'recloser.yaml'], { cwd, env: {} }).ended;

  expect(code).toBe(1);
  expect(stderr).toMatch(/^recloser.yaml:11: services.orders.timeout .* with its unit .*\n$/);
});

test("with the example config, one service hangs under load while the other's requests all succeed", async () => {
  const { orders, url, logged } = await serveExample();
  await send(`${url}/orders/1`);
  orders.status = undefined;

  const outcomes = {};
  const queued = [];
  let roundsWhileOpen = 0;
  async function client(path, request = {}) {
    while (roundsWhileOpen < 300) {
      const { status, headers, text } = await send(url + path, request);
      outcomes[`${path} ${status} ${headers['recloser-source'] ?? 'service'}`] = true;
      if (status === 202) queued.push(`"${JSON.parse(text).id}"`);
      if (logged.circuit === 'orders' && logged.to) roundsWhileOpen++;
    }
  }
  const clients = () => [
    client('/products'),
    client('/orders/1'),
    client('/orders/suggestions'),
    client('/orders', { method: 'POST', body: 'paid' }),
  ];
  await Promise.all(Array.from({ length: 15 }, clients).flat());

  expect(Object.keys(outcomes).sort()).toEqual([
    '/orders 202 backlog',
    '/orders/1 200 stale',
    '/orders/suggestions 200 fallback',
    '/products 200 service',
  ]);
  orders.status = 200;
  const isMissing = (id) => !orders.got.some(({ key, status }) => key === id && status === 200);
  await expect.poll(() => queued.filter(isMissing)).toEqual([]);
});

test('SIGTERM turns readiness off while a request finishes, and then the exit code is 0', async () => {
  const { catalog, url, logged, child, ended } = await serveExample();
  const readiness = async () => (await send(`${logged.admin}/readyz`)).status;
  catalog.status = undefined;
  const answer = send(`${url}/products`);
  await expect.poll(() => catalog.got.length).toBe(1);
  expect(await readiness()).toBe(200);

  child.kill('SIGTERM');
  await expect.poll(readiness).toBe(503);
  catalog.got[0].response.end('done');

  expect((await answer).text).toBe('done');
  expect(await ended).toMatchObject({ code: 0, stderr: '' });
});

test('--stale and --admin need no file', async () => {
  const service = await recordingService(200);
  const { url, log } = await serve('--upstream', service.url, '--stale', '10m', '--admin', '0');
  await send(url);
  service.status = 503;

  expect((await send(url)).headers['recloser-source']).toBe('stale');
  expect((await send(`${log.find(({ admin }) => admin).admin}/healthz`)).status).toBe(200);
});

test('after a config is renamed, the log names the backlog file that it left behind', async () => {
  const file = configFile(`listen: 0
services: { orders: { url: '${(await recordingService(200)).url}' } }
routes: [{ path: /, service: orders, backlog: true }]`);
  const start = async (config) => {
    const { child, ended } = runNode([RECLOSER, 'serve', config]);
    createInterface(child.stdout).on('line', (line) => JSON.parse(line).url && child.kill());
    return (await ended).stdout;
  };
  expect(await start(file)).not.toContain('is gone');

  const renamed = join(dirname(file), 'shop.yaml');
  renameSync(file, renamed);

  expect(await start(renamed)).toContain('recloser.yaml.backlog.db belongs to a config that is gone');
});

import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { loadConfig } from '../../dist/gateway/config/load.js';
import { rawClient, send } from '../support/clients.js';
import { serveWith } from '../support/command.js';
import { configFile, gatewayFrom } from '../support/config.js';
import { backlogFile, recordingService } from '../support/gateway-backlog.js';
import { httpService } from '../support/servers.js';
import { ownPostgres } from '../support/stores.js';

const KUBERNETES = { KUBERNETES_SERVICE_HOST: 'kubernetes.invalid' };
const [INFO, WARN] = [30, 40];

function config(url, more, route = 'backlog: true') {
  return configFile(`${more}\nservices: { shop: { url: "${url}" } }\nroutes: [{ path: /, service: shop, ${route} }]`);
}

/** A gateway that has stored five writes to one path, which are replayed one at a time. Its circuit is held open. */
async function gatewayWithWrites(service, options = {}) {
  const { store = `sqlite:${backlogFile()}`, shutdown = '{ delay: 1ms, timeout: 10m }' } = options;
  const gateway = await gatewayFrom(config(service.url, `backlogStore: ${store}\nshutdown: ${shutdown}`));
  const [{ circuit }] = gateway.backlogs;
  await circuit.hold('open');
  for (const body of 'abcde') expect((await send(`${gateway.url}/cart`, { method: 'PUT', body })).status).toBe(202);
  return { ...gateway, circuit, store };
}

/** Closes the gateway while its first replay is at the service. That is answered once the port has closed. */
async function closeInReplay(gateway, service, laterStatus) {
  await gateway.circuit.release();
  await expect.poll(() => service.got.length).toBe(1);
  const closed = gateway.close();
  await expect.poll(() => send(`${gateway.url}/.recloser/requests/x`).catch(({ code }) => code)).toBe('ECONNREFUSED');
  await sleep(20);
  service.status = laterStatus;
  service.got[0].response.end();
  await closed;
}

test.each([
  ['no delay by default', '', {}, { delay: 0, timeout: 15_000, finishesReplay: false }],
  ['a delay under Kubernetes', '', KUBERNETES, { delay: 5_000, timeout: 15_000, finishesReplay: true }],
  [
    'the times that it is given',
    'shutdown: { delay: 0, timeout: 1m }',
    KUBERNETES,
    { delay: 0, timeout: 60_000, finishesReplay: true },
  ],
])('a config has %s', (_what, text, env, expected) => {
  expect(loadConfig(config('http://127.0.0.1:4000', text), env).shutdown).toEqual(expected);
});

test('a time that no timer could hold is refused', () => {
  const file = config('http://127.0.0.1:4000', 'shutdown: { timeout: 30d }');

  expect(() => loadConfig(file, {})).toThrow('shutdown.timeout is too long');
});

test('under Kubernetes, SIGTERM makes it unready, and it serves on and asks clients to close', async () => {
  const service = await httpService((_request, response) => response.end('served'));
  const gateway = await serveWith({ env: KUBERNETES }, '--upstream', service.url, '--admin', '0');
  const readyz = `${gateway.log.find((line) => line.admin).admin}/readyz`;
  expect((await send(gateway.url)).headers.connection).toBe('keep-alive');

  gateway.child.kill('SIGTERM');
  await expect.poll(async () => (await send(readyz)).status).toBe(503);

  expect(await send(gateway.url)).toMatchObject({ text: 'served', headers: { connection: 'close' } });
  expect(await gateway.ended).toMatchObject({ code: 0, stderr: '' });
  expect(gateway.log.slice(-3)).toMatchObject([{ signal: 'SIGTERM' }, { delay: 5_000 }, { msg: 'Stopped' }]);
});

test('an answer that was still awaited at the stop asks its client to close too', async () => {
  const service = await httpService();
  const gateway = await gatewayFrom(config(service.url, ''));
  const client = rawClient(gateway.url, 'GET / HTTP/1.1\r\nHost: shop\r\n\r\n');
  await expect.poll(() => service.seen).toHaveLength(1);

  const closed = gateway.close();
  service.seen[0].response.end();
  await Promise.all([closed, client.closed]);

  expect(client.received).toMatch(/^HTTP\/1.1 200.*Connection: close/s);
});

test('a connection that was made just before the port closed still gets its answer', async () => {
  const service = await httpService((_request, response) => response.end());
  const gateway = await gatewayFrom(config(service.url, ''));
  const client = rawClient(gateway.url, '');
  await send(gateway.url);

  const closed = gateway.close();
  await sleep(120);
  client.socket.write('GET / HTTP/1.1\r\nHost: shop\r\n\r\n');
  await Promise.all([closed, client.closed]);

  expect(client.received).toMatch(/^HTTP\/1.1 200.*Connection: close/s);
});

test('with a delay, and while the service is up, the replay of a file goes on until nothing is left', async () => {
  const service = await recordingService();
  const gateway = await gatewayWithWrites(service);

  await closeInReplay(gateway, service, 200);

  expect(service.got.map(({ text }) => text).join('')).toBe('abcde');
  expect(gateway.log.at(-1)).toMatchObject({ level: INFO, pending: 0, dead: 0 });
});

test('with no delay it finishes the replay under way, and leaves the rest of its file to the next process', async () => {
  const service = await recordingService();
  const gateway = await gatewayWithWrites(service, { shutdown: '{}' });

  await closeInReplay(gateway, service, 200);

  expect(service.got).toHaveLength(1);
  expect(gateway.log.at(-1)).toMatchObject({ level: WARN, pending: 4 });
});

test('it does not wait for a replay that only fails, though the circuit stays closed', async () => {
  const service = await recordingService();
  const gateway = await gatewayWithWrites(service);
  gateway.circuit.configure({ trip: { consecutive: 1_000 } });
  const states = [];
  gateway.circuit.on('state', ({ to }) => states.push(to));

  await closeInReplay(gateway, service, 500);

  expect(states).toEqual(['closed']);
  expect(service.got.map(({ text }) => text).join('')).toMatch(/^ab+$/);
  expect(gateway.log.at(-1)).toMatchObject({ level: WARN, pending: 4, dead: 0 });
});

test('with the circuit open it does not wait, and its last line says what is left, where, and what to do', async () => {
  const gateway = await gatewayWithWrites(await recordingService(200));

  await gateway.close();

  const last = gateway.log.at(-1);
  expect(last).toMatchObject({ level: WARN, pending: 5, dead: 0, store: gateway.store.replace('sqlite:', '') });
  expect(last.msg).toContain(`recloser backlog move --from ${gateway.store} --to`);
});

test('it does not wait for a replay that the service has put off', async () => {
  const service = await recordingService();
  const gateway = await gatewayWithWrites(service);

  await closeInReplay(gateway, service, ({ response }) => response.setHeader('retry-after', '300') && 429);

  expect(gateway.log.at(-1)).toMatchObject({ level: WARN, pending: 4 });
});

test('a replay that outlasts the timeout is cut, and its entry is counted', async () => {
  const service = await recordingService();
  const gateway = await gatewayWithWrites(service, { shutdown: '{ delay: 1ms, timeout: 200ms }' });
  await gateway.circuit.release();
  await expect.poll(() => service.got.length).toBe(1);

  await gateway.close();

  expect(gateway.log.at(-1)).toMatchObject({ level: WARN, pending: 5 });
});

test('the last line counts a backlog that no route uses', async () => {
  const service = await recordingService(200);
  const first = await gatewayWithWrites(service);
  await first.close();
  const second = await gatewayFrom(config(service.url, `backlogStore: ${first.store}`, 'backlog: false'));

  await second.close();

  const { name } = first.backlogs[0].entries;
  expect(second.log.at(-1)).toMatchObject({ level: WARN, pending: 5, backlogs: [{ name, pending: 5, dead: 0 }] });
});

test('with PostgreSQL it finishes the replay under way, and leaves the rest to other gateways', async () => {
  const postgres = await ownPostgres();
  const service = await recordingService();
  const gateway = await gatewayWithWrites(service, { store: postgres.url });

  await closeInReplay(gateway, service, 200);

  expect(service.got).toHaveLength(1);
  expect(gateway.log.at(-1)).toMatchObject({ level: INFO, pending: 4, store: expect.stringMatching(/^postgres/) });
});

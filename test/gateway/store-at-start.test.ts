// What a gateway takes from its backlog's store as it starts: whether it may start at all, and its holds.
import dns from 'node:dns';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import Sqlite from 'better-sqlite3';
import { expect, onTestFinished, test, vi } from 'vitest';
import { send } from '../support/clients.js';
import { configFile, gatewayFrom } from '../support/config.js';
import { recordingService } from '../support/gateway-backlog.js';
import { scratchFile } from '../support/scratch.js';
import { ownPostgres, postgresUrl } from '../support/stores.js';

const config = (url, { backlog = true, ...rest } = {}) =>
  JSON.stringify({
    admin: 0,
    services: { shop: { url, trip: { consecutive: 1 }, cooldown: '1h' } },
    routes: [
      { path: '/', service: 'shop' },
      { path: '/events', service: 'shop', backlog },
    ],
    ...rest,
  });

const put = ({ url }) => send(`${url}/events/1`, { method: 'PUT', body: 'paid' });
const circuitOf = ({ gateway }) => gateway.services[0].circuit;
const storeLines = ({ log }) => log.filter(({ msg }) => msg.startsWith('The backlog store'));

async function operate({ adminUrl }, action, query = '') {
  const { text } = await send(`${adminUrl}/api/circuits/${action}?name=shop${query}`, { method: 'POST' });
  return JSON.parse(text);
}

/** The address of a server that answers a sign-in by calling `answer`. */
async function fakePostgres(answer) {
  const server = createServer((socket) => socket.on('error', () => {}).once('data', () => answer(socket)));
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  onTestFinished(() => void server.close());
  return `127.0.0.1:${server.address().port}`;
}

/** Answers with PostgreSQL's ErrorResponse. */
const refusing = (code, message) => (socket) => {
  const packet = Buffer.from(`E....SFATAL\0C${code}\0M${message}\0\0`);
  packet.writeInt32BE(packet.length - 1, 1);
  socket.end(packet);
};

const storeAt = (hosts) => `postgres://app@${hosts}/shop?sslmode=disable`;
const startingUp = refusing('57P03', 'the database system is starting up');
const wrongPassword = refusing('28P01', 'password authentication failed');

test.each([
  ['hangs', () => {}, 'no answer within 3 s'],
  ['hangs up', (socket) => socket.end(), 'Connection terminated'],
  ['is starting', startingUp, 'starting up'],
  ['is out of connections', refusing('53300', 'too many clients already'), 'too many clients'],
])(
  'while its store %s, a gateway starts, is ready, and refuses only what needs the store',
  async (_, answer, cause) => {
    const backlogStore = storeAt(await fakePostgres(answer));
    const gateway = await gatewayFrom(configFile(config((await recordingService(200)).url, { backlogStore })));

    expect(storeLines(gateway)).toMatchObject([{ level: 40, cause: expect.stringContaining(cause) }]);
    expect((await send(`${gateway.adminUrl}/readyz`)).status).toBe(200);
    expect((await send(gateway.url)).status).toBe(200);
    expect(await put(gateway)).toMatchObject({ status: 503, text: expect.stringContaining('BACKLOG_STORE_FAILED') });
  },
);

test.each(['ENOTFOUND', 'EAI_AGAIN'])('a gateway starts while the look-up of its store fails with %s', async (code) => {
  const { lookup } = dns;
  const spy = vi
    .spyOn(dns, 'lookup')
    .mockImplementation((name, ...rest) =>
      name === 'db.test'
        ? process.nextTick(rest.at(-1), Object.assign(new Error(code), { code }))
        : lookup(name, ...rest),
    );
  onTestFinished(() => spy.mockRestore());
  const file = configFile(config((await recordingService(200)).url, { backlogStore: storeAt('db.test') }));

  expect(storeLines(await gatewayFrom(file))).toMatchObject([{ cause: expect.stringContaining(code) }]);
});

test('a gateway starts while the socket of its store is missing', async () => {
  const backlogStore = `postgres://app@/shop?host=${scratchFile('sockets')}`;
  const gateway = await gatewayFrom(configFile(config((await recordingService(200)).url, { backlogStore })));

  expect(storeLines(gateway)).toMatchObject([{ cause: expect.stringContaining('ENOENT') }]);
});

test.each([
  ['a wrong password', async () => storeAt(await fakePostgres(wrongPassword)), 'password authentication failed'],
  [
    'a wrong password at one host, though the next is down,',
    async () => storeAt(`${await fakePostgres(wrongPassword)},${await fakePostgres(startingUp)}`),
    'password authentication failed',
  ],
  ['an unknown database', async () => new URL('/no_such_database', postgresUrl()).href, 'does not exist'],
])('%s ends the start', async (_, storeUrl, cause) => {
  const file = configFile(config((await recordingService(200)).url, { backlogStore: await storeUrl() }));

  await expect(gatewayFrom(file)).rejects.toThrow(cause);
});

test('a store that comes up and refuses the password is logged, and the gateway goes on', async () => {
  let answer = startingUp;
  const backlogStore = storeAt(await fakePostgres((socket) => answer(socket)));
  const gateway = await gatewayFrom(configFile(config((await recordingService(200)).url, { backlogStore })));
  answer = wrongPassword;

  await expect.poll(() => storeLines(gateway).at(-1).cause).toContain('password authentication failed');
  expect((await send(gateway.url)).status).toBe(200);
});

test('a reload applies while the store is down, unless it brings that store', async () => {
  const [{ url }, backlogStore] = [await recordingService(200), storeAt(await fakePostgres(startingUp))];
  const [waiting, without] = [configFile(config(url, { backlogStore })), configFile(config(url, { backlog: false }))];
  const gateways = [await gatewayFrom(waiting), await gatewayFrom(without)];
  for (const file of [waiting, without]) writeFileSync(file, config(url, { backlogStore, backlog: { maxEntries: 5 } }));

  await expect(gateways[0].reload()).resolves.toMatchObject({ needsRestart: [] });
  expect(storeLines(gateways[0])).toHaveLength(1);
  await expect(gateways[1].reload()).rejects.toThrow(/nothing has changed.*starting up/s);
});

test('a hold outlasts a restart, and so does its release', async () => {
  const service = await recordingService(200);
  const file = configFile(config(service.url));
  const first = await gatewayFrom(file);
  expect(await operate(first, 'hold', '&state=open&reason=migration')).toMatchObject({ flushed: true });
  expect((await put(first)).status).toBe(202);
  await first.close();

  const second = await gatewayFrom(file);
  expect(circuitOf(second).snapshot()).toMatchObject({ hold: expect.anything(), state: 'open', reason: 'migration' });
  expect(service.got).toEqual([]);
  await operate(second, 'release');
  await second.backlogs[0].entries.drained();
  await second.close();

  expect(service.got).toMatchObject([{ text: 'paid' }]);
  expect(circuitOf(await gatewayFrom(file)).snapshot().hold).toBeUndefined();
});

test("gateways with one backlog store share their holds, and not their circuits' states", async () => {
  const file = configFile(config((await recordingService(500)).url));
  const [one, other] = [await gatewayFrom(file), await gatewayFrom(file)];
  await send(one.url);
  await operate(one, 'hold', '&state=closed');
  await circuitOf(other).ready();
  expect(circuitOf(other).snapshot()).toMatchObject({ hold: expect.anything(), state: 'closed' });

  await operate(one, 'release');
  await circuitOf(other).ready();
  expect([circuitOf(one).state, circuitOf(other).state]).toEqual(['open', 'closed']);
});

test('a hold from before the reload that brought the first backlog is kept too', async () => {
  const { url } = await recordingService(200);
  const file = configFile(config(url, { backlog: false }));
  const first = await gatewayFrom(file);
  await operate(first, 'hold', '&state=open');
  writeFileSync(file, config(url));
  await first.reload();
  await first.close();

  expect(circuitOf(await gatewayFrom(file)).snapshot()).toMatchObject({ hold: expect.anything(), state: 'open' });
});

test.each([
  ['no store for circuits', () => undefined],
  ['the same store for circuits', (url) => url],
])('with %s, a gateway that starts before its store reads the hold, and replays nothing', async (_, storeFor) => {
  const [service, postgres] = await Promise.all([recordingService(200), ownPostgres()]);
  const file = configFile(config(service.url, { backlogStore: postgres.url, store: storeFor(postgres.url) }));
  const first = await gatewayFrom(file);
  await operate(first, 'hold', '&state=open');
  expect((await put(first)).status).toBe(202);
  await first.close();
  await postgres.kill();

  const second = await gatewayFrom(file);
  await postgres.restart();
  await expect.poll(() => storeLines(second).at(-1).msg).toContain('can be used now');
  expect(storeLines(second)[0].cause).toContain('ECONNREFUSED');
  expect(circuitOf(second).snapshot()).toMatchObject({ hold: expect.anything(), state: 'open' });
  expect(service.got).toEqual([]);

  await operate(second, 'release');
  await second.backlogs[0].entries.drained();
  expect(service.got).toMatchObject([{ text: 'paid' }]);
});

test('nothing is replayed while the hold cannot be read, though the entries can', async () => {
  const [service, path] = [await recordingService(200), scratchFile()];
  const file = configFile(config(service.url, { backlogStore: `sqlite:${path}` }));
  const first = await gatewayFrom(file);
  await operate(first, 'hold', '&state=open');
  await put(first);
  await first.close();
  const database = new Sqlite(path);
  database.exec(`UPDATE recloser_circuits SET document = json_set(document, '$.format', 99)`).close();

  const second = await gatewayFrom(file);

  await expect(second.backlogs[0].entries.stats()).rejects.toMatchObject({ code: 'BACKLOG_STORE_FAILED' });
  expect(storeLines(second)).toHaveLength(1);
  expect(service.got).toEqual([]);
});

import { Redis } from 'ioredis';
import { describe, expect, onTestFinished, test } from 'vitest';
import { openStores } from '../../dist/gateway/stores/open.js';
import { parseBacklogStoreUrl, parseStoreUrl } from '../../dist/gateway/stores/url.js';
import { startRedis } from '../../tools/store-servers.js';
import { send } from '../support/clients.js';
import { RECLOSER, runNode, serve } from '../support/command.js';
import { recordingService } from '../support/gateway-backlog.js';
import { scratchFile } from '../support/scratch.js';
import { ownPostgres, ownRedis } from '../support/stores.js';

const storeLines = ({ log }) => log.filter((line) => 'status' in line);
const statuses = (gateway) => storeLines(gateway).map(({ status }) => status);
const changes = ({ log }) => log.flatMap(({ to }) => to ?? []);

/** Starts a gateway, and waits until it has its store, which on a busy machine may be after it listens. */
async function joined(service, url, ...flags) {
  const gateway = await serve('--upstream', service.url, '--store', url, ...flags);
  await expect.poll(() => statuses(gateway).at(-1)).toBe('connected');
  return gateway;
}

async function stop(gateway) {
  gateway.child.kill();
  const { code, stdout, stderr } = await gateway.ended;
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  return stdout;
}

test.each([
  ['Redis', async () => (await ownRedis()).url],
  ['PostgreSQL', async () => (await ownPostgres()).url.replace('postgres:', 'postgresql:')],
  ['SQLite', async () => `sqlite:${scratchFile()}`],
])('gateways that share %s open and close together', async (_kind, newStore) => {
  const [service, url] = await Promise.all([recordingService(500), newStore()]);
  const [busy, idle] = await Promise.all([joined(service, url), joined(service, url)]);

  await expect.poll(async () => (await send(busy.url)).status).toBe(503);
  await expect.poll(() => changes(idle)).toContain('open');

  service.status = 200;
  await expect.poll(() => send(busy.url).then(() => changes(busy).at(-1))).toBe('closed');
  await expect.poll(() => changes(idle).at(-1)).toBe('closed');
  await Promise.all([stop(busy), stop(idle)]);
});

test('a gateway has the shared state before it listens, and its failures outlast it', async () => {
  const [service, { url }] = await Promise.all([recordingService(200), ownRedis()]);
  const gateway = await joined(service, url);
  expect(gateway.log.findIndex((line) => 'status' in line)).toBeLessThan(
    gateway.log.findIndex((line) => 'url' in line),
  );

  // Too few for any one gateway to trip, so only what each left in the store can open the last.
  service.status = 500;
  for (let calls = 0; calls < 4; calls++) await send(gateway.url);
  await stop(gateway);
  const next = await joined(service, url);
  await send(next.url);
  await expect.poll(() => changes(next)).toContain('open');
});

describe.each([
  ['Redis', ownRedis],
  ['PostgreSQL', ownPostgres],
])('with %s', (_kind, own) => {
  test('a gateway starts without its store, and logs each loss and each return once', async () => {
    const [service, server] = await Promise.all([recordingService(200), own()]);
    await server.kill();
    const gateway = await serve('--upstream', service.url, '--store', server.url);
    expect((await send(gateway.url)).status).toBe(200);
    await expect.poll(() => statuses(gateway)).toEqual(['lost']);
    expect(storeLines(gateway)[0]).toMatchObject({ level: 'warn', cause: expect.stringContaining('ECONNREFUSED') });

    await server.restart();
    await expect.poll(() => statuses(gateway)).toEqual(['lost', 'connected']);
    await server.kill();
    await expect.poll(() => statuses(gateway)).toEqual(['lost', 'connected', 'lost']);
    service.status = 500;
    await expect.poll(async () => (await send(gateway.url)).status).toBe(503);

    await stop(gateway);
    expect(statuses(gateway)).toHaveLength(3);
    expect(gateway.log.filter(({ level }) => level === 'error')).toEqual([]);
  });

  test('gateways serve, start and stop while the store is frozen', async () => {
    const [service, server] = await Promise.all([recordingService(200), own()]);
    const first = await joined(service, server.url);
    server.freeze();
    const second = await serve('--upstream', service.url, '--store', server.url);

    for (const gateway of [first, second]) expect((await send(gateway.url)).status).toBe(200);
    await Promise.all([stop(first), stop(second)]);
  });
});

test('what one gateway stored in PostgreSQL is replayed by another', async () => {
  const [service, { url }] = await Promise.all([recordingService(503), ownPostgres()]);
  const flags = ['--backlog', '--backlog-store', url];
  const first = await joined(service, url, ...flags);
  expect((await send(first.url, { method: 'POST', body: 'paid' })).status).toBe(202);
  await stop(first);

  service.status = 200;
  await joined(service, url, ...flags);
  await expect.poll(() => service.got.filter(({ status }) => status === 200)).toMatchObject([{ text: 'paid' }]);
});

test('two spellings of one file are one store, and two files are two', async () => {
  const open = (state, backlog) => openStores(parseStoreUrl(state, 'a'), parseBacklogStoreUrl(backlog, 'b'));
  const [same, other] = [await open('sqlite:a.db', 'SQLite:./a.db'), await open('sqlite:a.db', 'sqlite:b.db')];

  expect(same.store).toBe(same.backlogStore);
  expect(other.store).not.toBe(other.backlogStore);
});

test('a database that Redis does not have is a lost store, and not database 0', async () => {
  const [service, { url }] = await Promise.all([recordingService(200), ownRedis()]);
  const gateway = await serve('--upstream', service.url, '--store', `${url}/99`);

  await expect.poll(() => storeLines(gateway)).toMatchObject([{ cause: expect.stringContaining('out of range') }]);
});

describe('a password is never shown', () => {
  async function causeOfLoss(url) {
    const gateway = await serve('--upstream', (await recordingService(200)).url, '--store', url);
    await expect.poll(() => statuses(gateway)).toEqual(['lost']);
    expect(await stop(gateway)).not.toContain('secret');
    return storeLines(gateway)[0].cause;
  }

  test('whether Redis takes it or not', async () => {
    const [service, { url }] = await Promise.all([recordingService(200), ownRedis()]);
    const admin = new Redis(url);
    await admin.config('SET', 'requirepass', 'secret/@#').finally(() => admin.disconnect());

    for (const right of [url.replace('//', '//:secret%2F%40%23@'), `${url}?password=secret%2F%40%23`]) {
      expect(await stop(await joined(service, right))).not.toContain('secret');
    }
    expect(await causeOfLoss(url.replace('//', '//:wrong-secret@'))).toContain('WRONGPASS');
  });

  test('when a server quotes it back', async () => {
    const server = await startRedis('--rename-command', 'HELLO', '', '--rename-command', 'AUTH', '');
    onTestFinished(() => server.stop());

    expect(await causeOfLoss(server.url.replace('//', '//:secret%2F1@'))).toMatch(/unknown command 'auth'.*'…'/);
  });

  test('when a slip makes it part of the user that PostgreSQL does not know', async () => {
    const url = `${(await ownPostgres()).url}?user=ann;password=secret`;
    const flags = ['--upstream', (await recordingService(200)).url, '--backlog', '--backlog-store', url];
    const { code, stderr } = await runNode([RECLOSER, 'serve', '--listen', '0', ...flags]).ended;

    expect(code).toBe(1);
    expect(stderr).toMatch(/^error: .*role "ann;password=…" does not exist.*\n$/);
    expect(stderr).not.toContain('secret');
    expect(await causeOfLoss(url)).toContain('does not exist');
  });
});

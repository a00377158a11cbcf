import { readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import Sqlite from 'better-sqlite3';
import { createBacklog, createCircuit } from 'recloser';
import { sqliteStore } from 'recloser/sqlite';
import { expect, onTestFinished, test } from 'vitest';
import { begin } from '../support/clients.js';
import { backlogFile, backlogGatewayTo, recordingService } from '../support/gateway-backlog.js';

const messagesOf = (gateway, pattern) => gateway.log.map(({ msg }) => msg).filter((msg) => pattern.test(msg));

test("the service's own credentials are added at delivery, and never stored", async () => {
  const service = await recordingService(200);
  const file = backlogFile();
  const before = await backlogGatewayTo(`http://ann:old@${service.host}`, { file });
  before.circuit.hold('open');
  await before.write('/events', { body: 'paid' });
  await before.close();

  const stored = readFileSync(file, 'latin1');
  expect([stored.includes('paid'), stored.includes('ann:old'), stored.includes(btoa('ann:old'))]).toEqual([
    true,
    false,
    false,
  ]);
  expect(statSync(file).mode & 0o777).toBe(0o600);

  await (await backlogGatewayTo(`http://ann:new@${service.host}`, { file })).replay();
  expect(service.got).toMatchObject([{ headers: { authorization: `Basic ${btoa('ann:new')}` } }]);
});

test("one service's backlog is not replayed to another that shares its file", async () => {
  const [orders, mail] = [await recordingService(200), await recordingService(200)];
  const file = backlogFile();
  const gateway = await backlogGatewayTo(orders.url, { file });
  gateway.circuit.hold('open');
  await gateway.write('/events');

  await (await backlogGatewayTo(mail.url, { file })).replay();
  await gateway.replay();

  expect([orders.got.length, mail.got.length]).toEqual([1, 0]);
});

test.each([
  ['in a newer format', Buffer.from([2, 1, 2, 3])],
  ['that is damaged', Buffer.from('\x01\0\0\0\x07"secret')],
  ['of another program', { order: 1 }],
])('an entry %s stays pending with its key, and holds up no other', async (_, payload) => {
  const service = await recordingService(200);
  const file = backlogFile();
  const store = sqliteStore(file);
  onTestFinished(() => store.close());
  const circuit = createCircuit({ name: 'other' });
  circuit.hold('open');
  const other = createBacklog({ name: 'events', circuit, store, deliver: () => {} });
  const { id } = await other.send(payload, { key: 'k' });
  await other.dispose();
  const gateway = await backlogGatewayTo(service.url, { file, backlog: { name: 'events' }, trip: { consecutive: 1 } });
  await expect.poll(() => messagesOf(gateway, /cannot read/)).toHaveLength(1);
  gateway.circuit.hold('open');
  await gateway.write('/events');

  gateway.circuit.release();
  await expect.poll(() => gateway.entries.stats()).toMatchObject({ pending: 1, dead: 0 });

  expect(await gateway.entries.get(id)).toMatchObject({ state: 'pending', key: 'k', payload });
  expect(messagesOf(gateway, /cannot read/)).toHaveLength(1);
  expect([gateway.circuit.state, service.got.length]).toEqual(['closed', 1]);
});

test("a gateway and a program that share a backlog's name each deliver their own entries", async () => {
  const service = await recordingService(200);
  const file = backlogFile();
  const gateway = await backlogGatewayTo(service.url, { file, backlog: { name: 'events' } });
  const store = sqliteStore(file);
  const circuit = createCircuit({ name: 'orders' });
  const received = [];
  const backlog = createBacklog({ name: 'events', circuit, store, deliver: (payload) => void received.push(payload) });
  onTestFinished(() => backlog.dispose().then(() => store.close()));
  for (const held of [circuit, gateway.circuit]) held.hold('open');
  for (const n of [1, 2, 3]) {
    await backlog.send(n, { key: 'k' });
    await gateway.write('/events', { body: `${n}` });
  }

  circuit.release();
  await gateway.replay();

  await expect.poll(() => backlog.stats()).toMatchObject({ pending: 0, dead: 0 });
  expect([received, service.got.map(({ text }) => text).sort()]).toEqual([
    [1, 2, 3],
    ['1', '2', '3'],
  ]);
});

test('a full backlog gives 503s and a few lines in the log, and keeps what it has', async () => {
  const service = await recordingService(200);
  const gateway = await backlogGatewayTo(service.url, { backlog: { maxEntries: 1 } });
  gateway.circuit.hold('open');
  await gateway.write('/kept');

  for (let i = 0; i < 20; i++) {
    expect(await gateway.write('/refused')).toMatchObject({ status: 503, problem: { code: 'BACKLOG_FULL' } });
  }
  await gateway.replay();

  expect(service.got).toMatchObject([{ url: '/kept' }]);
  expect(messagesOf(gateway, /is full/).length).toBeOneOf([2, 3, 4]);
});

test('a locked file gives 503 with the cause in the log, and works again once it is free', async () => {
  const service = await recordingService(200);
  const file = backlogFile();
  const gateway = await backlogGatewayTo(service.url, { file });
  const other = new Sqlite(file);
  onTestFinished(() => void other.close());
  other.exec('BEGIN IMMEDIATE');

  expect((await gateway.write('/live')).status).toBe(200);
  gateway.circuit.hold('open');
  const refusal = await gateway.write('/refused');
  other.exec('ROLLBACK');

  expect(refusal).toMatchObject({ status: 503, problem: { code: 'BACKLOG_STORE_FAILED' } });
  expect(refusal.text).not.toContain(file);
  expect(messagesOf(gateway, /database is locked/)).not.toEqual([]);
  expect((await gateway.write('/kept')).status).toBe(202);
  await gateway.replay();
  expect(service.got.map(({ url }) => url)).toEqual(['/live', '/kept']);
});

test('a file that is replaced by a damaged one gives 503, with the cause in the log', async () => {
  const file = backlogFile();
  const gateway = await backlogGatewayTo((await recordingService(503)).url, { file });
  writeFileSync(`${file}.new`, 'A shopping list. '.repeat(100));
  for (const suffix of ['-wal', '-shm']) rmSync(file + suffix);
  renameSync(`${file}.new`, file);

  for (const method of ['POST', 'PUT', 'POST']) {
    const answer = await gateway.write('/events', { method });
    expect(answer).toMatchObject({ status: 503, problem: { code: 'BACKLOG_STORE_FAILED' } });
  }
  expect(messagesOf(gateway, /replaced while in use/)).not.toEqual([]);
});

test('a flood of dead entries is counted in the log, which names no credential, path or body', async () => {
  const gateway = await backlogGatewayTo((await recordingService(({ url }) => (url === '/good' ? 200 : 400))).url);
  gateway.circuit.hold('open');
  const request = { method: 'PUT', body: 'secret', headers: { authorization: 'secret', 'idempotency-key': 'secret' } };
  for (let i = 0; i < 100; i++) {
    await gateway.write(`/secret/${i}`, { ...request, headers: { ...request.headers, cookie: `secret${i}` } });
    // With no delivery between them, the rejections would slow the replay.
    await gateway.write('/good');
  }

  await gateway.replay();
  await gateway.close();

  const named = messagesOf(gateway, /^Entry \w+ is dead.*HTTP 400/).length;
  expect(named).toBeOneOf([5, 10]);
  const ofDeaths = gateway.log.filter(({ msg }) => msg.includes('dead'));
  expect(ofDeaths.reduce((sum, { more = 0 }) => sum + more, named)).toBe(100);
  expect(JSON.stringify(gateway.log)).not.toContain('secret');
});

test('the log follows a replay, with the time left, to its end', async () => {
  const service = await recordingService(({ response }) => void setTimeout(() => response.end(), 100));
  const gateway = await backlogGatewayTo(service.url);
  gateway.circuit.hold('open');
  for (let i = 0; i < 50; i++) await gateway.write('/orders/1', { method: 'PUT' });
  await expect.poll(() => messagesOf(gateway, /holds \d+ pending$/)).not.toEqual([]);

  await gateway.replay();

  await expect.poll(() => messagesOf(gateway, /has caught up: 50 delivered in \d+ s, 0 dead/)).toHaveLength(1);
  expect(messagesOf(gateway, /is replaying: \d+ delivered, \d+ pending, about \d+ s left/)).not.toEqual([]);
  expect(gateway.log.length).toBeLessThan(20);
});

test.each([
  ['waits for a request whose client has left, so as not to repeat it', 30_000, 0],
  ['stores a request that outlasts the timeout', 0, 1],
])('closing %s', async (_, timeoutOnStop, pending) => {
  const service = await recordingService();
  const file = backlogFile();
  const gateway = await backlogGatewayTo(service.url, { file, timeoutOnStop });
  const { request } = begin(gateway.url, { method: 'POST' });
  request.end('paid');
  await expect.poll(() => service.got.length).toBe(1);
  request.destroy();

  const closed = gateway.close();
  if (timeoutOnStop > 0) setTimeout(() => service.got[0].response.end(), 300);
  await closed;

  expect((await backlogGatewayTo(service.url, { file })).log[0]).toMatchObject({ store: file, pending });
});

test.each([
  ['lets a running replay finish', 30_000, 1],
  ['keeps the entry of a replay that outlasts the timeout', 0, 2],
])('closing %s', async (_, timeoutOnStop, pending) => {
  const service = await recordingService();
  const file = backlogFile();
  const gateway = await backlogGatewayTo(service.url, { file, timeoutOnStop });
  gateway.circuit.hold('open');
  for (const body of ['first', 'second']) await gateway.write('/orders/1', { method: 'PUT', body });
  gateway.circuit.release();
  await expect.poll(() => service.got.length).toBe(1);
  gateway.circuit.hold('open');

  const closed = gateway.close();
  if (timeoutOnStop > 0) setTimeout(() => service.got[0].response.end(), 300);
  await closed;

  expect(service.got).toHaveLength(1);
  const next = await backlogGatewayTo((await recordingService()).url, { file, name: gateway.entries.name });
  expect(next.log[0]).toMatchObject({ pending });
});

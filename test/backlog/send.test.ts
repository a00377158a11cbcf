import { AsyncLocalStorage } from 'node:async_hooks';
import { writeFileSync } from 'node:fs';
import { createBacklog, createCircuit } from 'recloser';
import { sqliteStore } from 'recloser/sqlite';
import { expect, onTestFinished, test, vi } from 'vitest';
import { cutOff, range, SECOND, setUpBacklog } from '../support/backlog.js';
import { errorOf, httpError, record } from '../support/circuit.js';
import { scratchFile } from '../support/scratch.js';

const KEYS = [undefined, 'order-1'];

test.each(KEYS)('with the key %s, a healthy service gets the payload at once, and nothing is kept', async (key) => {
  const { backlog, service } = setUpBacklog();
  expect(await backlog.send({ n: 1 }, { id: 'e1', key })).toEqual({ status: 'delivered', id: 'e1', value: 'ok' });
  expect(service.attempts).toMatchObject([{ payload: { n: 1 }, id: 'e1', key, replay: false }]);
  expect(await backlog.stats()).toEqual({
    pending: 0,
    dead: 0,
    scheduled: 0,
    paused: false,
    bytes: 0,
    oldestAge: undefined,
    timeLeft: 0,
  });
});

test.each(KEYS)('with the key %s, a failed send is stored, and replayed with the same id', async (key) => {
  const { backlog, service, pass } = setUpBacklog();
  const events = [record(backlog, 'queued'), record(backlog, 'replayed')];
  service.stop();
  const { status, id } = await backlog.send('a', { key });
  expect(status).toBe('queued');
  expect(id).toMatch(/^[\da-f]{8}-[\da-f]{4}-7[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/);
  expect(await backlog.get(id)).toMatchObject({ payload: 'a', key, attempts: 1, lastError: 'Error: connection reset' });

  service.start();
  await pass(SECOND);
  expect(service.attempts).toMatchObject([
    { id, replay: false },
    { id, replay: true },
  ]);
  expect(events).toEqual([[{ id, key }], [{ id, key }]]);
  expect(await backlog.get(id)).toBeUndefined();
});

test("a first attempt has its sender's async context, and a replay never has another sender's", async () => {
  const { backlog, service, jump, quiet } = setUpBacklog();
  const user = new AsyncLocalStorage();
  const seen = [];
  service.answer = (payload) => {
    seen.push(`${payload} as ${user.getStore()}`);
    if (seen.length === 1) throw httpError(500);
  };
  await user.run('ann', () => backlog.send('a', { key: 'ann' }));
  await quiet();
  // The poll that finds the entry due shares a commit with this send.
  const sending = user.run('bob', () => backlog.send('b', { key: 'bob' }));
  jump(SECOND);
  await sending;
  await quiet();
  expect(seen.toSorted()).toEqual(['a as ann', 'a as undefined', 'b as bob']);
});

test('queued is not said until the commit has come back', async () => {
  const { backlog, circuit, link, quiet } = setUpBacklog();
  circuit.hold('open');
  await quiet();
  let commit: () => void;
  link.through = (ask) => new Promise((resolve) => (commit = () => resolve(ask())));
  let result: unknown;
  backlog.send('a', { id: 'a' }).then((answer) => (result = answer));
  await quiet();
  expect(result).toBeUndefined();
  commit();
  await quiet();
  expect(result).toEqual({ status: 'queued', id: 'a' });
});

test('concurrent sends share commits, and are stored in the order they were made', async () => {
  const { backlog, stock, link } = setUpBacklog();
  await stock(range(500));
  expect(link.requests).toBeLessThan(5);
  expect((await backlog.list({ limit: 1_000 })).entries.map(({ id }) => Number(id))).toEqual(range(500));
});

test('a failing store refuses what needs storing, says so once, and lets the rest through', async () => {
  const { backlog, service, link, errors, quiet, pass } = setUpBacklog();
  await quiet();
  link.through = cutOff;
  const refusal = {
    code: 'BACKLOG_STORE_FAILED',
    backlog: 'events',
    message: 'Backlog "events" cannot use its store: the store is out of reach',
  };
  expect((await backlog.send('unkeyed')).status).toBe('delivered');
  await expect(backlog.send('keyed', { key: 'k' })).rejects.toMatchObject(refusal);
  service.stop();
  await expect(backlog.send('failed')).rejects.toMatchObject(refusal);
  await expect(backlog.stats()).rejects.toMatchObject(refusal);
  await pass(5 * SECOND);
  expect(errors).toMatchObject([refusal]);

  link.through = (ask) => ask();
  expect((await backlog.send('later')).status).toBe('queued');
  expect((await backlog.stats()).pending).toBe(1);
});

test.each([
  ['printed once if nobody listens for errors', false, 1],
  ['left to a listener for errors', true, 0],
])('a store that cannot be opened is %s, though every send is delivered', async (_, isHeard, lines) => {
  const printed = vi.spyOn(console, 'error').mockImplementation(() => {});
  const file = scratchFile();
  writeFileSync(file, '');
  const store = sqliteStore(`${file}/backlog.db`);
  const backlog = createBacklog({ name: 'events', circuit: createCircuit({ name: 'orders' }), store, deliver() {} });
  onTestFinished(() => backlog.dispose().finally(() => printed.mockRestore()));
  if (isHeard) backlog.on('error', () => {});

  expect((await backlog.send('a')).status).toBe('delivered');
  for (const _ of range(2)) await expect(backlog.stats()).rejects.toMatchObject({ code: 'BACKLOG_STORE_FAILED' });
  expect(printed.mock.calls).toEqual(Array(lines).fill([expect.stringContaining('"events" cannot use its store')]));
});

test('a commit whose answer was lost is a refusal, and sending the id again makes one entry of it', async () => {
  const { backlog, service, link, quiet, pass } = setUpBacklog();
  await quiet();
  link.through = (ask) => ask().then(cutOff);
  await expect(backlog.send('a', { id: 'a', key: 'k' })).rejects.toMatchObject({ code: 'BACKLOG_STORE_FAILED' });
  link.through = (ask) => ask();
  await quiet();
  expect((await backlog.send('a', { id: 'a', key: 'k' })).status).toBe('queued');
  await pass(10 * SECOND);
  expect(service.received).toEqual(['a']);
});

test.each([
  [{ maxEntries: 2 }, 'maxEntries is 2'],
  [{ maxBytes: 7 }, 'maxBytes 7'],
])('a backlog at %j refuses more, evicts nothing, and has room again after the replay', async (limit, words) => {
  const { backlog, circuit, service, stock, pass } = setUpBacklog(limit);
  await stock(['a', 'b']);
  await expect(backlog.send('c')).rejects.toMatchObject({
    code: 'BACKLOG_FULL',
    message: expect.stringContaining(words),
  });
  expect((await backlog.send('a', { id: 'a' })).status).toBe('queued');
  circuit.release();
  await pass(SECOND);
  expect(service.received).toEqual(['a', 'b']);
  await stock(['c']);
  expect((await backlog.stats()).pending).toBe(1);
});

test.each(KEYS)('with the key %s, a pending id adds nothing, and another payload or key is refused', async (key) => {
  const { backlog, service } = setUpBacklog();
  service.stop();
  await backlog.send({ a: 1, b: [2] }, { id: 'e', key });
  service.start();
  expect(await backlog.send({ b: [2], a: 1 }, { id: 'e', key })).toEqual({ status: 'queued', id: 'e' });
  await expect(backlog.send({ a: 2, b: [2] }, { id: 'e', key })).rejects.toMatchObject({ code: 'ENTRY_CONFLICT' });
  await expect(backlog.send({ a: 1, b: [2] }, { id: 'e', key: 'other' })).rejects.toMatchObject({
    code: 'ENTRY_CONFLICT',
  });
  expect([service.attempts.length, (await backlog.stats()).pending]).toEqual([1, 1]);
});

test.each(KEYS)('with the key %s, a dead id is refused', async (key) => {
  const { backlog, circuit, service, stock, quiet } = setUpBacklog();
  service.start(400);
  await stock(['poison'], () => ({ id: 'e', key }));
  circuit.release();
  await quiet();
  await expect(backlog.send('poison', { id: 'e', key })).rejects.toMatchObject({ code: 'ENTRY_DEAD' });
});

test('a rejected entry stays, dead, if a repeat of its send was told queued meanwhile', async () => {
  const { backlog, service, dead, sleep, pass } = setUpBacklog();
  const rejection = httpError(400);
  service.answer = () => sleep(100).then(() => Promise.reject(rejection));
  const first = errorOf(backlog.send('a', { id: 'a', key: 'k' }));
  expect((await backlog.send('a', { id: 'a', key: 'k' })).status).toBe('queued');
  await pass(100);
  expect(await first).toBe(rejection);
  expect(dead).toEqual([{ id: 'a', key: 'k', error: 'HTTP 400' }]);
  expect(await backlog.get('a')).toMatchObject({ state: 'dead' });
});

const loop = { items: [] };
loop.items.push(loop);

test.each(
  [
    [{ order: { at: new Date() } }, 'payload.order.at is an instance of Date'],
    [{ lines: [1, undefined] }, 'payload.lines[1] is undefined'],
    [{ total: Number.NaN }, 'payload.total is NaN'],
    [{ id: 1n }, 'payload.id is a bigint'],
    [{ toJSON: () => 1 }, 'payload.toJSON is a function'],
    [new Map(), 'payload is an instance of Map'],
    [{ body: Buffer.of(1) }, 'payload.body is an instance of Buffer'],
    [undefined, 'payload is undefined'],
    [loop, 'payload.items[0] contains itself'],
    [range(501).reduce((inner) => [inner], 1), 'is nested more than 500 deep'],
    [() => new Uint8Array(64 * 2 ** 20 + 1), 'the limit is 64 MiB'],
  ].map(([payload, words]) => ({ payload, words })),
)('a payload is refused, also while the service is up: $words', async ({ payload, words }) => {
  const { backlog, service } = setUpBacklog();
  const error = await errorOf(backlog.send(typeof payload === 'function' ? payload() : payload));
  expect(error).toMatchObject({ code: 'INVALID_PAYLOAD', message: expect.stringContaining(words) });
  expect(service.attempts).toEqual([]);
});

test('a field that is undefined is left out, and makes no other payload of it', async () => {
  const { backlog, circuit, service, quiet } = setUpBacklog();
  circuit.hold('open');
  await backlog.send({ id: 1, note: undefined, lines: [{ gift: undefined }] }, { id: 'a' });
  await backlog.send({ id: 1, lines: [{}] }, { id: 'a' });
  circuit.release();
  await quiet();
  expect(service.received).toStrictEqual([{ id: 1, lines: [{}] }]);
});

test('deliver sees the same value live and on replay, whatever is done to it afterwards', async () => {
  const { backlog, circuit, service, stock, pass } = setUpBacklog();
  const shared = { n: 1 };
  const payloads = () => [
    null,
    '',
    '\0\ud800é',
    1e21,
    [shared, shared].map((item) => ({ ...item })),
    Buffer.of(0, 255),
    Uint8Array.of(1),
    new Uint8Array(0),
  ];
  for (const payload of payloads()) await backlog.send(payload);
  const stored = payloads();
  const storing = stock(stored, () => ({ key: 'k' }));
  stored[4].pop();
  stored[5].fill(9);
  await storing;
  circuit.release();
  await pass(SECOND);
  expect(service.received).toStrictEqual([...payloads(), ...payloads()]);
  expect((await backlog.send([shared, shared])).status).toBe('delivered');
});

test.each([{ id: '' }, { id: 7 }, { key: 'a\0' }, { key: '\ud800' }, { key: 'k'.repeat(513) }, { kye: 'k' }])(
  'bad options of send are refused by their path (%#)',
  async (options) => {
    const { backlog } = setUpBacklog();
    await expect(backlog.send('a', options)).rejects.toMatchObject({
      code: 'INVALID_OPTION',
      path: Object.keys(options)[0],
    });
  },
);

test.each([
  ['name', { name: '' }],
  ['circuit', { circuit: {} }],
  ['store', { store: 'backlog.db' }],
  ['deliver', { deliver: undefined }],
  ['circuit', { circuit: undefined }],
  ['keepDead', { keepDead: 0 }],
  ['maxEntries', { maxEntries: 0 }],
  ['deadAfter.failures', { deadAfter: { failures: Number.NaN } }],
  ['expireAfter', { expireAfter: '1h' }],
  ['resend', { resend: false }],
  ['concurrency', { concurrency: 4 }],
])('createBacklog refuses a bad %s', (path, options) => {
  const sound = { name: 'events', circuit: createCircuit({ name: 'orders' }), store: { backlog() {} }, deliver() {} };
  expect(() => createBacklog({ ...sound, ...options })).toThrow(
    expect.objectContaining({ code: 'INVALID_OPTION', path }),
  );
});

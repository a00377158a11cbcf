import { Readable } from 'node:stream';
import { createBacklog, createCircuit } from 'recloser';
import { testStore } from 'recloser/testing';
import { expect, test } from 'vitest';
import { HOUR, MINUTE, range, SECOND, setUpBacklog } from '../support/backlog.js';
import { errorOf, httpError } from '../support/circuit.js';
import { seededClock } from '../support/clock.js';

test('a result follows its entry from pending to delivered, and is kept for keepResults', async () => {
  const result = async (response) => (await response.json()).invoice;
  const { backlog, circuit, service, stock, pass, jump } = setUpBacklog({ result, keepResults: HOUR });
  await pass(SECOND);
  await stock(['a']);
  expect(await backlog.result('a')).toEqual({ state: 'pending', attempts: 0, queuedAt: SECOND });
  service.answer = () => Response.json({ invoice: 7 }, { status: 201 });
  await pass(SECOND);
  circuit.release();
  await backlog.drained();
  const delivered = {
    state: 'delivered',
    status: 201,
    value: 7,
    attempts: 1,
    queuedAt: SECOND,
    deliveredAt: 2 * SECOND,
  };
  jump(HOUR - 1);
  expect([await backlog.result('a'), await backlog.result('invented')]).toEqual([delivered, undefined]);
  jump(1);
  expect(await backlog.result('a')).toBeUndefined();
});

test("a waiting sender can still read the answer that the option 'result' has read", async () => {
  const { backlog, service } = setUpBacklog({ result: (response) => response.text() });
  service.answer = () => new Response('made');
  const { id, value } = await backlog.send('a', { key: 'k' });
  expect([await value.text(), (await backlog.result(id)).value]).toEqual(['made', 'made']);
});

test.each([
  ['throws', () => JSON.parse('{')],
  ['hangs', () => new Promise(() => {})],
  ['gives too much', () => 'x'.repeat(4_096)],
  ['gives no JSON', () => new Date()],
])("if the option 'result' %s, that is reported, and the entry is delivered once all the same", async (_, result) => {
  const { backlog, service, errors, pass } = setUpBacklog({ result });
  const { id } = await backlog.enqueue('a');
  await pass(MINUTE);
  expect([service.attempts.length, errors.length]).toEqual([1, 1]);
  expect(await backlog.result(id)).toMatchObject({ state: 'delivered', value: undefined });
});

const endless = (start) => new ReadableStream({ start: (stream) => stream.enqueue(Buffer.from(start)) });

test.each([
  ['a Response', () => new Response(`\0${'é'.repeat(900)}`, { status: 422 }), ` ${'é'.repeat(511)}`],
  ['a body that never ends', () => new Response(endless('no such'), { status: 422 }), 'no such'],
  ['a Node stream', () => ({ statusCode: 422, headers: {}, body: Readable.from(['no ', 'such']) }), 'no such'],
  ['a parsed body', () => Promise.reject({ response: { status: 422, headers: {}, data: { no: 1 } } }), '{"no":1}'],
])('a dead entry keeps the first kilobyte of %s', async (_, answer, expected) => {
  const { backlog, service, pass } = setUpBacklog();
  service.answer = answer;
  const { id } = await backlog.enqueue('a');
  await pass(2 * SECOND);
  expect(await backlog.result(id)).toMatchObject({ state: 'dead', status: 422, answer: expected });
});

test('queuedAt is when the entry was first stored, on every replay and after a retry', async () => {
  const seen = [];
  const deliver = (_, { queuedAt }) => Promise.reject(httpError(seen.push(queuedAt) === 1 ? 500 : 400));
  const { backlog, pass } = setUpBacklog({ deliver });
  await pass(SECOND);
  await backlog.send('a');
  await pass(MINUTE);
  await backlog.retry();
  await pass(MINUTE);
  expect(seen).toEqual([undefined, SECOND, SECOND]);
});

test('retry and drop take only the dead entries that were shown', async () => {
  const { backlog, service, quiet } = setUpBacklog();
  service.answer = (n) => Promise.reject(httpError(n % 3 ? 422 : 400));
  const kill = (numbers) => Promise.all(numbers.map((n) => backlog.enqueue(n, { id: `e${n}` }))).then(quiet);
  await kill(range(6));
  const [shown, other] = await backlog.causes();
  const { revision } = await backlog.get('e0');
  expect([shown, other]).toMatchObject([
    { cause: 'HTTP 422', count: 4 },
    { cause: 'HTTP 400', count: 2 },
  ]);
  await kill([7]);
  await backlog.retry('e0');
  await quiet();

  expect(await backlog.drop({ state: 'dead', cause: shown.cause, upTo: shown.revision })).toBe(4);
  expect((await errorOf(backlog.drop({ id: 'e0', upTo: revision }))).code).toBe('ENTRY_CHANGED');
  expect((await backlog.list()).entries.map(({ id }) => id).toSorted()).toEqual(['e0', 'e3', 'e7']);
});

test('a test store holds a backlog through an outage, on a manual clock', async () => {
  const clock = seededClock();
  const [store, received] = [testStore({ clock }), []];
  const circuit = createCircuit({ name: 'orders', clock });
  const backlog = createBacklog({ name: 'events', circuit, store, deliver: (payload) => void received.push(payload) });
  circuit.hold('open');
  await backlog.send('a');
  clock.advance(MINUTE);
  expect([await backlog.stats(), await testStore().backlogs()]).toMatchObject([{ pending: 1, oldestAge: MINUTE }, []]);
  circuit.release();
  await backlog.drained();
  expect(received).toEqual(['a']);
});

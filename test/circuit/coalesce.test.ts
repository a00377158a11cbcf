import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, test, vi } from 'vitest';
import { errorOf, httpError, outage, settled, setUp, start, TOUCHY } from '../support/circuit.js';

const byId = { key: (id) => id };
const ONE = { coalesce: { key: 'one' } };

test('equal calls that overlap share one attempt, and other calls do not', async () => {
  const { circuit } = setUp();
  const original = vi.fn(async (id) => ({ id }));
  const get = circuit.protect(original, { coalesce: byId });
  const [first, second] = await Promise.all([get(1), get(1), get('1'), get(2)]);
  expect(second).toBe(first);
  await get(1);
  expect(original.mock.calls.flat()).toEqual([1, '1', 2, 1]);
  expect(circuit.snapshot().totals.success).toBe(4);
});

test('with for, a success is shared for that long and no longer, and a failure or a 404 is not', async () => {
  const { circuit, clock } = setUp();
  const original = vi.fn(() => clock.now());
  original.mockRejectedValueOnce(outage).mockRejectedValueOnce(httpError(404));
  const get = circuit.protect(original, { coalesce: { ...byId, for: 1_000 } });
  expect(await errorOf(get(1))).toBe(outage);
  expect(await errorOf(get(1))).toMatchObject({ status: 404 });
  expect(await get(1)).toBe(0);
  clock.advance(999);
  expect(await get(1)).toBe(0);
  clock.advance(1);
  expect(await get(1)).toBe(1_000);
});

test('at most 10,000 answers are kept', async () => {
  const original = vi.fn((id) => id);
  const get = setUp().circuit.protect(original, { coalesce: { ...byId, for: 60_000 } });
  for (let id = 0; id <= 10_000; id++) await get(id);
  original.mockClear();
  await Promise.all([get(1), get(0)]);
  expect(original.mock.calls).toEqual([[0]]);
});

test("one caller's abort does not end the others' call, even if it started that", async () => {
  const { circuit } = setUp();
  const leaving = new AbortController();
  const first = start(circuit, { ...ONE, signal: leaving.signal });
  const second = start(circuit, ONE);
  leaving.abort('enough');
  await settled();
  expect(first.outcome).toEqual({ error: 'enough' });
  expect(first.context.signal.aborted).toBe(false);
  await first.succeed('shared');
  expect([second.started, second.outcome]).toEqual([false, { value: 'shared' }]);
});

test("the last caller's abort ends the attempt, and the next call starts another", async () => {
  const { circuit } = setUp(TOUCHY);
  const callers = [new AbortController(), new AbortController()];
  const [first] = callers.map(({ signal }) => start(circuit, { ...ONE, signal }));
  for (const caller of callers) caller.abort('enough');
  expect(first.context.signal.reason).toBe('enough');
  expect(start(circuit, ONE).started).toBe(true);
  await settled();
  expect(start(circuit, ONE).started).toBe(false);
});

test('a shared failure counts once and is retried once, and each caller gets its own fallback', async () => {
  const { circuit, clock } = setUp({ retry: { attempts: 2, backoff: 10 } });
  const original = vi.fn(() => Promise.reject(outage));
  const get = circuit.protect(original, { coalesce: byId, fallback: (_error, _id, who) => who });
  const answers = Promise.all([get(1, 'ann'), get(1, 'bob')]);
  await settled();
  clock.advance(10);
  expect(await answers).toEqual(['ann', 'bob']);
  expect(circuit.snapshot().totals.failure).toBe(2);
});

test('a shared answer is kept as the stale one, and a kept answer does not make that look newer', async () => {
  const { circuit, clock } = setUp();
  const stale = { ...byId, maxAge: 60_000, mark: (_, { age }) => age };
  const get = circuit.protect(() => 'ok', { coalesce: { ...byId, for: 1_000 }, stale });
  await Promise.all([get(1), get(1)]);
  clock.advance(900);
  await get(1);
  clock.advance(900);
  circuit.hold('open');
  expect(await Promise.all([get(1), get(1)])).toEqual([1_800, 1_800]);
});

test('each caller can read a Response, whether it shared the attempt or came later', async () => {
  const original = vi.fn(() => new Response('body', { headers: { etag: 'a' } }));
  const get = setUp().circuit.protect(original, { coalesce: { ...byId, for: 1_000 } });
  const together = () => Promise.all(Array.from({ length: 50 }, () => get(1)));
  for (const response of [...(await together()), ...(await together())]) {
    expect([response.headers.get('etag'), await response.text()]).toEqual(['a', 'body']);
  }
  expect(original).toHaveBeenCalledOnce();
});

test.each([
  ['coalesce', { coalesce: byId }],
  ['stale', { stale: { ...byId, maxAge: 1_000 } }],
])('a Response can still be read after the copies that %s made have been collected', async (_, options) => {
  setFlagsFromString('--expose-gc');
  const collect = runInNewContext('gc');
  const get = setUp().circuit.protect(() => new Response('body'), options);
  const response = await Promise.all([get(1), get(1)]).then(([first]) => first);
  for (let round = 0; round < 5; round++) await settled().then(() => collect());
  expect(await response.text()).toBe('body');
});

test('a body that is too large to keep is whole for every caller', async () => {
  const bytes = 9 * 2 ** 20;
  const original = vi.fn(() => new Response(new Uint8Array(bytes)));
  const get = setUp().circuit.protect(original, { coalesce: { ...byId, for: 1_000 } });
  for (const response of [...(await Promise.all([get(1), get(1)])), await get(1)]) {
    expect((await response.arrayBuffer()).byteLength).toBe(bytes);
  }
  expect(original).toHaveBeenCalledTimes(2);
});

test('each caller of an event stream gets one of its own', async () => {
  const original = vi.fn(() => new Response('data', { headers: { 'content-type': 'text/event-stream' } }));
  const get = setUp().circuit.protect(original, { coalesce: byId });
  for (const response of await Promise.all([get(1), get(1)])) expect(await response.text()).toBe('data');
  expect(original).toHaveBeenCalledTimes(2);
});

test('two functions, two this, two proxies and run never share an answer', async () => {
  const { circuit } = setUp();
  const options = { coalesce: { ...byId, for: 1_000 } };
  const whoAmI = circuit.protect(function () {
    return this.user;
  }, options);
  const answers = await Promise.all([
    circuit.protect(() => 'a', options)(1),
    circuit.protect(() => 'b', options)(1),
    whoAmI.call({ user: 'c' }, 1),
    whoAmI.call({ user: 'd' }, 1),
    circuit.proxy({ get: () => 'e' }, { get: options }).get(1),
    circuit.proxy({ get: () => 'f' }, { get: options }).get(1),
    circuit.run(() => 'g', { coalesce: { key: 1 } }),
  ]);
  expect(answers.join('')).toBe('abcdefg');
});

test('a live call does not sit out an outage behind one that waits', async () => {
  const { circuit } = setUp();
  circuit.hold('open');
  start(circuit, { ...ONE, wait: true });
  await expect(circuit.run(() => 'ok', ONE)).rejects.toMatchObject({ code: 'CIRCUIT_OPEN' });
});

test('a missing key is refused, and not taken for one that all calls share', async () => {
  const { circuit } = setUp();
  await expect(circuit.protect(() => 'ok', { coalesce: byId })()).rejects.toThrow('coalesce.key() is missing');
  await expect(circuit.run(() => 'ok', { coalesce: {} })).rejects.toThrow('coalesce.key is missing');
});

test.each([
  ['as an argument', (circuit, work) => circuit.protect(work, { coalesce: { key: () => 1 } })],
  [
    'in an argument',
    (circuit, work) => {
      const get = circuit.protect(({ signal }) => work(signal), { coalesce: { key: () => 1 } });
      return (signal) => get({ signal });
    },
  ],
  ['from its closure', (circuit, work) => (signal) => circuit.run(() => work(signal), { ...ONE, signal })],
])(
  "if the action has the first caller's signal %s, its abort makes the others share a new attempt",
  async (_, wrap) => {
    const work = vi.fn((signal) =>
      signal ? new Promise((_, reject) => signal.addEventListener('abort', () => reject(signal.reason))) : 'ok',
    );
    const get = wrap(setUp().circuit, work);
    const leaving = new AbortController();
    const [first, ...others] = [get(leaving.signal), get(undefined), get(undefined)];
    leaving.abort();
    expect(await errorOf(first)).toBe(leaving.signal.reason);
    expect(await Promise.all(others)).toEqual(['ok', 'ok']);
    expect(work).toHaveBeenCalledTimes(2);
  },
);

test.each([
  ['none', undefined],
  ['another key', { key: 'other', maxAge: 1_000 }],
])('a caller that joins a call keeps its stale answer, though the first caller has %s', async (_, first) => {
  const { circuit } = setUp();
  const stale = { key: 'own', maxAge: 1_000 };
  for (const answer of ['old', 'new']) {
    await Promise.all([
      circuit.run(() => answer, { ...ONE, stale: first }),
      circuit.run(() => answer, { ...ONE, stale }),
    ]);
    expect(await circuit.run(() => Promise.reject(outage), { stale })).toBe(answer);
  }
});

test('a caller that joins an older call does not replace a newer stale answer', async () => {
  const { circuit } = setUp();
  const stale = { key: 'own', maxAge: 1_000 };
  const first = start(circuit, ONE);
  await circuit.run(() => 'new', { stale });
  start(circuit, { ...ONE, stale });
  await first.succeed('old');
  expect(await circuit.run(() => Promise.reject(outage), { stale })).toBe('new');
});

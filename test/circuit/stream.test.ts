import { PassThrough } from 'node:stream';
import { expect, test, vi } from 'vitest';
import { errorOf, fail, outage, record, settled, setUp, setUpHalfOpen, succeed, TOUCHY } from '../support/circuit.js';

async function* whole() {
  yield* ['a', 'b'];
}

async function* broken() {
  yield 'a';
  throw outage;
}

async function all(items) {
  const got = [];
  for await (const item of items) got.push(item);
  return got;
}

/** A stream that has given its first item, and whose source the test drives. */
async function begun(circuit, options) {
  const source = new PassThrough({ objectMode: true });
  const open = { source, signal: undefined };
  const items = circuit.stream(({ signal }) => Object.assign(open, { signal }).source, options);
  source.write('first');
  await items.next();
  return { ...open, items, break: () => errorOf(items.next(source.destroy(outage))) };
}

test('a whole stream gives its items, counts once, and never aborts its signal', async () => {
  const { circuit } = setUp();
  const action = vi.fn(whole);
  expect(await all(circuit.stream(action))).toEqual(['a', 'b']);
  expect(action.mock.calls[0][0].signal.aborted).toBe(false);
  expect(circuit.snapshot()).toMatchObject({ inFlight: 0, totals: { success: 1 }, counts: { successes: 1 } });
});

test('a stream counts as abandoned only when one wait for its reader has lasted 10 s', async () => {
  const { circuit, clock } = setUp({ limit: { concurrency: 1 } });
  const { source, items } = await begun(circuit);
  clock.advance(6_000);
  const second = items.next();
  await settled();
  clock.advance(6_000);
  source.write('second');
  await second;
  clock.advance(6_000);
  source.write('third');
  await items.next();

  clock.advance(9_999);
  expect(circuit.snapshot().inFlight).toBe(1);
  clock.advance(1);
  expect(circuit.snapshot().inFlight).toBe(0);
});

test('an empty stream is a success', async () => {
  const { circuit } = setUp({ limit: { concurrency: 1 } });
  expect(await all(circuit.stream(async function* () {}))).toEqual([]);
  expect(circuit.snapshot()).toMatchObject({ inFlight: 0, counts: { successes: 1 } });
});

test('a stream that is never iterated starts nothing', async () => {
  const { circuit } = setUp();
  const action = vi.fn(whole);
  circuit.stream(action);
  await circuit.stream(action).return();
  expect([action.mock.calls.length, circuit.snapshot().inFlight]).toEqual([0, 0]);
});

test('the timeout covers the wait for the first item, and closes the source', async () => {
  const { circuit, clock } = setUp({ ...TOUCHY, timeout: 500 });
  const close = vi.fn();
  const source = { [Symbol.asyncIterator]: () => ({ next: () => new Promise(() => {}), return: close }) };
  const error = errorOf(circuit.stream(() => source).next());
  await settled();
  clock.advance(500);
  expect(await error).toMatchObject({ code: 'CALL_TIMEOUT', timeout: 500 });
  expect([circuit.state, close.mock.calls.length]).toEqual(['open', 1]);
});

test('idle covers the wait for each later item, but not the time that the caller takes', async () => {
  const { circuit, clock } = setUp({ ...TOUCHY, timeout: 500 });
  const { items, source, signal } = await begun(circuit, { idle: 2_000 });
  clock.advance(5_000);
  const second = items.next();
  await settled();
  clock.advance(1_999);
  source.write('second');
  expect((await second).value).toBe('second');

  const error = errorOf(items.next());
  await settled();
  clock.advance(2_000);
  expect(await error).toMatchObject({ code: 'CALL_TIMEOUT', timeout: 2_000 });
  expect([circuit.state, signal.reason]).toEqual(['open', await error]);
});

test('leaving the loop cancels the call, even while an item is awaited, and is no failure', async () => {
  const { circuit } = setUp({ ...TOUCHY, limit: { concurrency: 1 } });
  const left = await begun(circuit);
  await left.items.return();
  await settled();
  expect([left.signal.aborted, left.source.destroyed]).toEqual([true, true]);

  const { items, signal } = await begun(circuit);
  const awaited = items.next();
  await settled();
  await items.return();
  expect([(await awaited).done, signal.aborted]).toEqual([true, true]);
  expect(circuit.snapshot()).toMatchObject({ state: 'closed', inFlight: 0, totals: { success: 2, failure: 0 } });
});

test("the caller's signal ends a stream with its reason, and is no failure even as a timeout", async () => {
  const { circuit } = setUp({ ...TOUCHY, limit: { concurrency: 1 } });
  const caller = new AbortController();
  const { items, signal } = await begun(circuit, { signal: caller.signal });
  caller.abort(new DOMException('too long', 'TimeoutError'));
  expect([signal.aborted, circuit.snapshot().inFlight]).toEqual([true, 0]);
  expect([await errorOf(items.next()), circuit.state]).toEqual([caller.signal.reason, 'closed']);
});

test('five streams in a row that break off open the circuit, and each counts as one failure', async () => {
  const { circuit } = setUp();
  const calls = record(circuit, 'call');
  for (let n = 0; n < 5; n++) expect(await errorOf(all(circuit.stream(broken)))).toBe(outage);
  expect(circuit.snapshot()).toMatchObject({
    reason: '5 failures in a row',
    totals: { success: 0, failure: 5 },
    lastFailure: { name: 'Error' },
  });
  expect(calls.slice(0, 2)).toMatchObject([{ verdict: 'success' }, { verdict: 'failure', broken: true }]);
});

test.each([
  ['oldest', (streams) => streams.shift()],
  ['newest', (streams) => streams.pop()],
  ['middle', (streams) => streams.splice(streams.length >> 1, 1)[0]],
])('a service that breaks off overlapping streams, the %s first, opens the circuit', async (_, take) => {
  const { circuit } = setUp();
  const streams = [];
  for (let n = 0; n < 10; n++) streams.push(await begun(circuit));
  for (let n = 0; n < 100 && circuit.state === 'closed'; n++) {
    streams.push(await begun(circuit));
    await take(streams).break();
  }
  expect(circuit.state).toBe('open');
});

test('a few breaks or failures among many healthy streams leave the circuit closed', async () => {
  const { circuit, clock } = setUp();
  const streams = [];
  for (let n = 0; n < 500; n++) streams.push(await begun(circuit));
  for (let n = 1; n <= 30; n++) {
    clock.advance(300);
    await streams[(n * 137) % 500].break();
  }
  for (let n = 0; n < 30; n++) {
    for (let more = 0; more < 3; more++) await begun(circuit);
    await fail(circuit);
  }
  expect(circuit.state).toBe('closed');
});

test('a probe passes at its first item, and reopens the circuit if it then breaks off', async () => {
  const { circuit, clock } = await setUpHalfOpen();
  const probe = await begun(circuit);
  expect(circuit.snapshot().probes.passed).toBe(1);
  await probe.break();
  expect(circuit.state).toBe('open');

  clock.advance(1_000);
  for (let n = 0; n < 3; n++) await begun(circuit);
  expect(circuit.state).toBe('closed');
});

test('a stream from before an outage says nothing of the service after it', async () => {
  const { circuit, clock } = setUp(TOUCHY);
  const old = await begun(circuit);
  await fail(circuit);
  clock.advance(1_000);
  await succeed(circuit, 3);
  await old.break();
  expect(circuit.state).toBe('closed');
});

test('the classifier judges the error that breaks a stream off', async () => {
  const { circuit } = setUp({ ...TOUCHY, classify: ({ error }) => (error ? 'ignore' : undefined) });
  await errorOf(all(circuit.stream(broken)));
  expect(circuit.state).toBe('closed');
});

test('a limit that the user set covers a stream until it ends, or nobody has read it for 10 s', async () => {
  const { circuit, clock } = setUp({ limit: { concurrency: 1 } });
  const { source, items } = await begun(circuit);
  await expect(succeed(circuit)).rejects.toMatchObject({ code: 'CIRCUIT_BUSY' });
  source.end();
  await all(items);

  await begun(circuit);
  clock.advance(9_999);
  expect(circuit.snapshot().inFlight).toBe(1);
  clock.advance(1);
  await succeed(circuit);
});

test('under the default limit, open streams crowd out no call', async () => {
  const { circuit } = setUp();
  for (let n = 0; n < 1_001; n++) await begun(circuit);
  expect(await circuit.run(() => 'ok')).toBe('ok');
});

test('a retry and the fallback apply before the first item, and never after it', async () => {
  const { circuit, clock } = setUp({ retry: { attempts: 2 } });
  circuit.on('retry', ({ delay }) => setImmediate(() => clock.advance(delay)));
  const fallback = (error) => [error.message];
  expect(await all(circuit.stream(({ attempt }) => (attempt === 1 ? Promise.reject(outage) : whole())))).toHaveLength(
    2,
  );
  expect(await all(circuit.stream(() => Promise.reject(outage), { fallback }))).toEqual([outage.message]);

  const action = vi.fn(broken);
  expect(await errorOf(all(circuit.stream(action, { fallback })))).toBe(outage);
  expect(action).toHaveBeenCalledOnce();
});

test('a stream whose first item is classified as a failure is closed when the fallback replaces it', async () => {
  const { circuit } = setUp({ classify: ({ value }) => (value === 'overloaded' ? 'failure' : undefined) });
  const source = new PassThrough({ objectMode: true });
  source.write('overloaded');
  expect(await all(circuit.stream(() => source, { fallback: whole }))).toEqual(['a', 'b']);
  expect(source.destroyed).toBe(true);
});

test("a bad option, or an action that gives no async iterable, is the caller's mistake", async () => {
  const { circuit } = setUp(TOUCHY);
  expect(() => circuit.stream(whole, { idle: '30s' })).toThrow('idle is "30s"');
  await expect(all(circuit.stream(() => ({})))).rejects.toThrow('gave no async iterable');
  expect(circuit.state).toBe('closed');
});

const hasText = (chunk) => chunk !== '';

async function* overloaded() {
  yield '';
  throw outage;
}

test('a failure before the answer begins gets the fallback, and none of the items that were held back', async () => {
  const { circuit } = setUp();
  expect(await all(circuit.stream(overloaded, { begins: hasText, fallback: () => ['sorry'] }))).toEqual(['sorry']);
  expect(circuit.snapshot().totals).toMatchObject({ success: 0, failure: 1 });
  expect(await errorOf(all(circuit.stream(overloaded, { fallback: () => ['sorry'] })))).toBe(outage);
});

test('a failure before the answer begins is retried, and the caller gets all the items of the last attempt', async () => {
  const { circuit, clock } = setUp({ retry: { backoff: 0 } });
  async function* answer() {
    yield* ['', '', 'a', '', 'b'];
  }
  const items = all(circuit.stream(({ attempt }) => (attempt === 1 ? overloaded() : answer()), { begins: hasText }));
  await settled();
  clock.advance(0);
  expect(await items).toEqual(['', '', 'a', '', 'b']);
});

test('the timeout runs until the answer begins', async () => {
  const { circuit, clock } = setUp({ timeout: 100 });
  const source = new PassThrough({ objectMode: true });
  source.write('');
  const error = errorOf(circuit.stream(() => source, { begins: hasText }).next());
  await settled();
  clock.advance(100);
  expect(await error).toMatchObject({ code: 'CALL_TIMEOUT' });
});

test('a stream that ends before its answer begins is judged by its last item', async () => {
  const { circuit } = setUp({ classify: ({ value }) => (value === 'b' ? 'failure' : undefined) });
  const options = { begins: () => false };
  expect(await all(circuit.stream(whole, options))).toEqual(['a', 'b']);
  expect(await all(circuit.stream(whole, { ...options, fallback: () => ['sorry'] }))).toEqual(['sorry']);
});

test('no more than 1,000 items are held back', async () => {
  const { circuit } = setUp();
  let read = 0;
  async function* endless() {
    for (;;) yield ++read;
  }
  const items = circuit.stream(endless, { begins: () => false });
  expect([(await items.next()).value, read]).toEqual([1, 1_000]);
  await items.return();
});

test('an error of `begins` fails the call, and closes the source', async () => {
  const { circuit } = setUp();
  const source = new PassThrough({ objectMode: true });
  source.write('');
  const begins = () => JSON.parse('');
  await expect(all(circuit.stream(() => source, { begins }))).rejects.toThrow(SyntaxError);
  await settled();
  expect(source.destroyed).toBe(true);
});

test('calls of `next` that overlap are answered in turn, up to an error and past it', async () => {
  const { circuit } = setUp();
  async function* counting() {
    yield* [1, 2, 3];
    throw outage;
  }
  const items = circuit.stream(counting);
  const answers = await Promise.allSettled([1, 2, 3, 4, 5].map(() => items.next()));
  expect(answers.map((answer) => answer.reason ?? answer.value.value)).toEqual([1, 2, 3, outage, undefined]);
  expect(circuit.snapshot().totals).toMatchObject({ success: 0, failure: 1 });
});

test('`throw` ends a read that is under way, and closes the source', async () => {
  const { circuit } = setUp();
  const { items, signal } = await begun(circuit);
  const second = items.next();
  expect(await errorOf(items.throw(outage))).toBe(outage);
  expect([(await second).done, signal.aborted]).toEqual([true, true]);
});

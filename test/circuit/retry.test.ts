import { Readable } from 'node:stream';
import { expect, onTestFinished, test, vi } from 'vitest';
import { fail, httpError, outage, record, settled, setUp, start, TOUCHY } from '../support/circuit.js';

const PATIENT = { trip: { consecutive: 1_000_000 } };
const FIXED = { initial: 100, factor: 1, jitter: 0 };

/** Moves the clock in steps until the promise settles. */
async function finish(clock, promise, step = 50) {
  let outcome: unknown;
  promise.then(
    (value) => {
      outcome = { value };
    },
    (error) => {
      outcome = { error };
    },
  );
  for (await settled(); !outcome; await settled()) clock.advance(step);
  return outcome;
}

test.each([
  [0, [0, 100, 300]],
  [0.999_999, [0, 50, 150]],
])('by default there are three attempts, with doubling waits less a jitter drawn as %d', async (random, times) => {
  const { circuit, clock } = setUp({ retry: {} });
  clock.random = () => random;
  const seen = [];
  const call = circuit.run(({ attempt }) => {
    seen.push(clock.now());
    return Promise.reject(attempt);
  });
  expect(await finish(clock, call)).toEqual({ error: 3 });
  expect(seen).toEqual(times);
});

test('each attempt has its own timeout, signal and verdict, and the first success ends them', async () => {
  const { circuit, clock } = setUp({ timeout: 200, retry: { attempts: 5, backoff: FIXED } });
  const retries = record(circuit, 'retry');
  const call = circuit.run(({ attempt, signal }) => (attempt === 1 ? new Promise(() => {}) : signal.aborted));
  expect(await finish(clock, call)).toEqual({ value: false });
  expect(retries).toEqual([{ attempt: 2, delay: 100 }]);
  expect(circuit.snapshot().totals).toMatchObject({ failure: 1, success: 1 });
});

test.each([
  ['a 404', httpError(404), { retry: {} }, {}],
  ['an error classed ignore', outage, { retry: {}, classify: () => 'ignore' }, {}],
  ['a call with retry: false', outage, { retry: {} }, { retry: false, fallback: () => 1 }],
  ['a call on a circuit without retry', outage, {}, {}],
  ['the failure that opens the circuit', outage, { retry: {}, ...TOUCHY }, {}],
])('%s is not retried, nor kept waiting', async (_, error, options, callOptions) => {
  const { circuit, clock } = setUp(options);
  const action = vi.fn(() => Promise.reject(error));
  await finish(clock, circuit.run(action, callOptions));
  expect([action.mock.calls.length, clock.now()]).toEqual([1, 0]);
});

test('a throttled call is retried after its Retry-After', async () => {
  const { circuit, clock } = setUp({ retry: {} });
  const call = circuit.run(({ attempt }) =>
    attempt === 1 ? Promise.reject(httpError(429, { 'retry-after': '2' })) : clock.now(),
  );
  expect(await finish(clock, call)).toEqual({ value: 2_000 });
});

test.each([
  [2, { value: 2_000 }],
  [3, { value: 'the fallback at 0' }],
  [3_600, { value: 'the fallback at 0' }],
])('with a backoff of at most 2 s, a Retry-After of %i s gives %o', async (seconds, outcome) => {
  const { circuit, clock } = setUp({ retry: { backoff: { max: 2_000 } } });
  const call = circuit.run(
    ({ attempt }) => (attempt === 1 ? Promise.reject(httpError(503, { 'retry-after': `${seconds}` })) : clock.now()),
    { fallback: () => `the fallback at ${clock.now()}` },
  );
  expect(await finish(clock, call)).toEqual(outcome);
});

test("when the circuit opens during the wait, no retry goes, and the caller gets the service's error", async () => {
  const { circuit, clock } = setUp({ retry: {} });
  const action = vi.fn(() => Promise.reject(outage));
  const call = circuit.run(action);
  await settled();
  circuit.hold('open');
  expect(await finish(clock, call)).toEqual({ error: outage });
  expect(action).toHaveBeenCalledOnce();
});

test('an abort ends the wait at once, and frees the Response and the timer', async () => {
  const { circuit, clock } = setUp({ retry: {}, timeout: false });
  const caller = new AbortController();
  const response = new Response('down', { status: 503 });
  const call = start(circuit, { signal: caller.signal });
  await call.succeed(response);
  caller.abort('left');
  await settled();
  clock.advance(20);
  expect([call.outcome, response.bodyUsed, clock.timers]).toEqual([{ error: 'left' }, true, 0]);
});

test('a Response that is retried is freed, and the last is left for the caller to read', async () => {
  const { circuit, clock } = setUp({ retry: { attempts: 2 } });
  const responses = [new Response('first', { status: 503 }), new Response('last', { status: 503 })];
  const { value } = await finish(
    clock,
    circuit.run(({ attempt }) => responses[attempt - 1]),
  );
  expect([responses[0].bodyUsed, await value.text()]).toEqual([true, 'last']);
});

test.each([
  [1_000, undefined, 200],
  [1_000, 0.5, 500],
  [20, undefined, 10],
])('%d failing calls with budget %s get %d retries, and as many again 10 s later', async (calls, budget, allowed) => {
  const { circuit, clock } = setUp({ ...PATIENT, retry: { attempts: 2, budget } });
  const retries = record(circuit, 'retry');
  for (const round of [1, 2]) {
    await finish(clock, Promise.all(Array.from({ length: calls }, () => fail(circuit))));
    expect(retries).toHaveLength(round * allowed);
    clock.advance(10_000);
  }
});

test('dispose() ends the calls between attempts with their last outcome or fallback, and leaves no timer', async () => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const { circuit } = setUp({ ...PATIENT, clock: undefined, retry: { backoff: FIXED } });
  const down = vi.fn(() => Promise.reject(outage));
  const calls = Promise.all([
    circuit.run(down).catch((error) => error),
    circuit.run(down, { fallback: () => 'fallback' }),
    circuit.run(() => new Response('down', { status: 503 })),
  ]);
  await vi.advanceTimersByTimeAsync(99);
  await circuit.dispose();

  const [error, fallback, response] = await calls;
  expect([error, fallback, down.mock.calls.length, vi.getTimerCount()]).toEqual([outage, 'fallback', 2, 0]);
  expect(await response.text()).toBe('down');
});

test('an attempt that fails after dispose() is not retried', async () => {
  const { circuit } = setUp({ retry: {} });
  const retries = record(circuit, 'retry');
  const call = start(circuit);
  await circuit.dispose();
  await call.fail();
  expect([call.outcome, retries]).toEqual([{ error: outage }, []]);
});

test('a thrown Response is freed when its attempt is retried', async () => {
  const { circuit, clock } = setUp({ retry: { backoff: FIXED } });
  const failed = new Response('down', { status: 503 });
  const call = circuit.run(({ attempt }) => (attempt === 1 ? Promise.reject(failed) : 'ok'));
  expect([await finish(clock, call), failed.bodyUsed]).toEqual([{ value: 'ok' }, true]);
});

test.each([
  ['text', 3, { file: 'one order' }],
  [
    'a field that throws when it is read',
    3,
    {
      get file() {
        throw new Error('not loaded');
      },
    },
  ],
  ['a stream', 1, Readable.from(['one order'])],
  ['a stream in a field', 1, { file: new Response('one order').body }],
  ['a stream in a list', 1, ['name', Readable.from(['one order'])]],
])('a failing protected function that was given %s makes %i attempts', async (_, count, argument) => {
  const { circuit, clock } = setUp({ ...PATIENT, retry: { attempts: 3, backoff: FIXED } });
  let attempts = 0;
  const upload = circuit.protect((_) => {
    attempts++;
    return Promise.reject(outage);
  });
  expect(await finish(clock, upload(argument))).toEqual({ error: outage });
  expect(attempts).toBe(count);
});

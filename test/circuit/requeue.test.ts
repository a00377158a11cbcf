import { Readable } from 'node:stream';
import { protectFetch } from 'recloser';
import { describe, expect, test } from 'vitest';
import { httpError, outage, record, settled, setUp, succeed } from '../support/circuit.js';

const tooMany = (seconds = undefined) => httpError(429, seconds ? { 'retry-after': `${seconds}` } : {});

function world(options = {}) {
  const { circuit, clock } = setUp(options);
  async function pass(ms, step = 100) {
    await settled();
    for (const end = clock.now() + ms; clock.now() < end; await settled()) clock.advance(step);
  }
  /** Follows a promise. */
  function follow(promise) {
    const call = { outcome: undefined, endedAt: undefined };
    const end = (outcome) => Object.assign(call, { outcome, endedAt: clock.now() });
    promise.then(end, end);
    return call;
  }
  /** A call whose attempts throw each of `errors` in turn, and then succeed. */
  function meeting(errors, callOptions = {}) {
    const attempts = [];
    const action = () => {
      const error = errors[attempts.push(clock.now()) - 1];
      return error ? Promise.reject(error) : 'ok';
    };
    return Object.assign(follow(circuit.run(action, { wait: true, ...callOptions })), { attempts });
  }
  return { circuit, clock, pass, follow, meeting };
}

const always = (error) => Array(10_000).fill(error);

test('a throttled call goes again after its own delay, and holds up nobody', async () => {
  const { circuit, pass, meeting } = world({ limit: { concurrency: 1 } });
  const retries = record(circuit, 'retry');
  const [throttled, other] = [meeting([tooMany(30)]), meeting([])];
  await pass(31_000);
  expect(throttled).toMatchObject({ outcome: 'ok', attempts: [0, 30_000] });
  expect(other.endedAt).toBeLessThan(1_000);
  expect(retries).toEqual([{ attempt: 2, delay: 30_000 }]);
});

test('it spends neither the attempts nor the budget of `retry`', async () => {
  const { pass, meeting } = world({ retry: { attempts: 2, budget: 0.01, backoff: { max: 100 } } });
  const call = meeting([...Array(12).fill(tooMany()), outage]);
  await pass(60_000);
  expect([call.outcome, call.attempts.length]).toEqual(['ok', 14]);
});

test('each attempt counts against a declared rate, and waits for room in it', async () => {
  const { pass, meeting } = world({ limit: { rate: { cost: 100, per: 10_000 } } });
  const call = meeting([tooMany(2)], { cost: 60 });
  await pass(11_000);
  expect(call).toMatchObject({ outcome: 'ok', attempts: [0, 10_000] });
});

test.each([
  ['disposal', ({ circuit }) => circuit.dispose(), { status: 429 }],
  ['an abort', ({ caller }) => caller.abort({ left: true }), { left: true }],
])('%s ends a call that is back in the queue', async (_, end, outcome) => {
  const { circuit, pass, meeting } = world({ limit: { rate: { calls: 1, per: 60_000 } } });
  const caller = new AbortController();
  const call = meeting([tooMany(2)], { signal: caller.signal });
  await pass(3_000);
  expect(circuit.snapshot().waiting).toBe(1);
  await end({ circuit, caller });
  await pass(0);
  expect([call.outcome, circuit.snapshot().waiting]).toMatchObject([outcome, 0]);
});

test('a failure is not repeated without `retry`', async () => {
  const { pass, meeting } = world();
  const call = meeting([tooMany(), outage]);
  await pass(10_000);
  expect([call.outcome, call.attempts.length]).toEqual([outage, 2]);
});

describe('it rejects with its 429', () => {
  const error = tooMany(2);

  test.each([{ retry: false }, { wait: false }, { wait: 0 }])('at once with %o', async (options) => {
    const { pass, meeting } = world();
    const call = meeting([error], options);
    await pass(0);
    expect(call.outcome).toBe(error);
  });

  test('once its `wait` has passed in all', async () => {
    const { circuit, pass, meeting } = world();
    circuit.hold('open', { for: 2_000 });
    const call = meeting(always(error), { wait: 5_000 });
    await pass(10_000);
    expect(call).toMatchObject({ outcome: error, attempts: [2_000, 4_000], endedAt: 5_000 });
  });

  test('after five minutes in which no call was served, also from the queue', async () => {
    const { circuit, pass, meeting } = world();
    const call = meeting(always(error));
    await pass(100_000, 1_000);
    circuit.hold('open');
    await pass(300_000, 1_000);
    expect(call).toMatchObject({ outcome: error, endedAt: 300_000 });
    expect(circuit.snapshot()).toMatchObject({ waiting: 0, totals: { refused: 0 } });
  });

  test('five minutes after the last call that was served', async () => {
    const { circuit, pass, meeting } = world();
    const call = meeting(always(tooMany(200)));
    await pass(100_000, 1_000);
    await succeed(circuit);
    await pass(400_000, 1_000);
    expect(call).toMatchObject({ outcome: { status: 429 }, endedAt: 400_000 });
  });

  test('after twenty times while others were served', async () => {
    const { circuit, pass, meeting } = world();
    const call = meeting(always(error));
    for (let second = 0; second < 290 && !call.outcome; second++) {
      await circuit.run(() => 'ok').catch(() => {});
      await pass(1_000, 1_000);
    }
    expect([call.outcome, call.attempts.length]).toEqual([error, 20]);
  });

  test('when the circuit is disposed', async () => {
    const { circuit, pass, meeting } = world();
    const call = meeting([error]);
    await pass(100);
    await circuit.dispose();
    await pass(0);
    expect(call.outcome).toBe(error);
  });
});

test('the fallback comes only once the call has given up', async () => {
  const { pass, meeting } = world();
  const call = meeting(always(tooMany(2)), { wait: 3_000, fallback: ({ status }) => status });
  await pass(4_000);
  expect(call).toMatchObject({ outcome: 429, endedAt: 3_000 });
});

test("the caller's signal ends the wait, and still reaches a later attempt", async () => {
  const { circuit, pass, follow, meeting } = world();
  const caller = new AbortController();
  const sleeping = meeting([tooMany(60)], { signal: caller.signal });
  const signals = [];
  const action = ({ signal }) => (signals.push(signal) === 1 ? Promise.reject(tooMany()) : new Promise(() => {}));
  const running = follow(circuit.run(action, { wait: true, signal: caller.signal }));
  await pass(5_000);
  caller.abort('left');
  await pass(0);
  expect([sleeping.outcome, running.outcome, signals[1].reason]).toEqual(['left', 'left', 'left']);
});

test('a stream whose answer has not begun goes again', async () => {
  const { circuit, pass, follow } = world();
  let attempts = 0;
  const call = follow(
    circuit.stream(() => (attempts++ ? Readable.from(['a']) : Promise.reject(tooMany(2))), { wait: true }).next(),
  );
  await pass(3_000);
  expect(call.outcome).toEqual({ value: 'a', done: false });
});

test.each([
  ['a stream', () => Readable.from(['a'])],
  ['a stream in a field', () => ({ file: new Response('a').body })],
  ['a Request with a body', () => new Request('http://shop.test/', { method: 'POST', body: 'a' })],
])('a protected function that was given %s is not called again', async (_, argument) => {
  const { circuit, pass, follow } = world();
  let attempts = 0;
  const upload = circuit.protect((_) => Promise.reject(tooMany(++attempts)), { wait: true });
  const call = follow(upload(argument()));
  await pass(10_000);
  expect([call.outcome.status, attempts]).toEqual([429, 1]);
});

describe('protectFetch', () => {
  const url = 'http://shop.test/orders';
  const streamed = () => ({ method: 'POST', body: new Response('order').body, duplex: 'half' });

  test.each([
    ['sends a throttled POST again', 429, {}, () => [url, { method: 'POST', body: 'order' }], 2],
    ['sends a throttled Request again', 429, {}, () => [new Request(url, { method: 'POST', body: 'order' })], 2],
    ['does not repeat a failed POST', 503, {}, () => [url, { method: 'POST', body: 'order' }], 1],
    ['does not repeat a streamed body', 429, {}, () => [url, streamed()], 1],
    ['does not repeat a Request with a streamed body', 429, {}, () => [new Request(url, streamed())], 1],
    ['repeats nothing with `retry: false`', 429, { retry: false }, () => [url, { method: 'PUT', body: 'order' }], 1],
  ])('%s', async (_, status, options, args, times) => {
    const { circuit, pass, follow } = world({ retry: {} });
    const bodies = [];
    const fetch = async (input, init) =>
      new Response(null, { status: bodies.push(await new Request(input, init).text()) === 1 ? status : 200 });
    const call = follow(protectFetch(circuit, { fetch, wait: true, ...options })(...args()));
    await pass(10_000);
    expect([call.outcome.status, bodies]).toEqual([times === 1 ? status : 200, Array(times).fill('order')]);
  });
});

test('a batch under a quota loses no call', async () => {
  const { circuit, clock, pass, follow } = world();
  const accepted = [];
  async function ask() {
    if (accepted.filter((at) => at > clock.now() - 10_000).length >= 20) throw tooMany(3);
    accepted.push(clock.now());
    await new Promise((resolve) => clock.setTimeout(resolve, 200));
    return 'ok';
  }
  const calls = Array.from({ length: 100 }, () => follow(circuit.run(ask, { wait: true })));
  await pass(120_000);
  expect(calls.map(({ outcome }) => outcome)).toEqual(Array(100).fill('ok'));
  expect(circuit.snapshot().totals.throttled).toBeGreaterThan(0);
});

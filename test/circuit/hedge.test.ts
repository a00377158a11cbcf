import { Readable } from 'node:stream';
import { createHosts, protectFetch } from 'recloser';
import { expect, test } from 'vitest';
import { fail, httpError, outage, record, settled, setUp, succeed, TOUCHY } from '../support/circuit.js';
import { simulateTail } from '../support/slow-tail.js';

/** A hedging circuit that has seen 40 calls of 8 ms. So a call is late after 10 ms, and the budget has two hedges. */
async function setUpWarm(options = {}, operation = undefined) {
  const { clock, circuit } = setUp({ hedge: true, ...options });
  for (let call = 0; call < 40; call++) await circuit.run(() => clock.advance(8), { operation });
  const attempts = [];
  const action = ({ signal, attempt, host }) =>
    new Promise((resolve, reject) => attempts.push({ signal, attempt, host, resolve, reject }));
  const pass = async (ms) => {
    await settled();
    clock.advance(ms);
    await settled();
  };
  return { clock, circuit, attempts, action, pass };
}

test.each([1, 2, 3])(
  'with a slow tail, the 99th percentile falls fivefold for a twentieth more calls (seed %i)',
  async (seed) => {
    const tail = { seed, calls: 3_000, slowShare: 0.02 };
    const plain = await simulateTail({ ...tail, hedge: false });
    const hedged = await simulateTail({ ...tail, hedge: true });
    expect(plain.p99 / hedged.p99).toBeGreaterThanOrEqual(5);
    expect(hedged.extra).toBeLessThanOrEqual(0.05);
  },
);

test('a late call gets a second attempt, and the loser is cancelled and discarded, with no verdict or place', async () => {
  const { circuit, attempts, action, pass, clock } = await setUpWarm(TOUCHY);
  const [hedges, verdicts] = [record(circuit, 'hedge'), record(circuit, 'call')];
  const call = circuit.run(action);
  await pass(9);
  expect(attempts).toHaveLength(1);
  await pass(1);
  expect(attempts.map(({ attempt }) => attempt)).toEqual([1, 2]);
  attempts[1].resolve('second');
  expect(await call).toBe('second');
  expect(attempts.map(({ signal }) => signal.aborted)).toEqual([true, false]);
  expect(circuit.snapshot()).toMatchObject({ inFlight: 0, totals: { success: 41, ignore: 0 } });

  const late = new Response('late', { status: 500 });
  attempts[0].resolve(late);
  await pass(20_000);
  expect(late.bodyUsed).toBe(true);
  expect(hedges).toEqual([{ delay: 10 }]);
  expect(verdicts.map(({ verdict }) => verdict)).toEqual(['success']);
  expect(clock.timers).toBe(0);
});

test("a hedge goes to another host, and the loser's host has no call left in flight", async () => {
  const { circuit, attempts, action, pass } = await setUpWarm({ hosts: createHosts(['a', 'b']) });
  const call = circuit.run(action);
  await pass(10);
  expect(attempts.map(({ host }) => host).sort()).toEqual(['a', 'b']);
  attempts[1].resolve();
  await call;
  expect(circuit.snapshot().hosts).toMatchObject(Array(2).fill({ inFlight: 0, totals: { failure: 0 } }));
});

test('of two answers that come together, one is given and the other discarded', async () => {
  const { circuit, attempts, action, pass } = await setUpWarm();
  const call = circuit.run(action);
  await pass(10);
  const answers = [new Response('first'), new Response('second')];
  for (const index of [0, 1]) attempts[index].resolve(answers[index]);
  expect(await (await call).text()).toBe('first');
  expect(answers[1].bodyUsed).toBe(true);
});

test.each([0, 1])("a quick failure of attempt %i does not beat the other's success", async (failing) => {
  const { circuit, attempts, action, pass } = await setUpWarm();
  const call = circuit.run(action, { fallback: () => 'fallback' });
  await pass(10);
  attempts[failing].reject(outage);
  await pass(100);
  attempts[1 - failing].resolve('ok');
  expect(await call).toBe('ok');
});

test('when both fail, they count as two of the attempts of a retry', async () => {
  const { circuit, attempts, action, pass } = await setUpWarm({ retry: { attempts: 3, backoff: 1 } });
  const call = circuit.run(action, { fallback: (error) => error });
  await pass(10);
  for (const index of [1, 0, 2]) {
    attempts[index].reject(outage);
    await pass(50);
  }
  expect(await call).toBe(outage);
  expect(attempts.map(({ attempt }) => attempt)).toEqual([1, 2, 3]);
});

test("the caller's abort ends both attempts", async () => {
  const { circuit, attempts, action, pass } = await setUpWarm();
  const caller = new AbortController();
  const call = circuit.run(action, { signal: caller.signal });
  await pass(10);
  caller.abort('enough');
  await expect(call).rejects.toBe('enough');
  expect(attempts.map(({ signal }) => signal.reason)).toEqual(['enough', 'enough']);
});

test('a service that slows down all at once gets no more hedges than the budget has', async () => {
  const { circuit, attempts, action, pass } = await setUpWarm();
  for (let call = 0; call < 60; call++) void circuit.run(action);
  await pass(1_000);
  expect(attempts).toHaveLength(60 + 5);
});

test.each([
  ['has hedge: false', {}, { hedge: false }],
  ['has retry: false', {}, { retry: false }],
  ['can wait', {}, { wait: true }],
  ['is of an operation whose latency is not known', {}, { operation: 'report' }],
  ['has the last place', { limit: { concurrency: 1 } }, {}],
])('a call that %s is not hedged', async (_, circuitOptions, options) => {
  const { circuit, attempts, action, pass } = await setUpWarm(circuitOptions);
  void circuit.run(action, options);
  await pass(1_000);
  expect(attempts).toHaveLength(1);
  expect(circuit.snapshot().totals.refused).toBe(0);
});

test('a probe is not hedged, nor a call in the ramp', async () => {
  const { circuit, attempts, action, pass } = await setUpWarm(TOUCHY);
  await fail(circuit);
  await pass(1_000);
  void circuit.run(action);
  await pass(100);
  attempts[0].resolve();
  await settled();
  await succeed(circuit, 2);
  void circuit.run(action);
  await pass(100);
  expect(circuit.snapshot().pacer.ramping).toBe(true);
  expect(attempts).toHaveLength(2);
});

test('a call is not hedged while the service is throttling', async () => {
  const { circuit, attempts, action, pass } = await setUpWarm();
  await fail(circuit, 1, httpError(429));
  void circuit.run(action);
  await pass(100);
  expect(attempts).toHaveLength(1);
});

test.each([
  ['GET', 2],
  ['PUT', 1],
  ['POST', 1],
])('protectFetch sends a late %s %i times', async (method, times) => {
  const { circuit, attempts, action, pass } = await setUpWarm({}, `${method} /orders/*`);
  void protectFetch(circuit, { fetch: (_, init) => action(init) })('http://orders/orders/1', { method });
  await pass(100);
  expect(attempts).toHaveLength(times);
});

test.each([
  ['text', 2, 'one order'],
  ['a stream', 1, Readable.from(['one order'])],
])('a late protected function that was given %s makes %i attempts', async (_, count, body) => {
  const { circuit, attempts, pass } = await setUpWarm();
  const upload = circuit.protect((_) => new Promise((resolve) => attempts.push({ resolve })));
  const call = upload(body);
  await pass(10);
  expect(attempts).toHaveLength(count);
  attempts[0].resolve('ok');
  expect(await call).toBe('ok');
});

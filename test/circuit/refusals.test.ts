import { CircuitOpenError, isRefusal, refusalOf } from 'recloser';
import { expect, test } from 'vitest';
import { errorOf, fail, outage, setUp, start, succeed, TOUCHY } from '../support/circuit.js';

test('a refusal names the circuit and the reason, is prepared once, and is no verdict', async () => {
  const { circuit } = setUp(TOUCHY);
  await fail(circuit);
  const refusal = await errorOf(succeed(circuit));
  expect(refusal).toBeInstanceOf(CircuitOpenError);
  expect(refusal).toMatchObject({
    circuit: 'orders',
    stack: 'CircuitOpenError: Circuit "orders" is open: a call failed',
  });
  expect(await errorOf(succeed(circuit))).toBe(refusal);
  expect(circuit.snapshot().totals).toMatchObject({ failure: 1, refused: 2 });
  expect([isRefusal(refusal), isRefusal(outage)]).toEqual([true, false]);
});

test.each([
  [
    () => Promise.reject(new TypeError('for ada@example.com', { cause: { code: 'ECONNREFUSED' } })),
    { name: 'TypeError', code: 'ECONNREFUSED' },
  ],
  [() => new Response('for ada@example.com', { status: 503 }), { status: 503 }],
  [() => ({ name: 'Ada', code: 'secret' }), {}],
])("a refusal's cause tells the kind of failure, and none of another user's data (%#)", async (action, summary) => {
  const { circuit } = setUp({ ...TOUCHY, classify: () => 'failure' });
  await circuit.run(action).catch(() => {});
  expect((await errorOf(succeed(circuit))).cause).toEqual(summary);
});

test('a disposed circuit finishes the calls in flight, rejects waiting and later ones, and keeps no timer', async () => {
  const { circuit, clock } = setUp({ limit: { concurrency: 1, waiting: 1 } });
  const [running, waiting] = [start(circuit), start(circuit)];
  await circuit.dispose();
  await running.succeed();
  expect(running.outcome).toEqual({ value: 'ok' });
  expect(waiting.outcome).toMatchObject({ error: { code: 'CIRCUIT_DISPOSED' } });
  await expect(succeed(circuit)).rejects.toMatchObject({ code: 'CIRCUIT_DISPOSED' });
  expect(clock.timers).toBe(0);
});

test('a refusal is known through the errors that an SDK wraps it in, and is no failure of an outer circuit', async () => {
  const inner = setUp().circuit;
  inner.hold('open');
  const refusal = await errorOf(inner.run(() => {}));
  const wrapped = new Error('Connection error', { cause: new TypeError('fetch failed', { cause: refusal }) });
  expect([isRefusal(wrapped), refusalOf(wrapped)]).toEqual([true, refusal]);

  const loop = new Error('its own cause');
  expect([isRefusal(Object.assign(loop, { cause: loop })), refusalOf(undefined)]).toEqual([false, undefined]);

  const outer = setUp({ trip: { consecutive: 1 } }).circuit;
  expect(await outer.run(() => Promise.reject(wrapped), { fallback: () => outer.state })).toBe('closed');
});

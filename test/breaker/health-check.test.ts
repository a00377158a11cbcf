import { expect, test, vi } from 'vitest';
import { errorOf, fail, outage, settled, setUpHalfOpen, start, succeed } from '../support/circuit.js';

test('a health check runs only once the cooldown is over, and once it passes real calls probe', async () => {
  const order = [];
  const { circuit } = await setUpHalfOpen({ healthCheck: async () => order.push('check') });
  for (let probe = 0; probe < 3; probe++) await circuit.run(() => order.push('probe'));
  expect(order).toEqual(['check', 'probe', 'probe', 'probe']);
  expect(circuit.snapshot()).toMatchObject({ state: 'closed', totals: { success: 3 } });
});

test.each([
  ['rejects', () => Promise.reject(outage)],
  [
    'throws',
    () => {
      throw outage;
    },
  ],
  ['gives false', async () => false],
  ['gives a 404', async () => new Response(null, { status: 404 })],
])('a health check that %s reopens the circuit, and no real call is risked', async (_, healthCheck) => {
  const { circuit } = await setUpHalfOpen({ healthCheck, probes: { successRatio: 0.1 } });
  const action = vi.fn();
  await expect(circuit.run(action)).rejects.toMatchObject({ code: 'CIRCUIT_OPEN', retryAfter: 1_000 });
  expect(action).not.toHaveBeenCalled();
  expect(circuit.snapshot().reason).toBe('the health check failed');
});

test('other callers are refused while a health check hangs, and it is aborted at the timeout', async () => {
  const healthCheck = vi.fn(() => new Promise(() => {}));
  const { circuit, clock } = await setUpHalfOpen({ healthCheck, timeout: 500 });
  const first = errorOf(succeed(circuit));
  await expect(succeed(circuit)).rejects.toMatchObject({ code: 'CIRCUIT_OPEN' });
  clock.advance(500);
  expect(await first).toMatchObject({ code: 'CIRCUIT_OPEN' });
  expect(healthCheck.mock.calls.map(([{ signal }]) => signal.aborted)).toEqual([true]);
});

test('a caller may leave during the health check, which still counts', async () => {
  const healthCheck = vi.fn(settled);
  const { circuit } = await setUpHalfOpen({ healthCheck });
  const caller = new AbortController();
  const call = start(circuit, { signal: caller.signal });
  caller.abort('left');
  await settled();
  expect([call.started, call.outcome]).toEqual([false, { error: 'left' }]);
  await succeed(circuit);
  expect(healthCheck).toHaveBeenCalledOnce();
});

test('a health check may use a client that goes through the circuit', async () => {
  const { circuit } = await setUpHalfOpen({ healthCheck: () => succeed(circuit) });
  await succeed(circuit, 3);
  expect(circuit.state).toBe('closed');
});

test('each round of probes needs its own health check', async () => {
  const healthCheck = vi.fn();
  const { circuit, clock } = await setUpHalfOpen({ healthCheck });
  await fail(circuit);
  clock.advance(1_000);
  await succeed(circuit);
  expect(healthCheck).toHaveBeenCalledTimes(2);
});

test('a health check that passes after a reset is still no call, and frees no place', async () => {
  let pass: () => void;
  const { circuit } = await setUpHalfOpen({ healthCheck: () => new Promise((resolve) => (pass = resolve)) });
  const call = start(circuit);
  circuit.configure({ ramp: false });
  circuit.reset();
  expect(circuit.snapshot().pacer).toBeUndefined();
  pass();
  await settled();
  expect(call.started).toBe(true);
  expect(circuit.snapshot()).toMatchObject({ inFlight: 1, totals: { success: 0 } });
});

test('a health check that fails for lack of file descriptors leaves the decision to the probes', async () => {
  const healthCheck = () => Promise.reject(Object.assign(new Error('too many open files'), { code: 'EMFILE' }));
  const { circuit } = await setUpHalfOpen({ healthCheck });
  await succeed(circuit, 3);
  expect(circuit.state).toBe('closed');
});

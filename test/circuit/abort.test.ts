import { getEventListeners } from 'node:events';
import { expect, test, vi } from 'vitest';
import { outage, settled, setUp, start, TOUCHY } from '../support/circuit.js';

test("a caller's abort reaches the call, comes back as its own reason, and is no verdict", async () => {
  const { circuit } = setUp({ ...TOUCHY, retry: {} });
  const caller = new AbortController();
  const call = start(circuit, { signal: caller.signal, fallback: () => 'fallback' });
  caller.abort('left');
  await call.fail();
  expect([call.outcome, call.context.signal.reason]).toEqual([{ error: 'left' }, 'left']);
  expect(circuit.snapshot()).toMatchObject({ state: 'closed', inFlight: 0, totals: { failure: 0, ignore: 1 } });
});

test('an abort whose reason is a TimeoutError is a failure, and the caller gets that reason', async () => {
  const { circuit } = setUp(TOUCHY);
  const caller = new AbortController();
  const call = start(circuit, { signal: caller.signal });
  caller.abort(new DOMException('too slow', 'TimeoutError'));
  await settled();
  expect(call.outcome.error).toBe(caller.signal.reason);
  expect(circuit.state).toBe('open');
});

test('a caller who has already given up causes no call and no verdict', async () => {
  const { circuit } = setUp(TOUCHY);
  const signal = AbortSignal.abort(new DOMException('too slow', 'TimeoutError'));
  const call = start(circuit, { signal });
  await settled();
  expect([call.started, call.outcome.error, circuit.state]).toEqual([false, signal.reason, 'closed']);
});

test('thousands of calls, waits and retries on one signal leave no listener on it, and print no warning', async () => {
  const warn = vi.fn();
  process.on('warning', warn);
  const { circuit, clock } = setUp({
    timeout: 100,
    retry: { budget: 1 },
    limit: { concurrency: 1_500, waiting: 3_000 },
  });
  circuit.hold('closed');
  const { signal } = new AbortController();
  const firstAttempts = [() => 'ok', () => Promise.reject(outage), () => new Promise(() => {})];
  let done = 0;
  for (let call = 0; call < 3_000; call++) {
    circuit.run(({ attempt }) => (attempt === 1 ? firstAttempts[call % 3]() : 'ok'), { signal }).then(() => done++);
  }
  expect(getEventListeners(signal, 'abort')).toHaveLength(1);
  for (let step = 0; step < 10; step++) {
    await settled();
    clock.advance(100);
  }
  process.off('warning', warn);
  expect(done).toBe(3_000);
  expect(getEventListeners(signal, 'abort')).toEqual([]);
  expect(warn).not.toHaveBeenCalled();
});

import { expect, test, vi } from 'vitest';
import { httpError, outage, record, settled, setUp, start, TOUCHY } from '../support/circuit.js';

const fallback = (error) => ({ instead: error });

test('a fallback replaces a failure, which still counts, and then the refusal', async () => {
  const { circuit } = setUp(TOUCHY);
  const events = record(circuit, 'fallback');
  expect(await circuit.run(() => Promise.reject(outage), { fallback })).toEqual({ instead: outage });
  expect(await circuit.run(() => 'ok', { fallback })).toMatchObject({ instead: { code: 'CIRCUIT_OPEN' } });
  expect(events).toMatchObject([{ source: 'fallback', error: outage }, { error: { code: 'CIRCUIT_OPEN' } }]);
});

test('a fallback replaces a throttled call, a busy refusal and a timeout', async () => {
  const { circuit, clock } = setUp({ limit: { concurrency: 1 } });
  expect(await circuit.run(() => Promise.reject(httpError(429)), { fallback })).toMatchObject({
    instead: { status: 429 },
  });
  const calls = [start(circuit, { fallback }), start(circuit, { fallback })];
  clock.advance(10_000);
  await settled();
  expect(calls.map(({ outcome }) => outcome.value.instead.code)).toEqual(['CALL_TIMEOUT', 'CIRCUIT_BUSY']);
});

test('a fallback can read the value that was classed as a failure', async () => {
  const { circuit } = setUp();
  const { instead } = await circuit.run(() => new Response('down', { status: 503 }), { fallback });
  expect([instead.code, await instead.value.text()]).toEqual(['CALL_FAILED', 'down']);
});

test.each(['ignore', 'success'] as const)(
  'an error classed %s reaches the caller, and no fallback runs',
  async (verdict) => {
    const { circuit } = setUp({ classify: () => verdict });
    const unused = vi.fn();
    await expect(circuit.run(() => Promise.reject(outage), { fallback: unused })).rejects.toBe(outage);
    expect(unused).not.toHaveBeenCalled();
  },
);

test('a fallback comes only after the last retry', async () => {
  const { circuit, clock } = setUp({ retry: { attempts: 2 } });
  const call = start(circuit, { fallback });
  await call.fail('first');
  clock.advance(100);
  await settled();
  await call.fail('second');
  expect(call.outcome).toEqual({ value: { instead: 'second' } });
});

test('what a fallback throws reaches the caller, and is no second failure', async () => {
  const { circuit } = setUp();
  await expect(circuit.run(() => Promise.reject(outage), { fallback: () => Promise.reject('none') })).rejects.toBe(
    'none',
  );
  expect(circuit.snapshot().totals.failure).toBe(1);
});

test('a caller whose time runs out gets its fallback between attempts, in an attempt and in the line alike', async () => {
  const { circuit } = setUp({ retry: {}, limit: { concurrency: 1, waiting: 1 } });
  const caller = new AbortController();
  const options = { signal: caller.signal, fallback };
  const calls = [start(circuit, options)];
  await calls[0].fail();
  calls.push(start(circuit, options), start(circuit, options));
  caller.abort(new DOMException('too slow', 'TimeoutError'));
  await settled();
  expect(calls.map(({ outcome }) => outcome)).toEqual(Array(3).fill({ value: { instead: caller.signal.reason } }));
});

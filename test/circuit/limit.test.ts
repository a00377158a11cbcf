import { AsyncLocalStorage } from 'node:async_hooks';
import { CircuitBusyError } from 'recloser';
import { describe, expect, test } from 'vitest';
import { errorOf, fail, settled, setUp, start, succeed, TOUCHY } from '../support/circuit.js';

const started = (calls) => calls.map((call) => call.started);

describe('concurrency', () => {
  test.each([
    [undefined, 1_000],
    [2, 2],
  ])('of %s admits %d calls, and the next is refused with no verdict', async (concurrency, places) => {
    const { circuit } = setUp({ ...TOUCHY, limit: { concurrency } });
    const calls = Array.from({ length: places }, () => start(circuit));
    expect(calls.at(-1).started).toBe(true);
    const refusal = await errorOf(succeed(circuit));
    expect(refusal).toBeInstanceOf(CircuitBusyError);
    expect(refusal).toMatchObject({
      code: 'CIRCUIT_BUSY',
      message: `Circuit "orders" is busy: limit.concurrency (${places}) is reached`,
    });
    await calls[0].succeed();
    expect(start(circuit).started).toBe(true);
  });

  test('counts a timed-out call that ignores its signal until it ends', async () => {
    const { circuit, clock } = setUp({ timeout: 100, limit: { concurrency: 1, waiting: 1 } });
    const [stubborn, next] = [start(circuit), start(circuit)];
    clock.advance(5_000);
    await settled();
    expect(next.started).toBe(false);
    await stubborn.succeed();
    expect(next.started).toBe(true);
  });

  test('counts such a call for 30 s at most, and its end then frees no second place', async () => {
    const { circuit, clock } = setUp({ timeout: 100, limit: { concurrency: 1, waiting: 1 } });
    const [stubborn, next] = [start(circuit), start(circuit)];
    clock.advance(30_099);
    await settled();
    expect(next.started).toBe(false);
    clock.advance(1);
    await stubborn.succeed();
    expect([next.started, circuit.snapshot().inFlight]).toEqual([true, 1]);
  });

  test('that is filled by such calls keeps no probe out', async () => {
    const { circuit, clock } = setUp({ ...TOUCHY, timeout: 100, limit: { concurrency: 1 } });
    start(circuit);
    clock.advance(1_100);
    await succeed(circuit, 3);
    expect(circuit.state).toBe('closed');
  });
});

describe('the waiting line', () => {
  const limit = { concurrency: 1, waiting: 2 };

  test('takes as many as waiting allows, and serves them in order', async () => {
    const { circuit } = setUp({ limit });
    const calls = Array.from({ length: 4 }, () => start(circuit));
    await calls[0].succeed();
    expect(calls[3].outcome).toMatchObject({ error: { code: 'CIRCUIT_BUSY' } });
    calls.push(start(circuit));
    expect(started(calls)).toEqual([true, true, false, false, false]);
    await calls[1].succeed();
    expect(started(calls)).toEqual([true, true, true, false, false]);
  });

  test("starts a caller's timeout only on admission", async () => {
    const { circuit, clock } = setUp({ limit, timeout: 100 });
    const [first, second] = [start(circuit), start(circuit)];
    clock.advance(99);
    await first.succeed();
    clock.advance(99);
    await second.succeed();
    expect(second.outcome).toEqual({ value: 'ok' });
  });

  test('lets a caller leave at once, with its own reason', async () => {
    const { circuit } = setUp({ limit });
    const caller = new AbortController();
    const calls = [start(circuit), start(circuit, { signal: caller.signal }), start(circuit)];
    caller.abort('left');
    await settled();
    expect(calls[1].outcome).toEqual({ error: 'left' });
    await calls[0].succeed();
    expect(started(calls)).toEqual([true, false, true]);
  });

  test('gives a caller its own reason also when the same abort opens the circuit', async () => {
    const { circuit } = setUp({ ...TOUCHY, limit });
    const caller = new AbortController();
    const calls = [start(circuit, { signal: caller.signal }), start(circuit, { signal: caller.signal })];
    caller.abort(new DOMException('too slow', 'TimeoutError'));
    await settled();
    expect(calls[1].outcome.error).toBe(caller.signal.reason);
  });

  test('is refused as soon as the circuit opens', async () => {
    const { circuit } = setUp({ ...TOUCHY, limit });
    const [first, ...waiters] = [start(circuit), start(circuit), start(circuit)];
    await first.fail();
    expect(waiters.map(({ outcome }) => outcome.error.code)).toEqual(['CIRCUIT_OPEN', 'CIRCUIT_OPEN']);
  });

  test("keeps each caller's async context", async () => {
    const { circuit } = setUp({ limit });
    const user = new AsyncLocalStorage();
    const calls = ['ada', 'bo', 'cy'].map((name) => user.run(name, () => circuit.run(async () => user.getStore())));
    expect(await Promise.all(calls)).toEqual(['ada', 'bo', 'cy']);
  });

  test('strands no place when a state listener sends away the caller who is being served', async () => {
    const { circuit, clock } = setUp({ ...TOUCHY, limit: { ...limit, rate: { calls: 1, per: 5_000 } } });
    circuit.hold('closed');
    await fail(circuit);
    clock.advance(1_000);
    circuit.hold('closed', { for: 4_000 });
    const caller = new AbortController();
    const waiter = start(circuit, { signal: caller.signal });
    circuit.on('state', () => caller.abort('left'));
    clock.advance(4_000);
    await settled();
    expect([waiter.outcome, circuit.snapshot().inFlight]).toEqual([{ error: 'left' }, 0]);
  });
});

describe('rate', () => {
  const rate = { calls: 2, per: 1_000 };

  test('lets at most so many calls start within any stretch of that length', async () => {
    const { circuit, clock } = setUp({ limit: { rate } });
    const admittedAt = [];
    for (const at of [0, 900, 999, 1_000, 1_899, 1_900]) {
      clock.advance(at - clock.now());
      if (start(circuit).started) admittedAt.push(at);
    }
    expect(admittedAt).toEqual([0, 900, 1_000, 1_900]);
    await expect(succeed(circuit)).rejects.toThrow('limit.rate (2 in 1000 ms) is reached');
  });

  test('wakes waiting callers as the quota frees', async () => {
    const { circuit, clock } = setUp({ limit: { rate, waiting: 9 } });
    const calls = Array.from({ length: 5 }, () => start(circuit));
    const counts = [];
    for (const ms of [999, 1, 1_000]) {
      clock.advance(ms);
      await settled();
      counts.push(started(calls).filter(Boolean).length);
    }
    expect(counts).toEqual([2, 4, 5]);
  });
});

import { AsyncLocalStorage } from 'node:async_hooks';
import { describe, expect, test } from 'vitest';
import { errorOf, fail, record, settled, setUp, setUpHalfOpen, start, succeed, TOUCHY } from '../support/circuit.js';

const waiters = (circuit, count) => Array.from({ length: count }, () => start(circuit, { wait: true }));
const started = (calls) => calls.map((call) => call.started);

async function setUpOpen(options = {}) {
  const world = setUp({ ...TOUCHY, ...options });
  await fail(world.circuit);
  return world;
}

describe('wait', () => {
  test('holds calls through an outage, and makes the first of them probes, in order', async () => {
    const { circuit, clock } = await setUpOpen({ timeout: 500 });
    const calls = waiters(circuit, 6);
    clock.advance(999);
    await settled();
    expect(circuit.snapshot()).toMatchObject({ waiting: 6, totals: { refused: 0 } });

    clock.advance(1);
    await settled();
    expect(started(calls)).toEqual([true, false, false, false, false, false]);
    for (const call of calls.slice(0, 3)) await call.succeed();
    expect(circuit.state).toBe('closed');
    expect(started(calls)).toEqual([true, true, true, true, true, false]);
  });

  test('runs the health check before it risks a call', async () => {
    const answers = [false, true];
    const { circuit, clock } = await setUpOpen({ healthCheck: () => answers.shift() });
    const [call] = waiters(circuit, 1);
    for (const isStarted of [false, true]) {
      clock.advance(1_000);
      await settled();
      expect(call.started).toBe(isStarted);
    }
  });

  test('is paced in a circuit that never opened, while live calls are not', async () => {
    const { circuit } = setUp();
    const calls = waiters(circuit, 4);
    const live = Array.from({ length: 20 }, () => start(circuit));
    await settled();
    expect(started(calls)).toEqual([true, true, false, false]);
    expect(started(live)).not.toContain(false);
  });

  test('gets a place after live calls that wait for one, but is not starved by them', async () => {
    const { circuit } = setUp({ limit: { concurrency: 1, waiting: 100 } });
    const order = [];
    const call = (name, options?) => circuit.run(() => order.push(name), options);
    await Promise.all([
      call('live'),
      call('waiting', { wait: true }),
      ...Array.from({ length: 30 }, () => call('live')),
    ]);
    expect(order.indexOf('waiting')).toBeGreaterThan(5);
    expect(order.indexOf('waiting')).toBeLessThan(15);
  });

  test('does not crowd live calls out of a fixed limit', async () => {
    const { circuit, clock } = setUp({ limit: { concurrency: 12 } });
    const work = () => new Promise((resolve) => clock.setTimeout(resolve, 10));
    for (let call = 0; call < 2_000; call++) void circuit.run(work, { wait: true });
    const refusals = [];
    for (let tick = 0; tick < 100; tick++) {
      if (tick % 5 === 0) for (const _ of [1, 2, 3]) circuit.run(work).catch(() => refusals.push(tick));
      await settled();
      clock.advance(10);
      await settled();
    }
    expect(circuit.snapshot().inFlight).toBeGreaterThan(4);
    expect(refusals.filter((tick) => tick > 50)).toEqual([]);
  });

  test('with a number gives the refusal after that long, and so the fallback', async () => {
    const { circuit, clock } = await setUpOpen();
    const refusals = record(circuit, 'refusal');
    const call = start(circuit, { wait: 300, fallback: (error) => error.code });
    clock.advance(299);
    await settled();
    expect(call.outcome).toBeUndefined();
    clock.advance(1);
    await settled();
    expect(call.outcome).toEqual({ value: 'CIRCUIT_OPEN' });
    expect(refusals).toHaveLength(1);
    expect(clock.timers).toBeLessThanOrEqual(1);
  });

  test('that runs out in a closed circuit gives CIRCUIT_BUSY', async () => {
    const { circuit, clock } = setUp();
    waiters(circuit, 2);
    const error = errorOf(circuit.run(() => 'ok', { wait: 50 }));
    clock.advance(50);
    expect(await error).toMatchObject({ code: 'CIRCUIT_BUSY', message: expect.stringContaining('50 ms') });
  });

  test('ends with an abort or a dispose, and leaves no timer', async () => {
    const { circuit, clock } = setUp();
    circuit.hold('open');
    const caller = new AbortController();
    const aborted = errorOf(circuit.run(() => 'ok', { wait: 5_000, signal: caller.signal }));
    const disposed = errorOf(circuit.run(() => 'ok', { wait: true }));
    caller.abort('enough');
    expect(await aborted).toBe('enough');
    await circuit.dispose();
    expect((await disposed).code).toBe('CIRCUIT_DISPOSED');
    expect(clock.timers).toBe(0);
  });

  test('works for acquire, protect and proxy, each in its own async context', async () => {
    const { circuit } = setUp();
    const storage = new AsyncLocalStorage();
    const who = () => storage.getStore();
    circuit.hold('open');
    const answers = Promise.all([
      storage.run('a', () => circuit.acquire({ wait: true }).then((permit) => permit.done('success') ?? who())),
      storage.run('b', circuit.protect(who, { wait: true })),
      storage.run('c', () => circuit.proxy({ who }, { who: { wait: true } }).who()),
    ]);
    circuit.release();
    expect(await answers).toEqual(['a', 'b', 'c']);
  });

  test('inside a probe does not wait for that probe', async () => {
    const { circuit } = await setUpHalfOpen();
    const inner = () => circuit.whenAdmitting().then(() => circuit.run(() => 'ok', { wait: true }));
    expect(await circuit.run(inner)).toBe('ok');
  });

  test('is refused at once behind 100,000 others', async () => {
    const { circuit } = setUp();
    circuit.hold('open');
    for (let call = 0; call < 100_000; call++) void circuit.run(() => 'ok', { wait: true });
    expect((await errorOf(circuit.run(() => 'ok', { wait: true }))).message).toContain('100000 callers are waiting');
    expect((await errorOf(circuit.whenAdmitting())).code).toBe('CIRCUIT_BUSY');
  });

  test.each([-1, Number.NaN, '5s'])('of %s is refused by its path', async (wait) => {
    expect((await errorOf(setUp().circuit.run(() => 'ok', { wait }))).path).toBe('wait');
  });
});

describe('whenAdmitting', () => {
  function watch(circuit) {
    const watcher = { isResolved: false };
    circuit.whenAdmitting().then(() => Object.assign(watcher, { isResolved: true }));
    return watcher;
  }

  test('resolves when a probe is wanted, and leaves that turn free', async () => {
    const { circuit, clock } = await setUpOpen();
    const watcher = watch(circuit);
    clock.advance(999);
    await settled();
    expect(watcher.isResolved).toBe(false);
    clock.advance(1);
    await settled();
    expect(watcher.isResolved).toBe(true);
    await succeed(circuit);
  });

  test("waits for room under the pacer's limit", async () => {
    const { circuit } = setUp();
    const calls = [];
    for (const _ of [1, 2]) {
      await circuit.whenAdmitting();
      calls.push(start(circuit));
    }
    const watcher = watch(circuit);
    await settled();
    expect(watcher.isResolved).toBe(false);
    await calls[0].succeed();
    expect(watcher.isResolved).toBe(true);
  });

  test("rejects with its signal's reason", async () => {
    const { circuit } = await setUpOpen();
    const caller = new AbortController();
    const error = errorOf(circuit.whenAdmitting({ signal: caller.signal }));
    caller.abort('enough');
    expect(await error).toBe('enough');
    expect(circuit.snapshot().waiting).toBe(0);
  });
});

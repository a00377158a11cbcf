import { createHosts } from 'recloser';
import { describe, expect, test, vi } from 'vitest';
import { CircuitContract } from '../../dist/circuit/contract.js';
import {
  errorOf,
  fail,
  httpError,
  outage,
  record,
  settled,
  setUp,
  setUpHalfOpen,
  start,
  succeed,
} from '../support/circuit.js';
import { fleet } from '../support/fleet.js';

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

describe('a health check that keeps failing', () => {
  const moved = () => new Response(null, { status: 404 });
  const gapsOf = (times) => times.slice(1).map((time, index) => time - times[index]);

  /** A circuit that opened at the time 0. While `service.error` is set, calls fail with it. */
  async function opened(options = {}) {
    const { circuit, clock } = setUp({ healthCheck: moved, ...options });
    await fail(circuit, 5);
    const service = { error: undefined, calls: [] };
    const action = ({ host }) => {
      service.calls.push(clock.now());
      return service.error ? Promise.reject(service.error) : host;
    };
    async function pass(ms, isCalling = true) {
      for (let left = ms; left > 0; left -= 250) {
        clock.advance(250);
        await settled();
        if (isCalling) circuit.run(action).catch(() => {});
        await settled();
      }
    }
    return { circuit, service, action, pass, errors: record(circuit, 'error') };
  }

  test.each([
    ['one host', () => ({})],
    ['three hosts', () => ({ hosts: createHosts(['a', 'b', 'c']), healthCheck: ({ host }) => host && moved() })],
  ])('is skipped after 10 s, and reported once calls are served (%s)', async (_, options) => {
    const { circuit, service, pass, errors } = await opened(options());
    await pass(10_000);
    expect([service.calls, errors]).toEqual([[], []]);
    await pass(1_000);
    expect(circuit.state).toBe('closed');
    expect(errors).toMatchObject([{ code: 'HEALTH_CHECK_WRONG', cause: { status: 404 } }]);
    expect(circuit.snapshot().counts.failures).toBe(0);
  });

  test('lets one call through in each 10 s of a long outage, and is not reported if it was right', async () => {
    const { circuit, service, pass, errors } = await opened({ healthCheck: () => !service.error });
    service.error = outage;
    await pass(400_000);
    expect(service.calls.length).toBeGreaterThan(38);
    expect(gapsOf(service.calls).filter((gap) => gap < 8_000 || gap > 10_000)).toEqual([]);
    service.error = undefined;
    await pass(10_000);
    expect([circuit.state, errors]).toEqual(['closed', []]);
  });

  test.each([
    ['a Retry-After', {}, httpError(503, { 'retry-after': '60' })],
    ["the user's own cooldown", { cooldown: 60_000 }, outage],
  ])('does not shorten %s', async (_, options, error) => {
    const { service, pass } = await opened(options);
    service.error = error;
    await pass(181_000);
    expect(Math.min(...gapsOf(service.calls))).toBe(60_000);
  });

  test('is never skipped by work that needs it, and such work keeps no waiting call from probing', async () => {
    const { circuit, service, action, pass } = await opened();
    const contract = new CircuitContract(circuit, { needsHealthCheck: true });
    const { signal } = new AbortController();
    const replay = vi.fn((permit) => permit.withdraw());
    Promise.resolve(contract.inBackground(signal)()).then(replay);
    await pass(200_000, false);
    expect(await contract.permit(signal)).toBeUndefined();
    expect(replay).not.toHaveBeenCalled();

    circuit.run(action, { wait: true });
    await settled();
    expect([service.calls, replay.mock.calls.length]).toEqual([[200_000], 1]);
  });

  test('is skipped by a fleet as often as by one process', async () => {
    const { start, service, pass, states, processes } = fleet({ healthCheck: moved });
    await start(4, 100);
    service.isUp = false;
    await pass(60_000);
    const times = service.calls.filter(({ at }) => at > 2_000).map(({ at }) => at);
    expect(times).toHaveLength(7);
    expect(gapsOf(times).filter((gap) => gap < 7_900 || gap > 10_000)).toEqual([]);
    service.isUp = true;
    await pass(10_000);
    expect(states()).toEqual(['closed']);
    expect(processes.flatMap(({ errors }) => errors)).toMatchObject([{ code: 'HEALTH_CHECK_WRONG' }]);
  });
});

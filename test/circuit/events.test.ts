import { expect, test, vi } from 'vitest';
import {
  errorOf,
  fail,
  httpError,
  record,
  settled,
  setUp,
  setUpHalfOpen,
  start,
  succeed,
  TOUCHY,
} from '../support/circuit.js';

test('an outage is told as state changes with reasons, verdicts and refusals', async () => {
  const { circuit, clock } = setUp({ ...TOUCHY, probes: { calls: 1 } });
  const [changes, calls, refusals] = ['state', 'call', 'refusal'].map((name) => record(circuit, name));
  await fail(circuit);
  const refusal = await errorOf(succeed(circuit));
  clock.advance(1_000);
  await circuit.run(() => clock.advance(25));

  expect(changes).toEqual([
    { from: 'closed', to: 'open', reason: 'a call failed' },
    { from: 'open', to: 'half-open', reason: 'the cooldown ended' },
    { from: 'half-open', to: 'closed', reason: 'a probe succeeded' },
  ]);
  expect(calls).toMatchObject([
    { verdict: 'failure', duration: 0, probe: false },
    { verdict: 'success', duration: 25, probe: true },
  ]);
  expect(refusals).toEqual([refusal]);
});

test('on returns the way to stop that one listener', async () => {
  const { circuit } = setUp();
  const listener = vi.fn();
  const stop = circuit.on('call', listener);
  circuit.on('call', listener);
  stop();
  stop();
  await succeed(circuit);
  expect(listener).toHaveBeenCalledOnce();
});

test('a listener that throws or rejects changes no result, stops no other listener, and is reported', async () => {
  const { circuit } = setUp();
  const errors = record(circuit, 'error');
  circuit.on('error', () => {
    throw 'again';
  });
  circuit.on('call', () => {
    throw 'thrown';
  });
  circuit.on('call', () => Promise.reject('rejected'));
  const calls = record(circuit, 'call');
  expect(await circuit.run(() => 'ok')).toBe('ok');
  await settled();
  expect([errors, calls.length]).toEqual([['thrown', 'rejected'], 1]);
});

test('when a listener changes the state, every listener hears the changes in the order they happened', async () => {
  const { circuit } = setUp(TOUCHY);
  circuit.on('state', ({ to }) => to === 'open' && circuit.reset());
  const changes = record(circuit, 'state');
  await fail(circuit);
  expect([changes.map(({ to }) => to), circuit.state]).toEqual([['open', 'closed'], 'closed']);
});

test('a listener that probes as the circuit turns half-open takes the one lease', async () => {
  const { circuit } = await setUpHalfOpen();
  const calls = [];
  circuit.on('state', () => calls.push(start(circuit)));
  calls.push(start(circuit));
  expect(calls.map(({ started }) => started)).toEqual([true, false]);
});

test('a snapshot is plain data of one moment', async () => {
  const { circuit, clock } = setUp({ trip: { consecutive: 2 }, cooldown: 1_000 });
  const running = start(circuit);
  await succeed(circuit);
  await fail(circuit, 2, httpError(503));
  await errorOf(succeed(circuit));
  clock.advance(300);
  const snapshot = circuit.snapshot();
  await running.succeed();
  expect(JSON.parse(JSON.stringify(snapshot))).toMatchObject({
    name: 'orders',
    state: 'open',
    reason: '2 failures in a row',
    age: 300,
    retryAfter: 700,
    counts: { successes: 1, failures: 2, streak: 2 },
    lastFailure: { name: 'Error', status: 503 },
    inFlight: 1,
    waiting: 0,
    totals: { success: 1, failure: 2, throttled: 0, ignore: 0, refused: 1 },
  });
});

test('a listener that comes while a call is running hears of it, with its whole duration', async () => {
  const { circuit, clock } = setUp();
  const call = start(circuit);
  clock.advance(70);
  const calls = record(circuit, 'call');
  clock.advance(7);
  await call.succeed();
  expect(calls).toEqual([{ verdict: 'success', duration: 77, probe: false }]);
});

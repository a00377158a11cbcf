import { createCircuit } from 'recloser';
import { expect, test } from 'vitest';
import { CircuitContract, observe } from '../../dist/circuit/contract.js';
import { errorOf, fail, record, setUp, setUpHalfOpen, start, succeed, TOUCHY } from '../support/circuit.js';
import { seededClock } from '../support/clock.js';

const admit = (circuit) => new CircuitContract(circuit).inBackground(new AbortController().signal)();

test('a withdrawn attempt frees its place, its lease and its quota, and leaves no trace', async () => {
  const { circuit } = await setUpHalfOpen({ limit: { rate: { calls: 1, per: 1_000 } } });
  const before = circuit.snapshot();
  const calls = record(circuit, 'call');
  admit(circuit).withdraw();
  expect(circuit.snapshot()).toEqual(before);
  expect(calls).toEqual([]);
  await succeed(circuit);
});

test('the failure of suspect work is counted and reported, but opens nothing unless it says trip', async () => {
  const { circuit } = setUp({ ...TOUCHY, classify: ({ value }) => value });
  const failSuspect = (judgement) => admit(circuit).run(() => judgement, { number: 2, presumedBlame: 'entry' });
  expect(await failSuspect('failure')).toMatchObject({ judgement: { verdict: 'failure', blame: 'entry' }, number: 2 });
  expect(circuit.snapshot()).toMatchObject({ state: 'closed', totals: { failure: 1 } });
  await failSuspect({ verdict: 'failure', trip: true });
  expect(circuit.state).toBe('open');
});

test('an aborted attempt ends with the reason, and is no verdict', async () => {
  const { circuit } = setUp(TOUCHY);
  const permit = admit(circuit);
  const result = permit.run(() => new Promise(() => {}));
  permit.abort('closing');
  expect((await result).outcome).toEqual({ error: 'closing' });
  expect(circuit.snapshot()).toMatchObject({ state: 'closed', totals: { ignore: 1 } });
});

test('each observer hears each result and refusal, until it stops observing', async () => {
  const { circuit } = setUp(TOUCHY);
  const heard = [[], []];
  const stops = heard.map((list) =>
    observe(circuit, () => (result) => list.push(result.judgement?.verdict ?? result.outcome.error.code)),
  );
  await succeed(circuit);
  stops[0]();
  await fail(circuit);
  await errorOf(circuit.run(() => 'ok'));
  expect(heard).toEqual([['success'], ['success', 'failure', 'CIRCUIT_OPEN']]);
});

test('a wait signal ends a wait for a place, but not an attempt in flight', async () => {
  const { circuit } = setUp({ limit: { concurrency: 1, waiting: 1 } });
  const controller = new AbortController();
  const call = (action) => new CircuitContract(circuit).call(action, { waitSignal: controller.signal });
  let answer = (_) => {};
  const running = call(
    () =>
      new Promise((resolve) => {
        answer = resolve;
      }),
  );
  const waiting = errorOf(call(() => 'never'));
  controller.abort('left');
  answer('ok');
  expect([await running, await waiting]).toEqual(['ok', 'left']);
});

test('an overdue probe is judged before another caller can take its turn, though its timer is late', async () => {
  const clock = { ...seededClock(), setTimeout: () => undefined };
  const circuit = createCircuit({ name: 'orders', clock, ...TOUCHY, timeout: 100 });
  await fail(circuit);
  clock.advance(1_000);
  const probe = start(circuit);
  clock.advance(100);
  expect((await errorOf(circuit.run(() => 'ok'))).code).toBe('CIRCUIT_OPEN');
  expect(probe.context.signal.reason.code).toBe('CALL_TIMEOUT');
});

test("a probe's turn follows restartTimeout, but for no more than a second timeout", async () => {
  const { circuit, clock } = await setUpHalfOpen({ timeout: 100 });
  const probe = start(circuit);
  const turns = [];
  for (let step = 0; step < 4; step++) {
    clock.advance(60);
    probe.context.restartTimeout();
    turns.push(start(circuit).started);
  }
  expect(turns).toEqual([false, false, false, true]);
  expect(probe.context.signal.aborted).toBe(false);
});

test('a probe that ends overdue is judged once, also if its classifier looks at the circuit', async () => {
  const clock = seededClock();
  // Its timers never get a turn, as when the process is busy.
  const busy = { now: () => clock.now(), setTimeout: () => {}, clearTimeout: () => {} };
  const classify = () => void circuit.state;
  const { circuit } = setUp({ ...TOUCHY, clock: busy, classify });
  await fail(circuit);
  clock.advance(1_000);
  const probe = start(circuit);
  clock.advance(10_000);
  await probe.succeed();
  expect(probe.outcome.error).toMatchObject({ code: 'CALL_TIMEOUT' });
  expect(circuit.snapshot()).toMatchObject({ inFlight: 0, totals: { success: 0, failure: 2 } });
});

test('a promise whose then throws fails the call, and frees its place', async () => {
  const { circuit } = setUp({ timeout: false });
  const broken = Object.defineProperty(Promise.resolve(), 'then', { value: () => JSON.parse('') });
  await expect(circuit.run(() => broken)).rejects.toThrow(SyntaxError);
  expect(circuit.snapshot()).toMatchObject({ inFlight: 0, totals: { failure: 1 } });
});

test('a caller whose time runs out between its admission and its start gets its fallback', async () => {
  const { circuit } = setUp({ limit: { concurrency: 1, waiting: 1 } });
  const controller = new AbortController();
  const first = start(circuit);
  const second = start(circuit, { signal: controller.signal, fallback: () => 'fallback' });
  circuit.on('call', () => controller.abort(new DOMException('too late', 'TimeoutError')));
  await first.succeed();
  expect([second.started, second.outcome, circuit.snapshot().inFlight]).toEqual([false, { value: 'fallback' }, 0]);
});

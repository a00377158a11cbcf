import { CallTimeoutError, createCircuit } from 'recloser';
import { expect, test } from 'vitest';
import { settled, setUp, start } from '../support/circuit.js';

test.each([
  [undefined, undefined, 10_000],
  [500, undefined, 500],
  [500, 20, 20],
  [500, 2_000, 2_000],
  [false, 20, 20],
])(
  "with the circuit's timeout %s and the call's %s, the call and its signal end at %d ms",
  async (own, timeout, ms) => {
    const { circuit, clock } = setUp({ timeout: own });
    const call = start(circuit, { timeout });
    clock.advance(ms - 1);
    expect(call.context.signal.aborted).toBe(false);
    clock.advance(1);
    await settled();
    expect(call.outcome.error).toBeInstanceOf(CallTimeoutError);
    expect(call.outcome.error).toMatchObject({ code: 'CALL_TIMEOUT', circuit: 'orders', timeout: ms });
    expect(call.context.signal.reason).toBe(call.outcome.error);
  },
);

test('timeout: false lets a call take as long as it likes', async () => {
  const { circuit, clock } = setUp();
  const call = start(circuit, { timeout: false });
  clock.advance(86_400_000);
  await call.succeed();
  expect(call.outcome).toEqual({ value: 'ok' });
});

test('when one of ten calls times out only its signal aborts, and none ever aborts on success', async () => {
  const { circuit, clock } = setUp({ timeout: 100 });
  const hung = start(circuit);
  clock.advance(50);
  const others = Array.from({ length: 9 }, () => start(circuit));
  clock.advance(50);
  others.push(start(circuit));
  for (const call of others) await call.succeed();
  clock.advance(1_000);
  expect(hung.context.signal.aborted).toBe(true);
  expect(others.map(({ context, outcome }) => [context.signal.aborted, outcome.value])).toEqual(
    Array(10).fill([false, 'ok']),
  );
});

test('calls share one timer, and each still ends at its own deadline, also after the timeout is shortened', () => {
  const { circuit, clock } = setUp({ timeout: 100 });
  const ends = [];
  const hang = () => start(circuit).context.signal.addEventListener('abort', () => ends.push(clock.now()));
  for (let call = 0; call < 3; call++) {
    hang();
    clock.advance(10);
  }
  expect(clock.timers).toBe(1);
  circuit.configure({ timeout: 5 });
  hang();
  clock.advance(100);
  expect(ends).toEqual([35, 100, 110, 120]);
});

test('a timed-out call is one failure, whatever it ends with later', async () => {
  const { circuit, clock } = setUp({ timeout: 100 });
  const [first, second] = [start(circuit), start(circuit)];
  clock.advance(100);
  await first.succeed();
  await second.fail();
  expect(circuit.snapshot()).toMatchObject({ inFlight: 0, totals: { success: 0, failure: 2 } });
});

test('a paused timeout does not run, and a restarted one runs in full', () => {
  const { circuit, clock } = setUp({ timeout: 100 });
  const { signal, pauseTimeout, restartTimeout } = start(circuit).context;
  clock.advance(60);
  pauseTimeout();
  clock.advance(5_000);
  restartTimeout();
  clock.advance(99);
  expect(signal.aborted).toBe(false);
  clock.advance(1);
  expect(signal.aborted).toBe(true);
});

test.each([
  ["the call's timeout", () => ({ timeout: 5 })],
  ['AbortSignal.timeout', () => ({ signal: AbortSignal.timeout(5) })],
])('a hung service opens the circuit though its callers give up early, by %s', async (_, options) => {
  const circuit = createCircuit({ name: 'orders', timeout: 600_000, cooldown: 600_000 });
  await Promise.allSettled(Array.from({ length: 5 }, () => circuit.run(() => new Promise(() => {}), options())));
  expect(circuit.state).toBe('open');
});

test("windows, slow calls and the cooldown all follow the circuit's own clock", async () => {
  const hour = 3_600_000;
  const slow = { slowerThan: hour, ratio: 1, minCalls: 2, window: 10 * hour };
  const { circuit, clock } = setUp({ timeout: false, trip: { slow }, cooldown: hour });
  const slowCall = () => circuit.run(() => clock.advance(2 * hour));
  await slowCall();
  clock.advance(10 * hour);
  await slowCall();
  expect(circuit.state).toBe('closed');
  await slowCall();
  expect(circuit.state).toBe('open');
  clock.advance(hour);
  expect(circuit.state).toBe('half-open');
});

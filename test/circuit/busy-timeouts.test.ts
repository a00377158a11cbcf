// The calls of a busy circuit share a timer and a look-up of the real clock. Neither may change a timeout.
import { createCircuit } from 'recloser';
import { expect, onTestFinished, test, vi } from 'vitest';
import { errorOf } from '../support/circuit.js';

const stall = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
const hang = () => new Promise(() => {});

async function busyCircuit(options) {
  const circuit = createCircuit({ name: 'orders', ...options });
  for (let count = 0; count < 100; count++) await circuit.run(async () => {});
  await circuit.run(async () => {}, { timeout: 60_000 });
  return circuit;
}

test('a timeout counts in full, though the process stood still just before the call', async () => {
  const circuit = await busyCircuit({ timeout: 2_000 });
  stall(500);
  const start = performance.now();
  expect(await errorOf(circuit.run(hang))).toMatchObject({ code: 'CALL_TIMEOUT' });
  expect(performance.now() - start).toBeGreaterThanOrEqual(2_000);
});

test('a call of a busy circuit still times out after the circuit is disposed of', async () => {
  const circuit = await busyCircuit({ timeout: 2_000 });
  const call = errorOf(circuit.run(hang));
  await circuit.dispose();
  expect(await call).toMatchObject({ code: 'CALL_TIMEOUT' });
});

test('fake timers that take over from a busy circuit get an exact timeout', async () => {
  const circuit = await busyCircuit();
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const ended = vi.fn();
  circuit.run(hang).catch(ended);
  await vi.advanceTimersByTimeAsync(9_999);
  expect(ended).not.toHaveBeenCalled();
  await vi.advanceTimersByTimeAsync(1);
  expect(ended).toHaveBeenCalledOnce();
});

test("a listener hears a call's exact duration, however busy the circuit is", async () => {
  const circuit = await busyCircuit();
  const durations = [];
  circuit.on('call', ({ duration }) => durations.push(duration));
  stall(500);
  const start = performance.now();
  await circuit.run(async () => stall(5));
  expect(durations[0]).toBeGreaterThanOrEqual(4);
  expect(durations[0]).toBeLessThanOrEqual(performance.now() - start);
});

test('a timeout that has just been lowered is not held up by an earlier call with the longer one', async () => {
  const circuit = createCircuit({ name: 'orders', timeout: 3_600_000 });
  for (let round = 0; round < 50; round++) await Promise.all([1, 2, 3].map(() => circuit.run(async () => {})));
  const earlier = new AbortController();
  onTestFinished(() => earlier.abort());
  void errorOf(circuit.run(hang, { signal: earlier.signal }));
  circuit.configure({ timeout: 2_000 });
  expect(await errorOf(circuit.run(hang))).toMatchObject({ code: 'CALL_TIMEOUT' });
  expect(circuit.snapshot().totals.failure).toBe(1);
});

test('a fake `performance` that takes over from a busy circuit is followed, though the timers stay real', async () => {
  const circuit = await busyCircuit();
  circuit.hold('open', { for: 60_000 });
  vi.useFakeTimers({ toFake: ['performance'] });
  onTestFinished(() => void vi.useRealTimers());
  vi.advanceTimersByTime(60_000);
  expect(circuit.state).toBe('closed');
});

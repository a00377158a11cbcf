import { expect, test, vi } from 'vitest';
import { fail, outage, record, setUp, succeed, TOUCHY } from '../support/circuit.js';

test('classify gets the value or the error, and undefined takes the default', async () => {
  const classify = vi.fn();
  const { circuit } = setUp({ classify });
  await succeed(circuit);
  await fail(circuit);
  expect(classify.mock.calls).toStrictEqual([[{ value: 'ok' }], [{ error: outage }]]);
  expect(circuit.snapshot().totals).toMatchObject({ success: 1, failure: 1 });
});

test('a value classed as a failure counts as one, and is returned as it is', async () => {
  const { circuit } = setUp({ ...TOUCHY, classify: () => 'failure' });
  expect(await circuit.run(() => 'empty')).toBe('empty');
  expect(circuit.state).toBe('open');
});

test('an error thrown before any promise is made is a failure like any other', async () => {
  const { circuit } = setUp(TOUCHY);
  await expect(
    circuit.run(() => {
      throw outage;
    }),
  ).rejects.toBe(outage);
  expect(circuit.snapshot()).toMatchObject({ state: 'open', inFlight: 0 });
});

test('trip: true opens the circuit at once', async () => {
  const { circuit } = setUp({ classify: () => ({ verdict: 'failure', trip: true }) });
  await fail(circuit);
  expect(circuit.state).toBe('open');
});

test.each([NaN, -5, null])('a retryAfter of %s does not cost the verdict beside it', async (retryAfter) => {
  const { circuit } = setUp({ ...TOUCHY, classify: () => ({ verdict: 'failure', retryAfter }) });
  await succeed(circuit);
  expect(circuit.snapshot()).toMatchObject({ state: 'open', retryAfter: 1_000 });
});

test.each([
  [
    'throws',
    () => {
      throw new Error('a bug');
    },
    'a bug',
  ],
  [
    'gives no verdict that exists',
    () => 'fail',
    'classify() is "fail"; give one of success, failure, throttled, ignore',
  ],
])('a classifier that %s changes no result, and is reported', async (_, classify, message) => {
  const { circuit } = setUp({ classify });
  const errors = record(circuit, 'error');
  await succeed(circuit);
  await fail(circuit);
  expect(errors.map((error) => error.message)).toEqual([message, message]);
  expect(circuit.snapshot().totals).toMatchObject({ success: 1, failure: 1 });
});

test("another circuit's refusal inside a call is no verdict", async () => {
  const { circuit } = setUp(TOUCHY);
  const inner = setUp({ name: 'stock' }).circuit;
  inner.hold('open');
  await expect(circuit.run(() => succeed(inner))).rejects.toMatchObject({ circuit: 'stock' });
  expect(circuit.state).toBe('closed');
});

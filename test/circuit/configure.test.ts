import { expect, test } from 'vitest';
import { fail, settled, setUp, setUpHalfOpen, start, succeed, TOUCHY } from '../support/circuit.js';

test('a new threshold applies to the calls already counted', async () => {
  const rate = { ratio: 1, minCalls: 10, window: 10_000 };
  const { circuit } = setUp({ trip: { rate } });
  await fail(circuit, 3);
  circuit.configure({ trip: { rate: { ...rate, minCalls: 4 } } });
  await fail(circuit);
  expect(circuit.state).toBe('open');
});

test('the state, counts, remaining cooldown and probe results are kept', async () => {
  const { circuit, clock } = setUp(TOUCHY);
  await fail(circuit);
  clock.advance(400);
  circuit.configure({ trip: { consecutive: 9 }, cooldown: 60_000 });
  expect(circuit.snapshot()).toMatchObject({ state: 'open', retryAfter: 600, counts: { failures: 1 } });
  clock.advance(600);
  await succeed(circuit, 2);
  circuit.configure({ trip: { consecutive: 5 } });
  expect(circuit.snapshot()).toMatchObject({ state: 'half-open', probes: { passed: 2 } });
  await fail(circuit);
  expect(circuit.snapshot().retryAfter).toBe(60_000);
});

test('asking for no more probes than have passed closes the circuit', async () => {
  const { circuit } = await setUpHalfOpen();
  await succeed(circuit, 2);
  circuit.configure({ probes: { calls: 2 } });
  expect(circuit.state).toBe('closed');
});

test('a raised limit admits waiting callers at once', async () => {
  const { circuit } = setUp({ limit: { concurrency: 1, waiting: 1 } });
  const [, waiter] = [start(circuit), start(circuit)];
  circuit.configure({ limit: { concurrency: 2 } });
  await settled();
  expect(waiter.started).toBe(true);
});

test('a changed quota counts the calls that have started', async () => {
  const { circuit } = setUp({ limit: { rate: { calls: 5, per: 1_000 } } });
  await succeed(circuit, 2);
  circuit.configure({ limit: { rate: { calls: 3, per: 1_000 } } });
  expect([start(circuit).started, start(circuit).started]).toEqual([true, false]);
});

test('one bad option changes none', async () => {
  const { circuit } = setUp(TOUCHY);
  expect(() => circuit.configure({ trip: { consecutive: 9 }, timeout: -1 })).toThrow('timeout is -1');
  await fail(circuit);
  expect(circuit.state).toBe('open');
});

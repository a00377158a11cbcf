import { expect, test } from 'vitest';
import { fail, record, setUp, setUpHalfOpen, start, succeed, TOUCHY } from '../support/circuit.js';

test('held open, a circuit refuses calls with the reason until it is released', async () => {
  const { circuit, clock } = setUp();
  const changes = record(circuit, 'state');
  circuit.hold('open', { reason: 'migration' });
  clock.advance(86_400_000);
  await expect(succeed(circuit)).rejects.toThrow('Circuit "orders" is held open: migration');
  circuit.release();
  await succeed(circuit);
  expect(changes).toEqual([
    { from: 'closed', to: 'open', reason: 'migration' },
    { from: 'open', to: 'closed', reason: 'the hold was released' },
  ]);
});

test('a hold for a time ends at its deadline', async () => {
  const { circuit, clock } = setUp();
  circuit.hold('open', { for: 5_000 });
  clock.advance(4_999);
  await expect(succeed(circuit)).rejects.toMatchObject({ retryAfter: 1 });
  expect(circuit.snapshot().hold).toEqual({ timeLeft: 1, overrides: 'closed' });
  clock.advance(1);
  expect(start(circuit).started).toBe(true);
});

test('held closed, a circuit lets all through, reports what it would have done, and does it on release', async () => {
  const { circuit } = setUp(TOUCHY);
  const [changes, overridden] = [record(circuit, 'state'), record(circuit, 'overridden')];
  circuit.hold('closed');
  await fail(circuit, 5);
  expect([changes, overridden]).toEqual([[], [{ from: 'closed', to: 'open', reason: 'a call failed' }]]);
  expect(circuit.snapshot()).toMatchObject({ state: 'closed', hold: { overrides: 'open' }, totals: { failure: 5 } });
  circuit.release();
  expect(circuit.state).toBe('open');
});

test('a service that recovers beneath a hold is closed on release', async () => {
  const { circuit } = await setUpHalfOpen();
  circuit.hold('closed');
  await succeed(circuit, 3);
  circuit.release();
  expect(circuit.state).toBe('closed');
});

test('a hold that runs out announces no opening whose cooldown ended beneath it', async () => {
  const { circuit, clock } = setUp(TOUCHY);
  circuit.hold('closed', { for: 5_000 });
  await fail(circuit);
  const changes = record(circuit, 'state');
  clock.advance(9_000);
  expect(circuit.state).toBe('half-open');
  expect(changes).toEqual([{ from: 'closed', to: 'half-open', reason: 'the hold ran out' }]);
});

test('reset closes the circuit, and forgets its counts, its grown cooldown and the calls in flight', async () => {
  const { circuit, clock } = setUp({ trip: { consecutive: 2 }, cooldown: { factor: 2, jitter: 0 } });
  await fail(circuit, 2);
  clock.advance(1_000);
  await fail(circuit);
  circuit.reset();
  const late = start(circuit);
  await fail(circuit);
  circuit.reset();
  await late.fail();
  expect(circuit.snapshot()).toMatchObject({ state: 'closed', counts: { failures: 0 }, lastFailure: undefined });
  await fail(circuit, 2);
  expect(circuit.snapshot().retryAfter).toBe(200);
});

test('reset leaves a hold in force', () => {
  const { circuit } = setUp();
  circuit.hold('open');
  circuit.reset();
  expect(circuit.state).toBe('open');
});

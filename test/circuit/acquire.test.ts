import { expect, test } from 'vitest';
import { httpError, setUp, setUpHalfOpen, TOUCHY } from '../support/circuit.js';

test('a permit holds a place until done, and only its first verdict counts', async () => {
  const { circuit } = setUp({ ...TOUCHY, limit: { concurrency: 1 } });
  const { done, signal } = await circuit.acquire();
  await expect(circuit.acquire()).rejects.toMatchObject({ code: 'CIRCUIT_BUSY' });
  done('success');
  done('failure');
  expect(circuit.snapshot()).toMatchObject({ state: 'closed', inFlight: 0, totals: { success: 1, failure: 0 } });
  expect(signal.aborted).toBe(false);
});

test("done takes a whole judgement, and an error to be the refusals' cause", async () => {
  const { circuit } = setUp();
  (await circuit.acquire()).done({ verdict: 'failure', trip: true, retryAfter: 9_000 }, httpError(503));
  await expect(circuit.acquire()).rejects.toMatchObject({ retryAfter: 9_000, cause: { status: 503 } });
});

test('a permit that outlasts its timeout is a failure, and keeps its place until done', async () => {
  const { circuit, clock } = setUp();
  const permit = await circuit.acquire({ timeout: 50 });
  clock.advance(50);
  expect([permit.signal.reason.code, circuit.snapshot().inFlight]).toEqual(['CALL_TIMEOUT', 1]);
  permit.done('success');
  expect(circuit.snapshot()).toMatchObject({ inFlight: 0, totals: { success: 0, failure: 1 } });
});

test('a caller who aborts before the permit arrives leaves no place taken', async () => {
  const { circuit } = setUp();
  const caller = new AbortController();
  const permit = circuit.acquire({ signal: caller.signal });
  caller.abort('left');
  await expect(permit).rejects.toBe('left');
  expect(circuit.snapshot().inFlight).toBe(0);
});

test('permits serve as probes', async () => {
  const { circuit } = await setUpHalfOpen({ probes: { calls: 1 } });
  const permit = await circuit.acquire();
  await expect(circuit.acquire()).rejects.toMatchObject({ code: 'CIRCUIT_OPEN' });
  permit.done('success');
  expect(circuit.state).toBe('closed');
});

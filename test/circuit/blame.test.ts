import { createCircuit, createCircuitGroup, createHosts } from 'recloser';
import { expect, test } from 'vitest';
import { observe } from '../../dist/circuit/contract.js';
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
  TOUCHY,
} from '../support/circuit.js';

function blamesOf(circuit) {
  const blames = [];
  observe(circuit, () => (result) => blames.push(result.judgement?.blame));
  return blames;
}

test("one host's 503 is blamed on it, and does not open the circuit", async () => {
  const { circuit } = setUp({ ...TOUCHY, hosts: createHosts(['good', 'bad']) });
  const blames = blamesOf(circuit);
  const action = ({ host }) => (host === 'bad' ? Promise.reject(httpError(503)) : 'ok');
  for (let call = 0; call < 20; call++) await circuit.run(action).catch(() => {});
  expect([new Set(blames), circuit.state]).toEqual([new Set(['service', 'host']), 'closed']);
});

test('a 429 in a ramp is blamed on the load', async () => {
  const { circuit } = await setUpHalfOpen();
  await succeed(circuit, 3);
  const blames = blamesOf(circuit);
  expect(circuit.snapshot().pacer.ramping).toBe(true);
  await fail(circuit, 1, httpError(429));
  expect([blames, circuit.state]).toEqual([['load'], 'closed']);
});

test('a timeout in a stall is blamed on us, and counts against no host', async () => {
  const circuit = createCircuit({ name: 'orders', timeout: 20, hosts: createHosts(['a', 'b']) });
  const blames = blamesOf(circuit);
  const call = errorOf(circuit.run(({ host }) => host && new Promise(() => {}), { signal: AbortSignal.timeout(10) }));
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 500);
  await call;
  expect([blames, circuit.snapshot().hosts.map(({ totals }) => totals.failure)]).toEqual([['us'], [0, 0]]);
});

test('a stream that breaks off with a 503 is blamed on the service, since the pacer hears of no break', async () => {
  const { circuit } = setUp({ trip: { consecutive: 3 }, limit: { concurrency: 'auto' } });
  async function* breakOff() {
    yield 'first';
    throw httpError(503);
  }
  for (let call = 0; call < 3; call++) {
    const items = circuit.stream(breakOff);
    await items.next();
    await errorOf(items.next());
  }
  expect(circuit.state).toBe('open');
});

test('the run of a health check that shows it to be wrong counts against no host', async () => {
  const healthCheck = ({ host }) => Promise.reject(Object.assign(httpError(404), { host }));
  const { circuit, clock } = setUp({ ...TOUCHY, probes: { calls: 1 }, healthCheck, hosts: createHosts(['a', 'b']) });
  const errors = record(circuit, 'error');
  const failures = () => circuit.snapshot().hosts.map(({ totals }) => totals.failure);
  let failuresAtClosing: number[] | undefined;
  circuit.on('state', ({ to }) => {
    if (to === 'closed') failuresAtClosing = failures();
  });
  await fail(circuit);
  while (circuit.state !== 'closed') {
    clock.advance(1_000);
    await circuit.run(({ host }) => host).catch(() => {});
  }
  await settled();
  expect([errors, failures()]).toMatchObject([[{ name: 'HealthCheckError' }], failuresAtClosing]);
});

/** Leaves the operation "report" refused, at the start of a cooldown. */
async function refuseReports(circuit, clock) {
  while (!circuit.snapshot().refusedOperations) {
    clock.advance(1_000);
    await circuit.run(() => {}, { operation: 'order' });
    await errorOf(circuit.run(() => Promise.reject(outage), { operation: 'report' }));
  }
}

test.each([
  ['a reset', (circuit) => circuit.reset()],
  ['`refuseOperations: false`', (circuit) => circuit.configure({ refuseOperations: false })],
  ['five minutes without a call', (circuit, clock) => [clock.advance(300_000), circuit.snapshot()]],
])('a call that waits for a refused operation starts once that is forgotten after %s', async (_, forget) => {
  const { circuit, clock } = setUp({ cooldown: 600_000 });
  await refuseReports(circuit, clock);
  const call = start(circuit, { operation: 'report', wait: true });
  await settled();
  expect(call.started).toBe(false);
  forget(circuit, clock);
  await settled();
  expect(call.started).toBe(true);
});

test('calls that wait for a refused operation keep their order, and hold up no other waiting call', async () => {
  const { circuit, clock } = setUp({ cooldown: 1_000, limit: { concurrency: 1 } });
  await refuseReports(circuit, clock);
  const ran = [];
  for (const [index, operation] of ['report', 'report', 'order', 'report'].entries())
    void circuit.run(() => ran.push(index), { operation, wait: true });
  await settled();
  expect([ran, circuit.snapshot().waiting]).toEqual([[2], 3]);
  clock.advance(1_000);
  await settled();
  expect(ran).toEqual([2, 0, 1, 3]);
});

test('the default trip rules, written out, still let a busy circuit have five failures in a row', async () => {
  const { circuit } = setUp({ trip: { rate: { window: 10_000, minCalls: 20, ratio: 0.5 }, consecutive: 5 } });
  await succeed(circuit, 100);
  await fail(circuit, 5);
  expect(circuit.state).toBe('closed');
});

test('a circuit and a group are disposed of at the end of `await using`', async () => {
  const group = createCircuitGroup({ name: 'tenants' });
  const circuits = [createCircuit({ name: 'orders' }), group.get('a')];
  await circuits[0][Symbol.asyncDispose]();
  await group[Symbol.asyncDispose]();
  const errors = await Promise.all(circuits.map((circuit) => errorOf(circuit.run(() => {}))));
  expect(errors).toMatchObject([{ code: 'CIRCUIT_DISPOSED' }, { code: 'CIRCUIT_DISPOSED' }]);
});

import { expect, test } from 'vitest';
import { adminOver, brokenFleetStore, circuitNamed, scratchStore } from '../support/admin.js';

const HOLD = ['POST', '/api/circuits/hold?name=orders', { body: '{"state":"open","reason":"a migration"}' }];

test('readiness follows the gateway, and neither an open circuit nor a lost store', async () => {
  const circuit = circuitNamed('orders', { store: brokenFleetStore() });
  circuit.hold('open');
  await expect.poll(() => circuit.snapshot().fleet.store).toBe('lost');
  let isReady = true;
  const { call } = await adminOver([circuit], { isReady: () => isReady });

  expect((await call('GET', '/readyz')).status).toBe(200);
  isReady = false;
  expect((await call('GET', '/readyz')).status).toBe(503);
  expect((await call('GET', '/healthz')).status).toBe(200);
});

test('a circuit is listed with its latest changes first, and its calls by the second', async () => {
  const circuit = circuitNamed('http://orders.test/v2', { trip: { consecutive: 1 }, cooldown: 600_000 });
  const { call } = await adminOver([circuit]);
  await circuit.run(() => 'ok');
  for (let i = 0; i < 3; i++) await circuit.run(() => Promise.reject(new Error()), { fallback: () => 0 });
  await call('POST', `/api/circuits/reset?name=${encodeURIComponent(circuit.name)}`);

  const view = async () => (await call('GET', '/api/circuits?history=1')).json.circuits[0];
  expect((await view()).changes.map(({ to }) => to)).toEqual(['closed', 'open']);
  await expect
    .poll(async () => (await view()).history, { timeout: 10_000 })
    .toMatchObject([
      { successes: 1, failures: 1, refusals: 2, pending: null },
      { successes: 0, failures: 0, refusals: 0 },
    ]);
});

test('a hold has reached the store by the time it is answered, and is logged', async () => {
  const store = scratchStore();
  const circuit = circuitNamed('orders', { store });
  await expect.poll(() => circuit.ready()).toBe(true);
  const { call, log } = await adminOver([circuit]);
  expect((await call(...HOLD)).json).toMatchObject({ state: 'open', flushed: true });

  const other = circuitNamed('orders', { store });
  await other.ready();
  expect(other.snapshot()).toMatchObject({ state: 'open', reason: 'a migration' });
  expect(log).toMatchObject([{ action: 'hold', circuit: 'orders', reason: 'a migration', operator: '127.0.0.1' }]);
});

test('a hold that does not reach the store is in force here, and says so', async () => {
  const { call, log } = await adminOver([circuitNamed('orders', { store: brokenFleetStore() })]);
  expect((await call(...HOLD)).json).toMatchObject({ state: 'open', flushed: false });
  expect(log[0].msg).toMatch(/has not confirmed/);
});

test('the metrics have those of the process, from the first scrape on', async () => {
  const { call } = await adminOver([circuitNamed('orders')]);

  for (const { text } of await Promise.all([call('GET', '/metrics'), call('GET', '/metrics')])) {
    expect(text).toContain('recloser_circuit_state{');
    expect(text).toMatch(/^process_resident_memory_bytes [1-9]/m);
    expect(text).toMatch(/^nodejs_eventloop_lag_p99_seconds \d/m);
  }
});

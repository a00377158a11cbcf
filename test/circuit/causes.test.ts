// What a circuit says of why it is in its state, and since when.
import { createHosts } from 'recloser';
import { expect, test } from 'vitest';
import { errorOf, fail, httpError, outage, record, setUp, setUpHalfOpen, succeed, TOUCHY } from '../support/circuit.js';

test('an outage keeps its cause and its start through probes and holds, and ends when the circuit closes', async () => {
  const { circuit, clock } = setUp({ ...TOUCHY, ramp: false });
  expect(circuit.snapshot()).toMatchObject({ outage: undefined, lastFailureAge: undefined });
  await fail(circuit);
  clock.advance(1_000);
  expect(circuit.snapshot()).toMatchObject({ state: 'half-open', outage: { reason: 'a call failed', age: 1_000 } });

  await fail(circuit);
  clock.advance(200);
  const during = { outage: { reason: 'a call failed', age: 1_200 }, lastFailureAge: 200 };
  expect(circuit.snapshot()).toMatchObject({ reason: 'a probe failed', age: 200, ...during });
  circuit.hold('closed');
  expect(circuit.snapshot()).toMatchObject({ state: 'closed', ...during });

  circuit.release();
  clock.advance(800);
  await succeed(circuit, 3);
  expect(circuit.snapshot()).toMatchObject({ state: 'closed', outage: undefined, lastFailureAge: 1_000 });
  await fail(circuit);
  expect(circuit.snapshot().outage).toEqual({ reason: 'a call failed', age: 0 });
});

test.each([
  ['gives a 503', () => new Response(null, { status: 503 }), { status: 503 }],
  ['throws a 503', () => Promise.reject(httpError(503)), { name: 'Error', status: 503 }],
  ['gives false', () => false, { code: 'HEALTH_CHECK_FAILED' }],
])('a health check that %s is the last failure', async (_, healthCheck, lastFailure) => {
  const { circuit } = await setUpHalfOpen({ healthCheck });
  await errorOf(succeed(circuit));
  expect(circuit.snapshot()).toMatchObject({ state: 'open', lastFailure, lastFailureAge: 0 });
});

test('the end of a hold is the reason until the state next changes', async () => {
  const { circuit, clock } = setUp(TOUCHY);
  clock.advance(5_000);
  circuit.release();
  expect(circuit.snapshot()).toMatchObject({ reason: 'created', age: 5_000 });

  circuit.hold('open', { for: 1_000 });
  clock.advance(1_300);
  expect(circuit.snapshot()).toMatchObject({ reason: 'the hold ran out', age: 300 });
  circuit.hold('closed');
  circuit.release();
  expect(circuit.snapshot()).toMatchObject({ reason: 'the hold was released', age: 0 });
  await fail(circuit);
  expect(circuit.snapshot().reason).toBe('a call failed');
});

test('extending a hold keeps its reason and its start, and a hold of the other state does not', () => {
  const { circuit, clock } = setUp();
  circuit.hold('open', { for: 1_000, reason: 'a migration' });
  clock.advance(600);
  circuit.hold('open', { for: 1_000 });
  expect(circuit.snapshot()).toMatchObject({ reason: 'a migration', age: 600, hold: { timeLeft: 1_000 } });
  circuit.hold('closed');
  expect(circuit.snapshot()).toMatchObject({ reason: 'held by an operator', age: 0 });
});

test('every change of a hold is an event, even if the state stays the same', async () => {
  const { circuit, clock } = setUp({ ...TOUCHY, cooldown: 60_000 });
  await fail(circuit);
  const [holds, states] = [record(circuit, 'hold'), record(circuit, 'state')];
  circuit.release();
  circuit.hold('open', { reason: 'a migration' });
  circuit.hold('open', { for: 500 });
  clock.advance(500);
  circuit.hold('open');
  circuit.release();
  expect(states).toEqual([]);
  expect(holds).toEqual([
    { hold: { state: 'open', reason: 'a migration' }, reason: 'a migration' },
    { hold: { state: 'open', reason: 'a migration', timeLeft: 500 }, reason: 'a migration' },
    { reason: 'the hold ran out' },
    { hold: { state: 'open', reason: 'held by an operator' }, reason: 'held by an operator' },
    { reason: 'the hold was released' },
  ]);
});

test('the events of a hold stay in order when a listener releases it at once', () => {
  const { circuit } = setUp();
  const holds = record(circuit, 'hold');
  circuit.on('state', ({ to }) => to === 'open' && circuit.release());
  circuit.hold('open');
  expect(holds.map(({ hold }) => hold?.state)).toEqual(['open', undefined]);
});

test("a host's ejection and return are one event each, without its password", async () => {
  const { circuit, clock } = setUp({ hosts: createHosts(['http://ann:secret@a', 'http://b']) });
  const events = record(circuit, 'host');
  let isDown = true;
  async function traffic() {
    for (let call = 0; call < 600; call++) {
      const answer = circuit.run(({ host }) => (isDown && host.endsWith('@a') ? Promise.reject(outage) : 'ok'));
      await answer.catch(() => {});
      clock.advance(100);
    }
  }
  await traffic();
  expect(events).toEqual([{ host: 'http://a', state: 'open', reason: expect.stringContaining('fail') }]);
  isDown = false;
  await traffic();
  expect(events.slice(1)).toEqual([{ host: 'http://a', state: 'closed', reason: 'a probe succeeded' }]);
});

import { createHosts, protectFetch } from 'recloser';
import { manualClock } from 'recloser/testing';
import { expect, test } from 'vitest';
import { call } from '../../dist/circuit/call.js';
import { CORE } from '../../dist/circuit/core.js';
import { outage, record, settled, setUp, start } from '../support/circuit.js';

/** A service whose `broken` operations fail. Each call takes 30 ms, and gives "ok", "failed" or its refusal's code. */
function setUpService(options = {}) {
  const { clock, circuit } = setUp(options);
  const broken = new Set(['report']);
  const states = record(circuit, 'state');
  const ask = async (operation, isBroken = broken.has(operation)) => {
    const action = ({ host }) => (isBroken ? Promise.reject(outage) : host);
    const answer = await circuit.run(action, { operation }).then(
      () => 'ok',
      ({ code }) => code ?? 'failed',
    );
    clock.advance(30);
    return answer;
  };
  /** Makes the calls of `round` in turn, so many times, and counts each operation's answers. */
  const traffic = async (round, times) => {
    const counts = {};
    for (const operation of Array(times).fill(round).flat()) {
      const answer = await ask(operation);
      counts[operation] = { ...counts[operation], [answer]: (counts[operation]?.[answer] ?? 0) + 1 };
    }
    return counts;
  };
  const refused = () => circuit.snapshot().refusedOperations?.map(({ operation }) => operation) ?? [];
  return { clock, circuit, broken, states, ask, traffic, refused };
}

const MIXED = ['report', 'report', 'order'];

test.each([
  ['one host', () => ({})],
  ['three hosts', () => ({ hosts: createHosts(['a', 'b', 'c']) })],
])('with %s, an operation that keeps failing is refused and probed, and the rest go on', async (_, options) => {
  const { circuit, states, traffic } = setUpService(options());
  const { order, report } = await traffic(MIXED, 200);
  expect(order).toEqual({ ok: 200 });
  expect(report.failed).toBeGreaterThan(25);
  expect(report.failed).toBeLessThan(35);
  expect(states).toEqual([]);
  const { refusedOperations, hosts = [] } = circuit.snapshot();
  expect(refusedOperations).toMatchObject([{ operation: 'report' }]);
  expect(hosts.filter(({ state }) => state !== 'closed')).toEqual([]);
});

test('its callers get their fallback with a refusal, and one good probe ends that', async () => {
  const { circuit, clock, broken, traffic, refused } = setUpService();
  await traffic(MIXED, 5);
  const refusal = await circuit.run(() => 'called', { operation: 'report', fallback: (error) => error });
  expect(refusal.message).toBe('Circuit "orders" refuses the operation "report", which keeps failing');
  broken.clear();
  clock.advance(refusal.retryAfter - 1);
  expect(start(circuit, { operation: 'report' }).started).toBe(false);
  clock.advance(1);
  const probe = start(circuit, { operation: 'report' });
  expect(start(circuit, { operation: 'report' }).started).toBe(false);
  await probe.succeed();
  expect(refused()).toEqual([]);
  expect((await traffic(MIXED, 5)).report).toEqual({ ok: 10 });
});

test('a method of a proxy and a path of protectFetch are operations', async () => {
  const { circuit, refused } = setUpService();
  const client = circuit.proxy({ good: () => 'ok', bad: () => Promise.reject(outage) });
  const fetch = protectFetch(circuit, { fetch: async () => new Response(null, { status: 500 }) });
  for (let id = 0; id < 8; id++)
    await Promise.allSettled([client.bad(), fetch(`http://a/reports/${id}`), client.good()]);
  expect(refused().sort()).toEqual(['GET /reports/*', 'bad']);
});

test.each([[['order']], [['order', 'user', 'cart']]])(
  'an outage of %j opens the circuit at the same call as without operations, and ends as soon',
  async (round) => {
    const courseOf = async (nameOf) => {
      const { circuit, ask, refused } = setUpService({ cooldown: 1_000 });
      const course = [];
      for (let n = 0; n < 400; n++) {
        await ask(nameOf(n), n >= 50 && n < 300);
        course.push(circuit.state);
        expect(refused()).toEqual([]);
      }
      return { opened: course.indexOf('open'), closed: course.indexOf('closed', 300) };
    };
    const [named, plain] = [await courseOf((n) => round[n % round.length]), await courseOf(() => undefined)];
    expect(named.opened).toBe(plain.opened);
    if (round.length === 1) expect(named.closed).toBe(plain.closed);
    // It closes within a cooldown and three probes of the service's return.
    expect(named.closed).toBeGreaterThan(300);
    expect(named.closed).toBeLessThanOrEqual(300 + 34 + 3);
  },
);

test('a refused operation neither hides an outage nor keeps the circuit from closing', async () => {
  const { circuit, broken, traffic, refused } = setUpService();
  await traffic(MIXED, 10);
  broken.add('order');
  await traffic(MIXED, 12);
  expect(circuit.state).toBe('open');
  broken.delete('order');
  await traffic(MIXED, 15);
  expect(circuit.state).toBe('closed');
  expect(refused()).toEqual(['report']);
});

test('an operation that is nine tenths of the traffic gives way to the others, and is then refused', async () => {
  const { circuit, traffic, refused } = setUpService();
  const round = [...Array(9).fill('report'), 'order'];
  await traffic(round, 25);
  expect(refused()).toEqual(['report']);
  expect((await traffic(round, 50)).order).toEqual({ ok: 50 });
  expect(circuit.state).toBe('closed');
});

test('a busy service that fails a fifth of its calls at random has no operation refused', async () => {
  const seeded = manualClock(0, { seed: 1 });
  const { circuit } = setUp({ clock: seeded });
  for (let n = 0; n < 5_000; n++) {
    const action = () => (seeded.random() < 0.2 ? Promise.reject(outage) : 'ok');
    await circuit.run(action, { operation: `kind-${n % 4}` }).catch(() => {});
    seeded.advance(2);
  }
  expect(circuit.snapshot().totals.refused).toBe(0);
});

test('invented operations are bounded, and push out no refused one', async () => {
  const { circuit, ask, traffic, refused } = setUpService();
  await traffic(MIXED, 5);
  await traffic(['order'], 20);
  for (let n = 0; n < 150; n++) {
    for (let call = 0; call < 6; call++) {
      await ask(`invented-${n}`, true);
      await traffic(['order'], 2);
    }
  }
  expect(refused()).toHaveLength(100);
  expect(refused()[0]).toBe('report');
  expect(circuit.state).toBe('closed');
});

test('a call that can wait does so without holding up others, and no longer than it asked', async () => {
  const { circuit, clock, traffic } = setUpService({ cooldown: 1_000 });
  await traffic(MIXED, 5);
  const patient = start(circuit, { operation: 'report', wait: true });
  const hasty = start(circuit, { operation: 'report', wait: 100 });
  expect(await circuit.run(() => 'ok', { operation: 'order', wait: true })).toBe('ok');
  clock.advance(100);
  await settled();
  expect(hasty.outcome.error).toMatchObject({ code: 'CIRCUIT_OPEN' });
  expect(circuit.snapshot().waiting).toBe(1);
  clock.advance(1_000);
  await settled();
  await patient.succeed();
  expect(circuit.snapshot().refusedOperations).toBeUndefined();
});

test("an operation is refused under a user's own trip rules too, until `refuseOperations` is turned off", async () => {
  const { circuit, ask, traffic, refused } = setUpService({ trip: { consecutive: 10 } });
  await traffic(MIXED, 11);
  expect([circuit.state, refused()]).toEqual(['closed', ['report']]);
  circuit.configure({ refuseOperations: false });
  expect([refused(), await ask('report')]).toEqual([[], 'failed']);
});

test('with `refuseOperations: false`, the trip rules speak of the whole circuit', async () => {
  const trip = { rate: { ratio: 0.5, minCalls: 30, window: 10_000 } };
  const { circuit, traffic, refused } = setUpService({ trip, refuseOperations: false });
  await traffic(MIXED, 11);
  expect(circuit.state).toBe('open');
  expect(refused()).toEqual([]);
});

test('a hold refuses no operation, and a reset forgets them', async () => {
  const { circuit, ask, traffic, refused } = setUpService({ cooldown: 1_000 });
  await traffic(MIXED, 5);
  circuit.hold('closed');
  expect(await ask('report')).toBe('failed');
  circuit.release();
  expect(await ask('report')).toBe('CIRCUIT_OPEN');
  circuit.reset();
  expect(refused()).toEqual([]);
});

test('once the trouble is over, only the calls that the pacer samples have their operation read', async () => {
  const { circuit, clock, ask } = setUpService();
  await ask('report');
  await ask('report', false);
  clock.advance(2_000);
  await ask('order');
  let reads = 0;
  const options = Object.defineProperty({}, 'operation', { get: () => `kind-${reads++}` });
  for (let n = 0; n < 1_000; n++) await call(circuit[CORE], () => 'ok', options);
  expect(reads).toBeLessThan(100);
});

test.each([
  ['a probe succeeded', ({ broken, traffic }) => broken.clear() ?? traffic(MIXED, 200)],
  ['its failures were forgotten', ({ circuit }) => circuit.reset()],
  ['nothing has called it for five minutes', ({ clock }) => clock.advance(300_000)],
])('an event says when an operation is refused, and when it is served again because %s', async (reason, recover) => {
  const service = setUpService();
  const events = record(service.circuit, 'operation');
  await service.traffic(MIXED, 100);
  await recover(service);
  expect(service.refused()).toEqual([]);
  expect(events).toEqual([
    { operation: 'report', state: 'open', reason: expect.stringContaining('fail') },
    { operation: 'report', state: 'closed', reason },
  ]);
});

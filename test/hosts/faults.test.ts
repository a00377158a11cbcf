import { describe, expect, test } from 'vitest';
import { httpError } from '../support/circuit.js';
import {
  answersIn,
  dead,
  failing,
  hanging,
  healthy,
  namesOf,
  setUpService,
  shareOf,
  unavailable,
  unserved,
} from './service.js';

const THREE = ['a', 'b', 'c'];

async function warm(names, options?, rate = 500) {
  const service = setUpService(names, options);
  await service.traffic(Math.max(2_000, 20_000 / rate), rate);
  return service;
}

describe('one host of three', () => {
  test('is killed, and no call fails', async () => {
    const { set, traffic, states, stateOf } = await warm(THREE);
    set('a', dead);
    expect(unserved(await traffic(10_000))).toEqual([]);
    expect(stateOf('a')).not.toBe('closed');
    expect(states).toEqual([]);
  });

  test.each([
    ['answers 503 at once', unavailable],
    ['hangs', hanging],
  ])('%s, and gets under a third of 1%% of the next 30 s of calls, while the pacer rests', async (_, behaviour) => {
    const { set, traffic, states, circuit } = await warm(THREE);
    set('a', behaviour);
    const calls = await traffic(30_000);
    expect(shareOf(calls, 'a')).toBeLessThan(0.0033);
    expect(unserved(calls).filter(({ visits }) => visits[0] !== 'a')).toEqual([]);
    expect(circuit.snapshot().pacer).toBeUndefined();
    expect(states).toEqual([]);
  });

  test.each([500, 5])(
    'is ten times slower at %i calls a second, gets under 10%%, and is noticed when quick',
    async (rate) => {
      const { set, traffic } = await warm(THREE, {}, rate);
      const timeFor = (calls) => (1_000 * calls) / rate;
      set('a', answersIn(200));
      expect(shareOf(await traffic(timeFor(500), rate), 'a')).toBeLessThan(0.1);
      set('a', healthy);
      await traffic(timeFor(500), rate);
      expect(shareOf(await traffic(timeFor(300), rate), 'a')).toBeGreaterThan(0.2);
    },
  );

  test.each([
    ['fails a third of its calls at once', failing(1 / 3), 0.1],
    ['throttles every call', () => Promise.reject(httpError(429, { 'retry-after': '5' })), 0.03],
    ['redirects at once', () => new Response(null, { status: 302 }), 0.15],
    ...[400, 401, 403, 404, 501].map((status) => [
      `answers ${status} at once`,
      () => new Response(null, { status }),
      0.06,
    ]),
    ['throws a 404 at once', () => Promise.reject(httpError(404)), 0.06],
  ])('%s, and is not favoured for its speed', async (_, behaviour, most) => {
    const { set, traffic, circuit } = await warm(THREE);
    set('a', behaviour);
    expect(shareOf(await traffic(4_000), 'a')).toBeLessThan(most);
    expect(circuit.snapshot()).toMatchObject({ state: 'closed', totals: { refused: 0 } });
  });

  test('answers 404 for a while, and then gets its share back', async () => {
    const { set, traffic } = await warm(THREE);
    set('a', () => Promise.reject(httpError(404)));
    await traffic(4_000);
    set('a', healthy);
    await traffic(2_000);
    expect(shareOf(await traffic(2_000), 'a')).toBeGreaterThan(0.28);
  });

  test.each([0.3, 0.95])('answers 404 to %s of its calls, as the others do, and keeps its share', async (part) => {
    const { set, traffic } = await warm(THREE);
    set(THREE, (clock) => healthy(clock).then(() => new Response(null, { status: clock.random() < part ? 404 : 200 })));
    const calls = await traffic(4_000);
    for (const host of THREE) expect(shareOf(calls, host)).toBeGreaterThan(0.28);
  });

  test('is down from the start, and a burst of first calls does not open the circuit', async () => {
    const { set, start, traffic, states } = setUpService(THREE);
    set('a', unavailable);
    for (let call = 0; call < 200; call++) start();
    await traffic(100);
    expect(states).toEqual([]);
  });

  test('returns, and gets its share by degrees', async () => {
    const { set, traffic, stateOf } = await warm(THREE);
    set('a', unavailable);
    await traffic(4_000);
    set('a', healthy);
    expect(stateOf('a')).not.toBe('closed');
    while (stateOf('a') !== 'closed') await traffic(100);
    expect(shareOf(await traffic(1_000), 'a')).toBeLessThan(0.07);
    await traffic(3_000);
    expect(shareOf(await traffic(1_000), 'a')).toSatisfy((share) => share > 0.1 && share < 0.28);
    await traffic(5_000);
    expect(shareOf(await traffic(1_000), 'a')).toBeGreaterThan(0.28);
  });
});

test.each([500, 5])('equal hosts share the calls evenly at %i calls a second', async (rate) => {
  const calls = await setUpService(THREE).traffic(600_000 / rate, rate);
  for (const host of THREE) expect(shareOf(calls, host)).toBeGreaterThan(0.25);
});

test.each([
  [2, 1, 500],
  [3, 2, 500],
  [3, 2, 5],
  [10, 8, 500],
  [300, 150, 500],
  [300, 150, 10],
])('of %i hosts %i fail at %i calls a second, and the circuit refuses nothing', async (size, bad, rate) => {
  const names = namesOf(size);
  const { set, traffic, circuit, states } = await warm(names, {}, rate);
  set(names.slice(0, bad), unavailable);
  await traffic(Math.max(5_000, 1_000_000 / rate), rate);
  expect(states).toEqual([]);
  expect(circuit.snapshot().totals.refused).toBe(0);
  if (size <= 3) expect(circuit.snapshot().hosts.filter(({ state }) => state !== 'closed')).toHaveLength(bad);
});

describe.each([500, 50, 5])('with three operations at %i calls a second', (rate) => {
  const OPERATIONS = ['orders', 'items', 'reports'];

  test('one that fails on every host is refused, and no host is ejected', async () => {
    const { set, traffic, circuit, states } = await warm(THREE, { standby: ['eu'] }, rate);
    set([...THREE, 'eu'], (clock, _, operation) => (operation === 'reports' ? unavailable() : healthy(clock)));
    const calls = await traffic(1_000_000 / rate, rate, OPERATIONS);
    expect(unserved(calls).filter(({ operation }) => operation !== 'reports')).toEqual([]);
    expect(calls.filter(({ result }) => result === 'refused').length).toBeGreaterThan(200);
    expect(circuit.snapshot().hosts.map(({ reason }) => reason)).toEqual(Array(4).fill('created'));
    expect(states).toEqual([]);
  });

  test('a host that fails them all gets none of them refused', async () => {
    const { set, traffic, circuit } = await warm(THREE, {}, rate);
    set('a', unavailable);
    await traffic(1_000_000 / rate, rate, OPERATIONS);
    expect(circuit.snapshot().totals).toMatchObject({ refused: 0, failure: expect.toSatisfy((count) => count > 0) });
  });
});

describe('all hosts', () => {
  /** How long the circuit takes to open, and then to serve nearly all calls once the service is back. */
  async function outage(names, behaviour, rate, back = names ?? '') {
    const { set, traffic, states, clock, circuit } = await warm(names, {}, rate);
    const start = clock.now();
    set(names ?? '', behaviour);
    while (states.length === 0 && clock.now() < start + 60_000) await traffic(200, rate);
    const opening = (states[0]?.at ?? Infinity) - start;
    await traffic(3_000, rate);
    set(back, healthy);
    const end = clock.now();
    while (circuit.state !== 'closed' && clock.now() < end + 60_000) await traffic(200, rate);
    const closing = clock.now() - end;
    await traffic(1_000, rate);
    return { opening, closing, after: await traffic(Math.max(1_000, 100_000 / rate), rate) };
  }

  describe.each([
    ['die', dead],
    ['answer 503', unavailable],
    ['hang', hanging],
  ])('%s', (_, behaviour) => {
    test.each([200, 5])('at %i calls a second, and 3 or 300 open and close about as soon as one', async (rate) => {
      const one = await outage(undefined, behaviour, rate);
      for (const size of [3, 300]) {
        const { opening, closing, after } = await outage(namesOf(size), behaviour, rate);
        expect(opening, `${size} hosts`).toBeLessThanOrEqual(one.opening * 1.1 + 3_000 / rate);
        // A cooldown's jitter, and so where the return falls within it, differs from run to run.
        expect(closing, `${size} hosts`).toBeLessThanOrEqual(one.closing + 1_400);
        expect(unserved(after)).toEqual([]);
        if (size === 3) expect(Math.min(...namesOf(3).map((host) => shareOf(after, host)))).toBeGreaterThan(0.1);
      }
    });
  });

  test.each(THREE)('fail, and the first probes after it returns find host %s', async (host) => {
    const { closing, after } = await outage(THREE, unavailable, 200, host);
    expect(closing).toBeLessThan(1_800);
    expect(unserved(after).length / after.length).toBeLessThan(0.05);
  });

  test.each([0, 150, 299])('of 300 die, and the first probes after it returns find host %i', async (index) => {
    const { closing } = await outage(namesOf(300), dead, 200, `host-${index}`);
    expect(closing).toBeLessThan(1_800);
  });

  test('fail one after another, and an ejected host that is back is found before the circuit opens', async () => {
    const { set, traffic, states, stateOf } = await warm(THREE);
    set(['a', 'b'], unavailable);
    await traffic(12_000);
    expect([stateOf('a'), stateOf('b')]).not.toContain('closed');
    set('a', healthy);
    set('c', unavailable);
    await traffic(500);
    expect(shareOf(await traffic(3_000), 'a')).toBeGreaterThan(0.8);
    expect(states).toEqual([]);
  });

  test.each([
    ['throttle every call', () => Promise.reject(httpError(429, { 'retry-after': '5' }))],
    ['fail nine calls in ten', failing(0.9)],
  ])('%s, and 3 or 300 are spared about as many calls as one', async (_, behaviour) => {
    async function spared(names) {
      const { set, traffic } = await warm(names, {}, 200);
      set(names ?? '', behaviour);
      const calls = await traffic(8_000, 200);
      return calls.filter(({ visits }) => visits.length === 0).length / calls.length;
    }
    const one = await spared(undefined);
    expect(one).toBeGreaterThan(0.7);
    for (const size of [3, 300]) expect(await spared(namesOf(size)), `${size} hosts`).toBeGreaterThan(one - 0.15);
  });
});

describe('a standby', () => {
  test('gets nothing while another host can serve', async () => {
    const { set, traffic } = await warm(THREE, { standby: ['eu'] });
    set(['a', 'b'], dead);
    set('c', failing(0.02));
    expect(shareOf(await traffic(5_000), 'eu')).toBeLessThan(0.001);
  });

  test.each([
    [1, 'answer 503', unavailable],
    [3, 'die', dead],
    [3, 'answer 503', unavailable],
    [3, 'hang', hanging],
    [300, 'die', dead],
    [300, 'answer 503', unavailable],
    [300, 'hang', hanging],
  ])('serves within a second when all %i others %s', async (size, _, behaviour) => {
    const { set, traffic, states } = await warm(namesOf(size), { standby: ['eu'] });
    set(namesOf(size), behaviour);
    const first = await traffic(1_000);
    const rest = await traffic(12_000);
    expect(shareOf(rest.slice(0, 500), 'eu')).toBeGreaterThan(0.97);
    expect(shareOf(rest, 'eu')).toBeGreaterThan(0.98);
    if (behaviour === dead) expect(unserved([...first, ...rest])).toEqual([]);
    expect(states).toEqual([]);
  });

  test('does not keep the pacer from finding the quota that the others share', async () => {
    const { set, traffic, clock, states } = await warm(THREE, { standby: ['eu'], limit: { concurrency: 'auto' } }, 200);
    let tokens = 10;
    let filledAt = clock.now();
    set(THREE, () => {
      tokens = Math.min(10, tokens + (clock.now() - filledAt) * 0.14);
      filledAt = clock.now();
      if (tokens < 1) return unavailable();
      tokens--;
      return healthy(clock);
    });
    await traffic(5_000, 200);
    const calls = await traffic(3_000, 200);
    expect(calls.filter(({ result }) => result === 'failed').length / calls.length).toBeLessThan(0.15);
    expect(states).toEqual([]);
  });

  test('gets nothing because of long calls, while the others answer a few short ones', async () => {
    const { set, start, traffic } = await warm(THREE, { standby: ['eu'], timeout: 120_000 }, 5);
    set(THREE, (clock, _, operation) => (operation === 'poll' ? answersIn(60_000) : healthy)(clock));
    for (let poll = 0; poll < 6; poll++) start('poll');
    expect(shareOf(await traffic(20_000, 1), 'eu')).toBe(0);
  });

  test('hands the calls back by degrees', async () => {
    const { set, traffic, stateOf } = await warm(THREE, { standby: ['eu'] });
    set(THREE, dead);
    await traffic(3_000);
    set(THREE, healthy);
    while (THREE.every((host) => stateOf(host) !== 'closed')) await traffic(100);
    expect(shareOf(await traffic(1_000), 'eu')).toBeGreaterThan(0.85);
    await traffic(3_500);
    expect(shareOf(await traffic(1_000), 'eu')).toBeCloseTo(0.5, 0.6);
    await traffic(4_500);
    expect(shareOf(await traffic(1_000), 'eu')).toBe(0);
  });

  test('that fails too lets the circuit open, and closes it if it is the first to return', async () => {
    const { set, traffic, states, circuit } = await warm(THREE, { standby: ['eu'] });
    set([...THREE, 'eu'], unavailable);
    await traffic(1_000);
    expect(states[0]?.to).toBe('open');
    set('eu', healthy);
    await traffic(3_000);
    expect(circuit.state).toBe('closed');
    expect(shareOf(await traffic(1_000), 'eu')).toBeGreaterThan(0.95);
  });
});

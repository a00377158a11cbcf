import { describe, expect, test } from 'vitest';
import { outage } from '../support/circuit.js';
import { fleet } from '../support/fleet.js';

describe('in a true outage the whole fleet opens', () => {
  test('one process trips, and the idle ones open with it', async () => {
    const { start, service, pass, states } = fleet();
    const [busy, idle] = await start(8);
    service.isUp = false;
    busy.callEvery(20);
    await pass(1_000, () => busy.circuit.state === 'open');
    await pass(30);
    expect(states()).toEqual(['open']);
    expect(idle.circuit.snapshot()).toMatchObject({ reason: '5 failures in a row', lastFailure: { name: 'Error' } });
    expect(idle.circuit.snapshot().retryAfter).toBeCloseTo(busy.circuit.snapshot().retryAfter, -1.5);
  });

  test('busy processes that succeeded until a moment ago open together', async () => {
    const { start, service, pass, states } = fleet();
    await start(8, 10);
    await pass(3_000);
    service.isUp = false;
    await pass(1_000, () => states().includes('open'));
    await pass(100);
    expect(states()).toEqual(['open']);
  });

  test('a process that succeeded just before, and is idle since, delays the opening by at most a second', async () => {
    const { start, service, pass, result } = fleet({ cooldown: 10_000 });
    const [busy, rare] = await start(2);
    await result(rare.call());
    service.isUp = false;
    busy.callEvery(20);
    await pass(900);
    expect([busy.circuit.state, rare.circuit.state]).toEqual(['open', 'closed']);
    await pass(150);
    expect(rare.circuit.state).toBe('open');
  });

  test.each([
    ['the default rules', undefined, 5],
    ['a count', { count: { failures: 6, window: 600_000 } }, 6],
    ['a rate over time', { rate: { ratio: 1, minCalls: 7, window: 600_000 } }, 7],
    ['a rate over calls', { rate: { ratio: 0.5, minCalls: 4, lastCalls: 10 } }, 4],
    ['slow calls', { slow: { slowerThan: 5, ratio: 1, minCalls: 3, lastCalls: 3 } }, 3],
  ])('with one failure from each process, it opens by %s', async (_, trip, needed) => {
    const { start, service, pass, states } = fleet({ trip, cooldown: 60_000 });
    service.isUp = false;
    for (const process of await start(needed)) {
      expect(states()).toEqual(['closed']);
      process.call();
      await pass(5_000);
    }
    expect(states()).toEqual(['open']);
  });

  test('failures that have left the window do not add up', async () => {
    const { start, service, pass, states } = fleet({ trip: { count: { failures: 3, window: 9_000 } } });
    service.isUp = false;
    for (const process of await start(6)) {
      process.call();
      await pass(5_000);
    }
    expect(states()).toEqual(['closed']);
  });

  test('a service that fails most calls of every process opens the fleet, though each has successes', async () => {
    const { start, service, pass, states } = fleet({ trip: { rate: { ratio: 0.5, minCalls: 40, window: 10_000 } } });
    await start(8, 700);
    service.errorRate = 0.7;
    await pass(15_000, () => states().includes('open'));
    await pass(30);
    expect(states()).toEqual(['open']);
  });

  test('a busy fleet with 10% errors stays closed', async () => {
    const { start, service, pass, processes } = fleet();
    service.errorRate = 0.1;
    await start(8, 10);
    await pass(20_000);
    expect(processes.flatMap(({ states }) => states)).toEqual([]);
  });
});

describe('a process that is cut off', () => {
  test.each([10, 600])('opens only for itself while the others succeed every %i ms, and rejoins', async (gap) => {
    const { start, pass, states } = fleet();
    const [cutOff, ...others] = await start(3, gap);
    cutOff.callEvery(10);
    await pass(2_000);
    cutOff.isCutOff = true;
    await pass(20_000);
    expect(cutOff.circuit.snapshot().fleet).toMatchObject({ isApart: true });
    expect(others.flatMap(({ states }) => states)).toEqual([]);

    cutOff.isCutOff = false;
    await pass(5_000);
    expect(states()).toEqual(['closed']);
    expect(cutOff.circuit.snapshot().fleet).toMatchObject({ isApart: false });
  });

  test.each([
    ['the default rules', undefined, 1],
    ['a streak', { consecutive: 5 }, 1],
    ['a streak that two such processes add up to', { consecutive: 8 }, 2],
    ['a count', { count: { failures: 5, window: 10_000 } }, 1],
  ])('does not open the fleet by %s, when another has had a stray failure', async (_, trip, count) => {
    const { start, pass, result, states } = fleet({ trip, cooldown: 60_000 });
    const [healthy, ...cutOff] = await start(1 + count);
    const strayFailure = () => result(healthy.circuit.run(() => Promise.reject(outage), { fallback: () => 0 }));
    await strayFailure();
    healthy.callEvery(400);
    await pass(3_000);

    for (const process of cutOff) {
      process.isCutOff = true;
      process.callEvery(count === 1 ? 5 : 50);
    }
    await pass(2_000);
    await strayFailure();
    await pass(1_000);
    expect(states(cutOff)).toEqual(['open']);
    expect(healthy.states).toEqual([]);
  });

  test.each([50, 5_000])('cannot keep the fleet open from one that calls every %i ms', async (gap) => {
    const { start, pass, states } = fleet({ cooldown: 5_000 });
    const [cutOff, healthy] = await start(2);
    cutOff.isCutOff = true;
    cutOff.callEvery(5);
    await pass(7_000);
    expect(states()).toEqual(['open']);

    healthy.callEvery(gap);
    await pass(20 * gap + 11_000, () => healthy.circuit.state === 'closed');
    expect(healthy.circuit.state).toBe('closed');
  });
});

import { describe, expect, test } from 'vitest';
import { fail, setUp, start, succeed } from '../support/circuit.js';

/** Plays calls written as s for a success and f for a failure. */
async function play(circuit, calls) {
  for (const call of calls) await (call === 's' ? succeed(circuit) : fail(circuit));
}

describe('consecutive', () => {
  test('opens at that many failures in a row, and a success starts the count again', async () => {
    const { circuit } = setUp({ trip: { consecutive: 3 } });
    await play(circuit, 'ffsff');
    expect(circuit.state).toBe('closed');
    await fail(circuit);
    expect(circuit.snapshot()).toMatchObject({ state: 'open', reason: '3 failures in a row' });
  });

  test.each(['ignore', 'throttled'] as const)('leaves the streak as it is for a call classed %s', async (verdict) => {
    const { circuit } = setUp({ trip: { consecutive: 2 } });
    await fail(circuit);
    (await circuit.acquire()).done(verdict);
    expect(circuit.state).toBe('closed');
    await fail(circuit);
    expect(circuit.state).toBe('open');
  });
});

describe('count', () => {
  test.each([
    [999, 'open'],
    [1_000, 'closed'],
  ])('of three within a second, with the third %d ms after the first, leaves the circuit %s', async (ms, state) => {
    const { circuit, clock } = setUp({ trip: { count: { failures: 3, window: 1_000 } } });
    await play(circuit, 'fsssfs');
    clock.advance(ms);
    await fail(circuit);
    expect(circuit.state).toBe(state);
  });

  test('slides, so failures on both sides of a round second add up', async () => {
    const { circuit, clock } = setUp({ trip: { count: { failures: 3, window: 1_000 } } });
    for (const gap of [0, 900, 200, 100]) {
      clock.advance(gap);
      await fail(circuit);
    }
    expect(circuit.snapshot()).toMatchObject({ state: 'open', reason: '3 failures within 1000 ms' });
  });
});

describe('rate', () => {
  describe.each([{ window: 10_000 }, { lastCalls: 10 }])('over %j', (span) => {
    test.each([
      ['fff', 'closed', 'there are fewer than minCalls'],
      ['ssff', 'open', 'ratio and minCalls are just reached'],
      ['sssff', 'closed', 'the share is under the ratio'],
      ['fffs', 'closed', 'a success never trips'],
    ])('%s leaves the circuit %s, since %s', async (calls, state) => {
      const { circuit } = setUp({ trip: { rate: { ratio: 0.5, minCalls: 4, ...span } } });
      await play(circuit, calls);
      expect(circuit.state).toBe(state);
    });
  });

  test.each([
    [9_999, 'open'],
    [10_000, 'closed'],
  ])('over 10 s, a failure %d ms after another leaves the circuit %s', async (ms, state) => {
    const { circuit, clock } = setUp({ trip: { rate: { ratio: 1, minCalls: 2, window: 10_000 } } });
    await fail(circuit);
    clock.advance(ms);
    await fail(circuit);
    expect(circuit.state).toBe(state);
  });

  test.each([
    ['fssf', 'open'],
    ['fsssf', 'closed'],
    ['ssssssssff', 'open'],
  ])('over the last four calls, however old, %s leaves the circuit %s', async (calls, state) => {
    const { circuit, clock } = setUp({ trip: { rate: { ratio: 0.5, minCalls: 4, lastCalls: 4 } } });
    await play(circuit, calls.slice(0, -1));
    clock.advance(86_400_000);
    await fail(circuit);
    expect(circuit.state).toBe(state);
  });
});

describe('slow', () => {
  test.each([
    [[100, 100, 100, 100], 'closed'],
    [[101, 101, 101], 'closed'],
    [[1, 1, 101, 101], 'open'],
    [[1, 1, 1, 101, 101], 'closed'],
    [[101, 101, 101, 1], 'closed'],
  ])(
    'with half of four calls over 100 ms as the rule, calls of %j ms leave the circuit %s',
    async (durations, state) => {
      for (const span of [{ window: 10_000 }, { lastCalls: 10 }]) {
        const { circuit, clock } = setUp({ trip: { slow: { slowerThan: 100, ratio: 0.5, minCalls: 4, ...span } } });
        for (const ms of durations) await circuit.run(() => clock.advance(ms));
        expect(circuit.state).toBe(state);
      }
    },
  );
});

test.each(['fff', 'fsfsfsf'])('any one rule opens the circuit, as with %s', async (calls) => {
  const { circuit } = setUp({ trip: { consecutive: 3, count: { failures: 4, window: 1_000 } } });
  await play(circuit, calls);
  expect(circuit.state).toBe('open');
});

test('giving trip replaces the default rules', async () => {
  const { circuit } = setUp({ trip: { consecutive: 100 } });
  await fail(circuit, 99);
  expect(circuit.state).toBe('closed');
});

describe('the default rules', () => {
  test('open at the fifth failure in a row of one call a minute', async () => {
    const { circuit, clock } = setUp();
    for (const call of 'ssssssffff') {
      await play(circuit, call);
      clock.advance(60_000);
    }
    expect(circuit.state).toBe('closed');
    await fail(circuit);
    expect(circuit.state).toBe('open');
  });

  test("wait for a streak to outnumber the last second's successes", async () => {
    const { circuit } = setUp();
    await play(circuit, 'sssssssfffffff');
    expect(circuit.state).toBe('closed');
    await fail(circuit);
    expect(circuit.state).toBe('open');
  });

  test('open when half of twenty calls have failed', async () => {
    const { circuit } = setUp();
    await play(circuit, `${'fs'.repeat(9)}s`);
    expect(circuit.state).toBe('closed');
    await fail(circuit);
    expect(circuit.snapshot()).toMatchObject({ state: 'open', reason: '10 of the last 20 calls failed' });
  });

  test('bear 10% errors at 100,000 calls a second, and open within a second when the service dies', async () => {
    const { circuit, clock } = setUp();
    let seed = 1;
    const random = () => {
      seed = (seed * 48_271) % 2_147_483_647;
      return seed / 2_147_483_647;
    };
    const call = async (verdict) => {
      (await circuit.acquire()).done(verdict);
      clock.advance(0.01);
    };

    let streak = 0;
    let longestStreak = 0;
    while (clock.now() < 4_000) {
      streak = random() < 0.1 ? streak + 1 : 0;
      longestStreak = Math.max(longestStreak, streak);
      await call(streak > 0 ? 'failure' : 'success');
    }
    expect(longestStreak).toBeGreaterThanOrEqual(5);
    expect(circuit.state).toBe('closed');

    while (circuit.state === 'closed' && clock.now() < 5_000) await call('failure');
    expect(circuit.state).toBe('open');
  });
});

test('a long call is counted when it ends, not when it began', async () => {
  const { circuit, clock } = setUp({ trip: { rate: { ratio: 0.5, minCalls: 2, window: 1_000 } } });
  const calls = Array.from({ length: 5 }, () => start(circuit));
  clock.advance(2_000);
  for (const call of calls.slice(0, 3)) await call.succeed();
  for (const call of calls.slice(3)) await call.fail();
  expect(circuit.state).toBe('closed');
});

import { describe, expect, test } from 'vitest';
import { fail, httpError, settled, setUp, setUpHalfOpen, start, succeed, TOUCHY } from '../support/circuit.js';

test('by default three probes, one at a time, close the circuit, and other callers are refused', async () => {
  const { circuit } = await setUpHalfOpen();
  for (let passed = 0; passed < 3; passed++) {
    expect(circuit.snapshot()).toMatchObject({ state: 'half-open', probes: { passed, failed: 0 } });
    const probe = start(circuit);
    await expect(succeed(circuit)).rejects.toMatchObject({
      code: 'CIRCUIT_OPEN',
      retryAfter: 0,
      message: expect.stringContaining('half-open: other calls'),
    });
    await probe.succeed();
  }
  expect(circuit.snapshot()).toMatchObject({ state: 'closed', reason: '3 probes succeeded' });
});

test('running and judged probes together never exceed calls', async () => {
  const { circuit } = await setUpHalfOpen({ probes: { calls: 3, concurrency: 5 } });
  await succeed(circuit);
  expect([start(circuit), start(circuit), start(circuit)].map(({ started }) => started)).toEqual([true, true, false]);
});

test.each([
  ['sss', 'closed'],
  ['sfsfs', 'closed'],
  ['fff', 'open'],
  ['ssfff', 'open'],
])('when three of five must succeed, %s makes it %s, and no sooner', async (probes, state) => {
  const { circuit } = await setUpHalfOpen({ probes: { calls: 5, successRatio: 0.6 } });
  for (const probe of probes) {
    expect(circuit.state).toBe('half-open');
    await (probe === 's' ? succeed(circuit) : fail(circuit));
  }
  expect(circuit.state).toBe(state);
});

test('closing clears every count', async () => {
  const trip = {
    consecutive: 2,
    count: { failures: 2, window: 60_000 },
    rate: { ratio: 0.5, minCalls: 2, lastCalls: 9 },
  };
  const { circuit, clock } = setUp({ trip, cooldown: 1_000 });
  await fail(circuit, 2);
  clock.advance(1_000);
  await succeed(circuit, 3);
  await fail(circuit);
  expect(circuit.snapshot()).toMatchObject({ state: 'closed', counts: { successes: 0, failures: 1, streak: 1 } });
});

test('a failed probe reopens the circuit though the window has emptied to below minCalls', async () => {
  const { circuit, clock } = setUp({ trip: { rate: { ratio: 0.5, minCalls: 4, window: 1_000 } }, cooldown: 5_000 });
  await fail(circuit, 4);
  clock.advance(5_000);
  await fail(circuit);
  expect(circuit.snapshot()).toMatchObject({ state: 'open', reason: 'a probe failed' });
  clock.advance(5_000);
  expect(start(circuit).started).toBe(true);
});

test.each([
  ['is classed ignore', (probe) => probe.fail(new RangeError())],
  ['is throttled', (probe) => probe.fail(httpError(429))],
  ['is aborted by its caller', (_, caller) => caller.abort()],
])('a probe that %s counts neither way, and the next call probes', async (_, end) => {
  const { circuit } = await setUpHalfOpen({
    classify: ({ error }) => (error instanceof RangeError ? 'ignore' : undefined),
  });
  const caller = new AbortController();
  await end(start(circuit, { signal: caller.signal }), caller);
  expect(circuit.snapshot()).toMatchObject({ state: 'half-open', probes: { passed: 0, failed: 0 } });
  expect(start(circuit).started).toBe(true);
});

test('a probe that is told to wait reopens the circuit for that long', async () => {
  const { circuit } = await setUpHalfOpen();
  await fail(circuit, 1, httpError(429, { 'retry-after': '9' }));
  expect(circuit.snapshot()).toMatchObject({ state: 'open', retryAfter: 9_000 });
});

test('probes whose errors are classed success close the circuit, and their callers still get the errors', async () => {
  const missing = new Error('no such order');
  const { circuit } = await setUpHalfOpen({ classify: ({ error }) => (error === missing ? 'success' : undefined) });
  await fail(circuit, 3, missing);
  expect(circuit.state).toBe('closed');
});

test('under a slow rule, a slow probe is a failed one', async () => {
  const slow = { slowerThan: 100, ratio: 1, minCalls: 9, lastCalls: 9 };
  const { circuit, clock } = await setUpHalfOpen({ trip: { consecutive: 1, slow } });
  await circuit.run(() => clock.advance(100));
  expect(circuit.state).toBe('half-open');
  await circuit.run(() => clock.advance(101));
  expect(circuit.snapshot()).toMatchObject({ state: 'open', reason: 'a probe was slow' });
});

describe('half-open never sticks', () => {
  test('a hung probe fails at its timeout', async () => {
    const { circuit, clock } = await setUpHalfOpen({ timeout: 30_000 });
    start(circuit);
    clock.advance(29_999);
    expect(start(circuit).started).toBe(false);
    clock.advance(1);
    expect(circuit.state).toBe('open');
  });

  test('a hung probe with no timeout loses its lease after 10 s', async () => {
    const { circuit, clock } = await setUpHalfOpen({ timeout: false });
    start(circuit);
    clock.advance(9_999);
    expect(start(circuit).started).toBe(false);
    clock.advance(1);
    await succeed(circuit, 3);
    expect(circuit.state).toBe('closed');
  });

  test('calls that a probe makes on its own circuit are part of it, and a healthy service gets it closed', async () => {
    const { circuit } = await setUpHalfOpen();
    for (let probe = 0; probe < 3; probe++) {
      expect(circuit.state).toBe('half-open');
      await circuit.run(async () => {
        await settled();
        await Promise.all([succeed(circuit), succeed(circuit)]);
      });
    }
    expect(circuit.snapshot()).toMatchObject({ state: 'closed', inFlight: 0, totals: { success: 3 } });
  });

  test("a call made from inside another circuit's probe is no part of this one's", async () => {
    const outer = await setUpHalfOpen();
    const inner = await setUpHalfOpen();
    start(inner.circuit);
    await expect(outer.circuit.run(() => succeed(inner.circuit))).rejects.toMatchObject({ code: 'CIRCUIT_OPEN' });
  });
});

describe('a result that arrives after the state changed', () => {
  test('reaches its caller, and the circuit stays open for the whole cooldown', async () => {
    const { circuit, clock } = setUp(TOUCHY);
    const late = start(circuit);
    await fail(circuit);
    await late.succeed('order');
    clock.advance(999);
    expect([late.outcome, circuit.state]).toEqual([{ value: 'order' }, 'open']);
  });

  test('does not pass for a probe, nor count against the next closed state', async () => {
    const { circuit, clock } = setUp({ ...TOUCHY, probes: { calls: 1 } });
    const [early, late] = [start(circuit), start(circuit)];
    await fail(circuit);
    clock.advance(1_000);
    await early.succeed();
    expect(circuit.state).toBe('half-open');
    await succeed(circuit);
    await late.fail();
    expect(circuit.state).toBe('closed');
  });

  test('moves nothing when it is a probe of an earlier round', async () => {
    const { circuit, clock } = await setUpHalfOpen({ probes: { concurrency: 2 } });
    const late = start(circuit);
    await fail(circuit);
    clock.advance(1_000);
    expect(circuit.state).toBe('half-open');
    await late.fail();
    expect(circuit.state).toBe('half-open');
  });
});

import { createCircuit, protectFetch } from 'recloser';
import { describe, expect, test } from 'vitest';
import { errorOf, record, settled, setUp, start, succeed } from '../support/circuit.js';

const rate = { cost: 100, per: 1_000 };
const used = (circuit) => circuit.snapshot().rates.map((rule) => rule.used);

describe('a rate by cost', () => {
  test('admits calls while their costs fit into the last period', async () => {
    const { circuit, clock } = setUp({ limit: { rate } });
    const admitted = [];
    for (const [at, cost] of [
      [0, 60],
      [500, 41],
      [500, 40],
      [600, 0],
      [999, 1],
      [1_000, 61],
      [1_000, 60],
    ]) {
      clock.advance(at - clock.now());
      admitted.push(start(circuit, { cost }).started);
    }
    expect(admitted).toEqual([true, false, true, true, false, false, true]);
    await expect(succeed(circuit)).rejects.toThrow('limit.rate (a cost of 100 in 1000 ms) is reached');
  });

  test('wakes a waiting call just when enough has expired, and lets no cheaper one overtake it', async () => {
    const { circuit, clock } = setUp({ limit: { rate } });
    for (let n = 0; n < 3; n++, clock.advance(100)) await circuit.run(() => 'ok', { cost: 30, wait: true });
    const calls = [70, 1].map((cost) => start(circuit, { cost, wait: true }));
    const seen = [];
    for (const at of [1_099, 1_100, 1_200]) {
      clock.advance(at - clock.now());
      await settled();
      seen.push(calls.map((call) => call.started));
    }
    expect(seen).toEqual([
      [false, false],
      [true, false],
      [true, true],
    ]);
  });

  test('frees all of a rate whose costs are fractions', async () => {
    const { circuit, clock } = setUp({ limit: { rate: { cost: 0.7, per: 1_000 } } });
    for (const cost of [0.1, 0.2, 0.3]) await circuit.run(() => clock.advance(10), { cost });
    clock.advance(1_000);
    expect(start(circuit, { cost: 0.7 }).started).toBe(true);
  });

  test('counts each attempt, but not a call that was never made', async () => {
    const { circuit, clock } = setUp({ limit: { rate }, retry: { attempts: 2, backoff: 0 } });
    const call = start(circuit, { cost: 10 });
    await call.fail();
    clock.advance(1);
    await settled();
    const caller = new AbortController();
    const permit = errorOf(circuit.acquire({ cost: 50, signal: caller.signal }));
    caller.abort();
    await permit;
    expect(used(circuit)).toEqual([20]);
  });

  test('does not strand a waiting call when `configure` lowers the rate under its cost', async () => {
    const { circuit, clock } = setUp({ limit: { rate } });
    await circuit.run(() => 'ok', { cost: 50 });
    const call = start(circuit, { cost: 80, wait: true });
    circuit.configure({ limit: { rate: { cost: 60, per: 2_000 } } });
    clock.advance(1_999);
    await settled();
    expect(call.started).toBe(false);
    clock.advance(1);
    await settled();
    expect(call.started).toBe(true);
  });
});

describe('waiting work', () => {
  const limit = { rate: { calls: 100, per: 1_000 } };
  const drained = async (circuit, length) => {
    const done = { count: 0 };
    for (let n = 0; n < length; n++) void circuit.run(() => done.count++, { wait: true });
    await settled();
    return done;
  };

  test('leaves live calls what they needed in the last period, and a reserve', async () => {
    const { circuit, clock } = setUp({ limit });
    const done = await drained(circuit, 1_000);
    clock.advance(500);
    for (let n = 0; n < 20; n++) await expect(succeed(circuit)).rejects.toMatchObject({ code: 'CIRCUIT_BUSY' });
    clock.advance(500);
    await settled();
    expect(done.count).toBe(100 + 72);
    await succeed(circuit, 28);
  });

  test('gets that room as soon as they have left the period', async () => {
    const { circuit, clock } = setUp({ limit });
    await succeed(circuit, 20);
    clock.advance(500);
    const done = await drained(circuit, 1_000);
    expect(done.count).toBe(72);
    clock.advance(500);
    await settled();
    expect(done.count).toBe(92);
  });

  test('leaves the reserve for ten periods after a live call', async () => {
    const { circuit, clock } = setUp({ limit });
    await succeed(circuit);
    await drained(circuit, 1_200);
    const seen = [];
    for (let period = 0; period < 10; period++) {
      clock.advance(1_000);
      await settled();
      seen.push(...used(circuit));
    }
    expect(seen).toEqual([...Array(9).fill(92), 100]);
  });

  test('gets back the room of a call that was never made', async () => {
    const { circuit } = setUp({ limit });
    await succeed(circuit, 20);
    const caller = new AbortController();
    const permit = errorOf(circuit.acquire({ wait: true, signal: caller.signal }));
    caller.abort();
    await permit;
    expect((await drained(circuit, 1_000)).count).toBe(72);
  });

  test('keeps a tenth, however many live calls are refused', async () => {
    const { circuit, clock } = setUp({ limit });
    const done = await drained(circuit, 1_000);
    clock.advance(500);
    for (let n = 0; n < 500; n++) await errorOf(succeed(circuit));
    clock.advance(500);
    await settled();
    expect(done.count).toBe(100 + 10);
  });
});

test('a hedge counts against a rate, and starts only if that has room', async () => {
  const { circuit, clock } = setUp({ hedge: true, limit: { rate: { calls: 43, per: 1_000 } } });
  const hedges = record(circuit, 'hedge');
  await succeed(circuit, 40);
  for (let n = 0; n < 2; n++, clock.advance(10)) start(circuit);
  expect([hedges.length, used(circuit)]).toEqual([1, [43]]);
});

test('a call needs room in each rule of a list, and a refused one uses none', async () => {
  const { circuit } = setUp({ limit: { rate: [{ calls: 2, per: 5_000 }, rate] } });
  const refusals = record(circuit, 'refusal');
  expect([90, 20, 5, 1].map((cost) => start(circuit, { cost }).started)).toEqual([true, false, true, false]);
  expect(refusals.map(({ message }) => /\((.*)\)/.exec(message)[1])).toEqual([
    'a cost of 100 in 1000 ms',
    '2 in 5000 ms',
  ]);
  expect(circuit.snapshot().rates).toEqual([
    { unit: 'calls', limit: 2, per: 5_000, used: 2 },
    { unit: 'cost', limit: 100, per: 1_000, used: 95 },
  ]);
});

test('without a store, a shared rate is all for the one process', () => {
  const { circuit } = setUp({ limit: { rate: { calls: 2, per: 1_000, shared: true } } });
  expect([1, 2, 3].map(() => start(circuit).started)).toEqual([true, true, false]);
});

const answer = async () => new Response('ok');
const WAYS = {
  run: (circuit, cost) => circuit.run(answer, { cost }),
  acquire: (circuit, cost) => circuit.acquire({ cost }),
  stream: (circuit, cost) => circuit.stream(async () => (await answer()).body, { cost }).next(),
  protect: (circuit, cost) => circuit.protect(answer, { cost })(),
  'protect, from the arguments': (circuit, cost) => circuit.protect((_) => 'ok', { cost: (given) => given })(cost),
  proxy: (circuit, cost) => circuit.proxy({ ask: async (_) => 'ok' }, { ask: { cost: (given) => given } }).ask(cost),
  protectFetch: (circuit, cost) => protectFetch(circuit, { fetch: answer, cost })('http://shop.test/'),
  'protectFetch, from the request': (circuit, cost) =>
    protectFetch(circuit, { fetch: answer, cost: (_, init) => init.cost })('http://shop.test/', { cost }),
};

describe.each(Object.keys(WAYS))('%s', (way) => {
  test('counts the cost', async () => {
    const { circuit } = setUp({ limit: { rate } });
    await WAYS[way](circuit, 42);
    expect(used(circuit)).toEqual([42]);
  });

  test.each([
    [-1, 'is -1; give a number, 0 or more'],
    [Number.NaN, 'is NaN; give a number, 0 or more'],
    ['7', 'is "7"; give a number, 0 or more'],
    [101, 'is 101; give at most 100, which is all that limit.rate allows in 1000 ms'],
  ])('gives an error at once for a cost of %s, even while the circuit is open', async (cost, problem) => {
    const { circuit } = setUp({ limit: { rate } });
    circuit.hold('open');
    expect(await errorOf((async () => WAYS[way](circuit, cost))())).toMatchObject({ code: 'INVALID_OPTION', problem });
  });
});

test.each([
  ['limit.rate needs either calls or cost', { per: 1 }],
  ['limit.rate needs either calls or cost', { calls: 1, cost: 1, per: 1 }],
  ['limit.rate[1].cost is 0', [rate, { cost: 0, per: 1 }]],
  ['limit.rate.shared is "yes"', { ...rate, shared: 'yes' }],
  ['limit.rate[1] counts the same as an earlier rule', [rate, { ...rate, cost: 5 }]],
  ['limit.rate has too many rules', Array.from({ length: 11 }, (_, n) => ({ calls: 1, per: n + 1 }))],
])('a wrong rule is refused: %s', (message, wrong) => {
  expect(() => createCircuit({ name: 'orders', limit: { rate: wrong } })).toThrow(message);
});

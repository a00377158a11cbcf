import { describe, expect, test } from 'vitest';
import { peakOf, sharing, usedIn } from '../support/shared-rate.js';

const per = 2_000;
const calls = (limit) => ({ calls: limit, per, shared: true });
const tokens = { cost: 40_000, per, shared: true };

describe('a fleet is never over a shared rate, and uses nine tenths of it', () => {
  test.each([
    [1, 1, 0, calls(100)],
    [4, 1, 0, calls(60)],
    [4, 2, 2, calls(100)],
    [30, 30, 0, calls(10)],
    [30, 3, 10, calls(300)],
    [4, 4, 0, tokens],
    [30, 20, 0, tokens],
  ])('%i processes, of which %i have batches and %i live calls, under %o', async (count, busy, live, rate) => {
    const world = sharing(rate, { delay: 2 });
    const processes = await world.start(count);
    const limit = rate.calls ?? rate.cost;
    const costOf = () => (rate.calls ? 1 : Math.ceil(200 + 2_000 * world.random()));
    for (const process of processes.slice(0, busy)) world.batch(process, costOf);
    for (const process of processes.slice(busy, busy + live)) world.live(process, per / 10, costOf);
    const from = world.time.now() + per;
    await world.pass(5 * per);
    expect(peakOf(world.starts, per)).toBeLessThanOrEqual(limit);
    expect(usedIn(world.starts, from, from + 4 * per)).toBeGreaterThanOrEqual(0.9 * 4 * limit);
    for (const process of processes.slice(0, busy)) expect(world.startsOf(process).length).toBeGreaterThan(0);
  });
});

test.each([1, 2, 3])(
  'slow and repeated messages, and processes that come and go, never take it over (seed %i)',
  async (seed) => {
    const world = sharing(calls(50), { seed, delay: 40, repeat: 0.1 });
    const running = [];
    for (let round = 0; round < 20; round++) {
      const process = world.join();
      running.push(process);
      if (world.random() < 0.5) world.batch(process);
      else world.live(process, 100);
      if (running.length > 4) void running.splice(Math.floor(world.random() * 4), 1)[0].circuit.dispose();
      await world.pass(Math.ceil(1_500 * world.random()));
    }
    expect(peakOf(world.starts, per)).toBeLessThanOrEqual(50);
    expect(world.starts.length).toBeGreaterThan(150);
  },
);

test('two shared rules hold at once, and neither stalls the other', async () => {
  const world = sharing([calls(10), { ...tokens, cost: 5_000 }]);
  const processes = await world.start(8);
  for (const [index, process] of processes.entries()) world.batch(process, () => (index % 2 ? 2_000 : 10));
  await world.pass(8 * per);
  expect(peakOf(world.starts, per)).toBeLessThanOrEqual(5_000);
  expect(
    peakOf(
      world.starts.map(({ at }) => ({ at, cost: 1 })),
      per,
    ),
  ).toBeLessThanOrEqual(10);
  for (const process of processes) expect(world.startsOf(process).length).toBeGreaterThan(2);
});

test('a late batch gets an equal part, and all of it once the other has ended', async () => {
  const world = sharing(calls(100));
  const [early, late] = await world.start(2);
  const stop = world.batch(early);
  await world.pass(per / 2);
  world.batch(late);
  const lastPeriod = () => [early, late].map(({ circuit }) => circuit.snapshot().rates[0].used);
  await world.pass(2 * per);
  expect(lastPeriod()).toEqual([50, 50]);
  expect(late.circuit.snapshot().rates[0].shared).toEqual({ part: 50, used: 100, processes: 2 });
  stop();
  await world.pass(3 * per);
  expect(lastPeriod()).toEqual([0, 96]);
});

test("a process's refused live calls do not hide its batch", async () => {
  const world = sharing(calls(100));
  const [early, late] = await world.start(2);
  world.batch(early);
  await world.pass(per / 2);
  world.batch(late);
  world.live(late, 200);
  await world.pass(2 * per);
  expect(late.circuit.snapshot().rates[0].used).toBe(50);
});

test('a call that costs most of the rate gets its turn beside busy processes', async () => {
  const world = sharing(tokens);
  const [large, ...others] = await world.start(4);
  for (const process of others) world.batch(process, () => 500);
  await world.pass(per);
  void world.call(large, 39_000, true);
  await world.pass(1.5 * per);
  expect(world.startsOf(large)).toHaveLength(1);
  expect(peakOf(world.starts, per)).toBeLessThanOrEqual(40_000);
});

test('live calls are served while the fleet has room, also beside a batch', async () => {
  const world = sharing(calls(200));
  const processes = await world.start(5);
  const tallies = processes.slice(2).map((process) => world.live(process, 100));
  await world.pass(3 * per);
  expect(tallies.map(({ refused }) => refused)).toEqual([0, 0, 0]);
  world.batch(processes[0]);
  await world.pass(per);
  expect(await world.call(processes[1])).toBeUndefined();
});

test.each([
  ['in three other processes', calls(100), [1, 2, 3], 10],
  ['that take most of the rate', calls(100), [1], 60],
  ["in the batch's own process", calls(100), [0], 20],
  ['that come less than once in a period', calls(100), [0, 1], 0.6],
  ['of many sizes', { ...tokens, cost: 400_000 }, [0, 1, 2, 3], 10],
])('live calls %s go before a batch, which gets the rest', async (_, rate, places, each) => {
  const world = sharing(rate, { delay: 2 });
  const processes = await world.start(4);
  const limit = rate.calls ?? rate.cost;
  const costOf = () => (rate.calls ? 1 : Math.ceil(200 + 2_000 * world.random()));
  world.batch(processes[0], costOf);
  const tallies = places.map((place) => world.live(processes[place], per / each, costOf));
  // The batch was first, so each process may refuse live calls for a period.
  await world.pass(4 * per);
  for (const tally of tallies) tally.made = tally.refused = 0;
  const from = world.time.now();
  await world.pass(5 * per);
  for (const { made, refused } of tallies) expect(refused).toBeLessThanOrEqual(0.02 * made);
  expect(peakOf(world.starts, per)).toBeLessThanOrEqual(limit);
  expect(usedIn(world.starts, from, from + 5 * per)).toBeGreaterThanOrEqual(0.9 * 5 * limit);
});

test('live calls that would take all of the rate leave a batch a tenth', async () => {
  const world = sharing(calls(100));
  const [serving, working] = await world.start(2);
  world.live(serving, 10);
  await world.pass(per);
  world.batch(working);
  await world.pass(3 * per);
  expect([serving, working].map(({ circuit }) => circuit.snapshot().rates[0].shared.part)).toEqual([90, 10]);
});

test('processes that declare different limits share the lowest, until its process leaves', async () => {
  const world = sharing(calls(100));
  const [high] = await world.start(1);
  world.batch(high);
  await world.pass(per);
  const low = world.join({ limit: { rate: calls(40) } });
  world.batch(low);
  const lastPeriod = () => [high, low].map(({ circuit }) => circuit.snapshot().rates[0].used);
  await world.pass(2.5 * per);
  expect(lastPeriod()).toEqual([20, 20]);
  await world.result(low.circuit.dispose());
  await world.pass(2.5 * per);
  expect(lastPeriod()).toEqual([100, 0]);
});

test("a call that costs more than another process's limit holds up no other process", async () => {
  const world = sharing(tokens);
  const [high] = await world.start(1);
  const low = world.join({ limit: { rate: { ...tokens, cost: 10_000 } } });
  await world.pass(per);
  void world.call(high, 30_000, true);
  world.batch(low, () => 1_000);
  await world.pass(2.5 * per);
  expect([world.startsOf(high).length, low.circuit.snapshot().rates[0].used]).toEqual([0, 10_000]);
  await world.result(low.circuit.dispose());
  await world.pass(per);
  expect(world.startsOf(high)).toHaveLength(1);
});

test('a circuit that is configured after its disposal takes no part', async () => {
  const world = sharing(undefined);
  const [{ circuit }] = await world.start(1);
  await world.result(circuit.dispose());
  circuit.configure({ limit: { rate: calls(10) } });
  const { reads } = world.store;
  await world.pass(per);
  expect(world.store.reads).toBe(reads);
});

test('a live call never waits for the store', async () => {
  const world = sharing(calls(10));
  world.store.mode = 'frozen';
  expect(await world.call(world.join())).toBe('CIRCUIT_BUSY');
});

test('after `ready`, a newcomer has a part of what the others had spare', async () => {
  const world = sharing(calls(4));
  await world.start(1);
  for (let n = 0; n < 2; n++) {
    const [newcomer] = await world.start(1);
    expect(await world.call(newcomer)).toBeUndefined();
  }
});

test("the store's requests do not grow with the calls", async () => {
  const requests = [];
  for (const limit of [100, 10_000]) {
    const world = sharing(calls(limit));
    for (const process of await world.start(4)) world.batch(process);
    await world.pass(3 * per);
    expect(world.starts.length).toBeGreaterThan(2.7 * limit);
    requests.push(world.store.reads + world.store.writes);
  }
  expect(requests[1]).toBeLessThan(1.2 * requests[0]);
});

describe('the others get the part of a process', () => {
  test('that is disposed, except what it has used', async () => {
    const world = sharing(calls(100));
    const [leaving, staying] = await world.start(2);
    for (let n = 0; n < 5; n++) await world.call(leaving);
    await world.result(leaving.circuit.dispose());
    world.batch(staying);
    await world.pass(per / 2);
    expect(world.startsOf(staying)).toHaveLength(95);
  });

  test('that is killed, a period after its lease has ended', async () => {
    const world = sharing(calls(100));
    const [killed, staying] = await world.start(2);
    for (const process of [killed, staying]) world.batch(process);
    await world.pass(2.5 * per);
    killed.kill();
    await world.pass(7_000);
    expect(staying.circuit.snapshot().rates[0].shared).toMatchObject({ part: 50 });
    await world.pass(per + 500);
    expect(staying.circuit.snapshot().rates[0].shared).toMatchObject({ part: 100, processes: 1 });
  });
});

describe.each(['down', 'frozen'])('while the store is %s', (mode) => {
  async function losing(rate) {
    const world = sharing(rate);
    const processes = await world.start(4);
    await world.pass(2_000);
    function lose() {
      world.store.mode = mode;
      return world.pass(6_000);
    }
    return { world, processes, lose };
  }

  test('each process keeps to an even part, and a busy one gets more again afterwards', async () => {
    const { world, processes, lose } = await losing(calls(100));
    world.batch(processes[0]);
    await world.pass(per);
    await lose();
    const from = world.time.now() + per;
    await world.pass(3 * per);
    expect(usedIn(world.starts, from, from + 2 * per)).toBe(50);
    world.store.mode = 'up';
    await world.pass(10_000);
    expect(processes[0].circuit.snapshot().rates[0].used).toBeGreaterThan(90);
  });

  test('the first process to reach it again does not take what the others are still using', async () => {
    const { world, processes, lose } = await losing(calls(100));
    for (const process of processes) world.batch(process);
    await lose();
    await world.pass(3 * per);
    const from = world.time.now();
    world.store.mode = 'up';
    await world.pass(5 * per);
    expect(
      peakOf(
        world.starts.filter(({ at }) => at >= from),
        per,
      ),
    ).toBe(100);
  });

  test('a process saves up for a call that costs more', async () => {
    const { world, processes, lose } = await losing(tokens);
    await lose();
    world.batch(processes[0], () => 25_000);
    await world.pass(6 * per);
    expect(world.starts[1].at - world.starts[0].at).toBe(2.5 * per);
  });
});

test('with a store that takes no writes, each process keeps to an even part after the leases have ended', async () => {
  const world = sharing(calls(100));
  const processes = await world.start(4);
  await world.pass(2_000);
  world.store.records.set = () => {
    throw new Error('the store is read-only');
  };
  await world.pass(12_000);
  expect(processes.map(({ circuit }) => circuit.snapshot().rates[0].shared.part)).toEqual([25, 25, 25, 25]);
});

test.each([
  ['wiped', (records, name) => records.delete(name)],
  ['damaged', (records, name) => records.set(name, { version: 'other', document: '{"claims":[null,{"held":-1}]}' })],
])('a record that is %s does not take the fleet over the rate', async (_, spoil) => {
  const world = sharing(calls(90));
  for (const process of await world.start(3)) world.batch(process);
  await world.pass(2.5 * per);
  spoil(
    world.store.records,
    [...world.store.records.keys()].find((name) => name.includes('rate')),
  );
  await world.pass(2 * per);
  expect(peakOf(world.starts, per)).toBe(90);
});

test('`configure` changes a shared rate, and what was used still counts', async () => {
  const world = sharing(calls(20));
  const processes = await world.start(2);
  for (const process of processes) world.batch(process);
  await world.pass(per / 4);
  for (const { circuit } of processes) circuit.configure({ limit: { rate: calls(30) } });
  await world.pass(per / 4);
  expect(world.starts).toHaveLength(30);
});

import { expect, test } from 'vitest';
import { fail, settled, setUp, setUpHalfOpen, start, succeed, TOUCHY } from '../support/circuit.js';

async function setUpRamping(options = {}) {
  const world = await setUpHalfOpen(options);
  await succeed(world.circuit, 3);
  return world;
}

const burst = (circuit, size) => Array.from({ length: size }, () => start(circuit));
const admitted = (calls) => calls.filter((call) => call.started);
const isRamping = (circuit) => circuit.snapshot().pacer?.ramping ?? false;

/** Offers 100 calls at once to a service with so many workers, and returns how many were let through. */
async function wave({ circuit, clock }, workers = Infinity) {
  const calls = admitted(burst(circuit, 100));
  clock.advance(20 * Math.max(calls.length / workers, 1));
  await Promise.all(calls.map((call) => call.succeed()));
  return calls.length;
}

async function waves(world, count, workers?) {
  const sizes = [];
  while (sizes.length < count) sizes.push(await wave(world, workers));
  return sizes;
}

test('under heavy demand concurrency rises by steps, and the excess gets CIRCUIT_BUSY', async () => {
  const world = await setUpRamping();
  const first = burst(world.circuit, 3);
  await settled();
  expect(first.map((call) => call.outcome?.error.code)).toEqual([undefined, undefined, 'CIRCUIT_BUSY']);
  await Promise.all(admitted(first).map((call) => call.succeed()));

  const sizes = await waves(world, 30);
  expect(sizes.at(-1)).toBe(100);
  for (const [index, size] of sizes.entries())
    expect(size).toBeLessThanOrEqual(2 * Math.max(2, ...sizes.slice(0, index)));
});

test('a weak service is kept busy, and is not knocked down again', async () => {
  const sizes = await waves(await setUpRamping(), 200, 5);
  expect(Math.max(...sizes)).toBeLessThan(4 * 5);
  expect(sizes.reduce((sum, size) => sum + size) / sizes.length).toBeGreaterThan(5);
});

test('after the service falls in a ramp, the next ramp stays well under that level', async () => {
  const world = await setUpRamping();
  while ((await wave(world)) < 40);
  const { limit } = world.circuit.snapshot().pacer;
  await fail(world.circuit);
  world.clock.advance(1_000);
  await succeed(world.circuit, 3);
  expect(Math.max(...(await waves(world, 40)))).toBeLessThan(0.6 * limit);
});

test("the ramp is in force when 'state' listeners hear of the closing", async () => {
  const { circuit } = await setUpHalfOpen();
  let calls = [];
  circuit.on('state', ({ to }) => {
    if (to === 'closed') calls = burst(circuit, 10);
  });
  await succeed(circuit, 3);
  expect(admitted(calls)).toHaveLength(2);
});

test('with ramp: false everything is admitted on closing', async () => {
  const { circuit } = await setUpRamping({ ramp: false });
  expect(admitted(burst(circuit, 50))).toHaveLength(50);
});

test('the end of an open hold starts a ramp, whether it is released or runs out', () => {
  const { circuit, clock } = setUp();
  circuit.hold('open');
  circuit.release();
  expect(isRamping(circuit)).toBe(true);
  circuit.reset();
  circuit.hold('open', { for: 100 });
  clock.advance(100);
  expect(admitted(burst(circuit, 10))).toHaveLength(2);
});

test.each([
  ['reset()', (circuit) => circuit.reset()],
  ['a closed hold', (circuit) => circuit.hold('closed')],
])('%s starts no ramp, and ends one', async (_, force) => {
  for (const { circuit } of [await setUpHalfOpen(), await setUpRamping()]) {
    force(circuit);
    expect(admitted(burst(circuit, 50))).toHaveLength(50);
  }
});

test('the ramp ends after 5 s of calls with none refused, and a refusal starts them afresh', async () => {
  const { circuit, clock } = await setUpRamping();
  async function calm(seconds) {
    for (let second = 0; second < seconds; second++) {
      clock.advance(1_000);
      await succeed(circuit);
    }
  }
  await calm(4);
  await Promise.all(admitted(burst(circuit, 10)).map((call) => call.succeed()));
  await calm(4);
  expect(isRamping(circuit)).toBe(true);
  await calm(1);
  expect(circuit.snapshot().pacer).toBeUndefined();
});

test('silence ends the ramp only after a minute', async () => {
  const { circuit, clock } = await setUpRamping();
  clock.advance(30_000);
  await succeed(circuit);
  clock.advance(59_999);
  expect(isRamping(circuit)).toBe(true);
  clock.advance(1);
  expect(admitted(burst(circuit, 50))).toHaveLength(50);
});

test('calls that hang since before the outage take no place in the ramp', async () => {
  const { circuit, clock } = setUp({ ...TOUCHY, timeout: false });
  burst(circuit, 20);
  await fail(circuit);
  clock.advance(1_000);
  await succeed(circuit, 3);
  expect(admitted(burst(circuit, 10))).toHaveLength(2);
});

test('calls that never end give up their places in the ramp, one at a time', async () => {
  const { circuit, clock } = await setUpRamping({ timeout: false });
  burst(circuit, 2);
  clock.advance(5_000);
  expect(admitted(burst(circuit, 10))).toHaveLength(1);
});

test("concurrency: 'auto' paces live calls with no outage, and for good", async () => {
  const world = setUp({ limit: { concurrency: 'auto' } });
  expect(await wave(world, 10)).toBe(2);
  await waves(world, 50, 10);
  world.clock.advance(3_600_000);
  const sizes = await waves(world, 50, 10);
  expect(Math.max(...sizes)).toBeGreaterThan(10);
  expect(Math.max(...sizes)).toBeLessThan(30);
  expect(world.circuit.snapshot().pacer.ramping).toBe(false);
});

import { describe, expect, test } from 'vitest';
import { fail, settled, setUp, setUpHalfOpen, start, succeed, TOUCHY } from '../support/circuit.js';

const burst = (circuit, size, options?) => Array.from({ length: size }, () => start(circuit, options));
const admitted = (calls) => calls.filter((call) => call.started);
const isRamping = (circuit) => circuit.snapshot().pacer?.ramping ?? false;

async function setUpRamping(options = {}) {
  const world = await setUpHalfOpen(options);
  await succeed(world.circuit, 3);
  return world;
}

/** Serves calls in `latency`, and returns how many there were. */
async function serve({ clock }, calls, latency) {
  clock.advance(latency);
  await Promise.all(calls.map((call) => call.succeed()));
  return calls.length;
}

/** A circuit that has seen its service bear `peak` calls at once in `latency`, and is half-open after an outage. */
async function setUpAfterHealth(peak, latency, options = {}) {
  const world = setUp({ ...TOUCHY, ...options });
  await serve(world, burst(world.circuit, peak), latency);
  await fail(world.circuit);
  world.clock.advance(1_000);
  return world;
}

/** Offers 100 calls at once to a service with so many workers. Those that have to wait give up. Returns how many went. */
async function wave(world, workers = Infinity) {
  const controller = new AbortController();
  const { limit = 100 } = world.circuit.snapshot().pacer ?? {};
  const calls = Array.from({ length: 100 }, (_, index) =>
    start(world.circuit, index < limit ? {} : { signal: controller.signal }),
  );
  controller.abort();
  await settled();
  let served = 0;
  for (let running = admitted(calls); running.length > 0; running = admitted(calls).filter((call) => !call.outcome)) {
    served = Math.max(served, await serve(world, running, 20 * Math.max(running.length / workers, 1)));
  }
  return served;
}

async function waves(world, count, workers?) {
  const sizes = [];
  while (sizes.length < count) sizes.push(await wave(world, workers));
  return sizes;
}

test('under heavy demand concurrency rises by steps', async () => {
  const sizes = await waves(await setUpRamping(), 40);
  expect([sizes[0], sizes.at(-1)]).toEqual([2, 100]);
  for (const [index, size] of sizes.entries())
    expect(size).toBeLessThanOrEqual(2 * Math.max(2, ...sizes.slice(0, index)));
});

test('a live call waits a second for a place, and then gets CIRCUIT_BUSY', async () => {
  const { circuit, clock } = await setUpRamping();
  const [first, , third, fourth] = burst(circuit, 4);
  await first.succeed();
  expect([third.started, fourth.started]).toEqual([true, false]);
  const late = burst(circuit, 20).at(-1);
  clock.advance(999);
  await settled();
  expect(late.outcome).toBeUndefined();
  clock.advance(1);
  await settled();
  expect(late.outcome.error.code).toBe('CIRCUIT_BUSY');
});

test('it waits no longer than its timeout', async () => {
  const { circuit, clock } = await setUpRamping();
  burst(circuit, 2);
  const call = start(circuit, { timeout: 100 });
  clock.advance(100);
  await settled();
  expect([call.started, call.outcome.error.code]).toEqual([false, 'CIRCUIT_BUSY']);
});

test('while far more calls come than the service can take, those that are served do not all wait a second', async () => {
  const { circuit, clock } = await setUpRamping();
  let free = clock.now();
  const waits = [];
  // One worker that takes 50 ms, and a call every 10 ms.
  const call = (askedAt) => () => {
    waits.push(clock.now() - askedAt);
    free = Math.max(free, clock.now()) + 50;
    return new Promise((resolve) => clock.setTimeout(resolve, free - clock.now()));
  };
  for (let tick = 0; tick < 1_500; tick++) {
    circuit.run(call(clock.now())).catch(() => {});
    clock.advance(10);
    await settled();
  }
  expect(Math.max(...waits)).toBeGreaterThan(900);
  expect(Math.max(...waits.slice(-100))).toBeLessThanOrEqual(200);
});

test('a waiting live call is refused as soon as the circuit opens again', async () => {
  const { circuit } = await setUpRamping();
  const [first, , third] = burst(circuit, 3);
  await first.fail();
  expect(third.outcome.error.code).toBe('CIRCUIT_OPEN');
});

test('a live call goes ahead of waiting work, also at a limit of 2', async () => {
  const { circuit } = await setUpRamping();
  const jobs = burst(circuit, 5, { wait: true });
  const live = start(circuit);
  await jobs[0].succeed();
  expect([live.started, admitted(jobs).length]).toEqual([true, 2]);
});

test('probes run together if the service bore as many, and the others follow once they have passed', async () => {
  const world = await setUpAfterHealth(40, 2_000);
  const calls = burst(world.circuit, 10);
  await settled();
  expect(await serve(world, admitted(calls), 2_000)).toBe(3);
  expect(admitted(calls)).toHaveLength(10);
});

describe('a live call behind probes in flight', () => {
  async function setUpBehindProbes(latency, options = {}, callOptions = {}) {
    const world = await setUpAfterHealth(40, latency, options);
    const probes = burst(world.circuit, 3);
    const call = start(world.circuit, callOptions);
    await settled();
    return { ...world, probes, call };
  }

  test('is refused as soon as one of them fails', async () => {
    const { probes, call } = await setUpBehindProbes(2_000);
    expect(call.outcome).toBeUndefined();
    await probes[0].fail();
    expect(call.outcome.error.code).toBe('CIRCUIT_OPEN');
  });

  test.each([
    ['twice the usual latency', 100, {}, {}, 200],
    ['1.4 latencies of a slow service', 5_000, {}, {}, 7_000],
    ['its own timeout', 5_000, {}, { timeout: 300 }, 300],
    ['a second, if it has a fallback', 5_000, {}, { fallback: (error) => Promise.reject(error) }, 1_000],
    ['a second, if it may get a stale answer', 5_000, {}, { stale: { key: 'order', maxAge: 60_000 } }, 1_000],
  ])('waits for %s if they hang', async (_, latency, options, callOptions, longest) => {
    const { clock, call } = await setUpBehindProbes(latency, options, callOptions);
    clock.advance(longest - 1);
    await settled();
    expect(call.outcome).toBeUndefined();
    clock.advance(2);
    await settled();
    expect(call.outcome.error.code).toBe('CIRCUIT_OPEN');
  });

  test('is refused at once when they are overdue', async () => {
    const { circuit, clock } = await setUpBehindProbes(100);
    clock.advance(201);
    await expect(circuit.run(() => 'ok')).rejects.toMatchObject({ code: 'CIRCUIT_OPEN' });
  });

  test('is refused at once with ramp: false', async () => {
    const { call } = await setUpBehindProbes(2_000, { ramp: false });
    expect(call.outcome.error.code).toBe('CIRCUIT_OPEN');
  });

  test('is refused as soon as the circuit is held open', async () => {
    const { circuit, call } = await setUpBehindProbes(2_000);
    circuit.hold('open');
    await settled();
    expect(call.outcome.error.code).toBe('CIRCUIT_OPEN');
  });

  test('is refused at once if no healthy call has been timed', async () => {
    const { circuit } = await setUpHalfOpen();
    start(circuit);
    await expect(circuit.run(() => 'ok')).rejects.toMatchObject({ code: 'CIRCUIT_OPEN' });
  });

  test('does not wait for a health check that another call runs', async () => {
    const { circuit } = await setUpAfterHealth(40, 2_000, { healthCheck: () => new Promise(() => {}) });
    start(circuit);
    await expect(circuit.run(() => 'ok')).rejects.toMatchObject({ code: 'CIRCUIT_OPEN' });
  });
});

test('in the ramp of a service whose calls take a minute, a call gets its fallback after a second', async () => {
  const world = await setUpAfterHealth(4, 60_000, { timeout: 300_000 });
  await serve(world, burst(world.circuit, 3), 60_000);
  burst(world.circuit, 3);
  const call = start(world.circuit, { fallback: () => 'later' });
  world.clock.advance(1_000);
  await settled();
  expect(call.outcome).toEqual({ value: 'later' });
});

test('waiting work begins at limit.start, but not in a ramp', async () => {
  const begunWith = async ({ circuit }) => {
    const jobs = burst(circuit, 100, { wait: true });
    await settled();
    return admitted(jobs).length;
  };
  expect(await begunWith(setUp())).toBe(2);
  expect(await begunWith(setUp({ limit: { start: 50 } }))).toBe(50);
  expect(await begunWith(await setUpRamping({ limit: { start: 50 } }))).toBe(2);
});

test('probes.concurrency is kept to all the same', async () => {
  const { circuit } = await setUpAfterHealth(40, 2_000, { probes: { concurrency: 1 } });
  expect(admitted(burst(circuit, 4))).toHaveLength(1);
});

test.each([
  [100, 20],
  [130, 20],
  [140, 3],
])('after 40 calls at once in 100 ms, probes of %i ms start the ramp at %i', async (latency, limit) => {
  const world = await setUpAfterHealth(40, 100);
  await serve(world, burst(world.circuit, 3), latency);
  expect(admitted(burst(world.circuit, 50))).toHaveLength(limit);
});

test('probes are compared with the usual latency of their own operation', async () => {
  const world = setUp(TOUCHY);
  const [reads, reports] = ['read', 'report'].map((operation) => burst(world.circuit, 8, { operation }));
  await serve(world, reads, 10);
  await serve(world, reports, 990);
  await serve(world, burst(world.circuit, 40, { operation: 'read' }), 10);
  await fail(world.circuit);
  world.clock.advance(1_000);
  await serve(world, burst(world.circuit, 3, { operation: 'report' }), 1_000);
  expect(world.circuit.snapshot().pacer.limit).toBe(20);
});

test('calls that pile up at the start of an outage are not remembered as borne', async () => {
  const world = setUp({ ...TOUCHY, timeout: false });
  await serve(world, burst(world.circuit, 10), 100);
  burst(world.circuit, 500);
  await serve(world, burst(world.circuit, 1), 100);
  await fail(world.circuit);
  world.clock.advance(1_000);
  await serve(world, burst(world.circuit, 3), 100);
  expect(world.circuit.snapshot().pacer.limit).toBe(5);
});

test('a ramp that the service fell in is not resumed again', async () => {
  const world = await setUpAfterHealth(40, 100);
  await serve(world, burst(world.circuit, 3), 100);
  await fail(world.circuit);
  world.clock.advance(1_000);
  for (let probe = 0; probe < 3; probe++) await serve(world, burst(world.circuit, 1), 100);
  expect(world.circuit.snapshot().pacer.limit).toBe(2);
});

test('one batch is served whole, and finishes the ramp', async () => {
  const world = await setUpAfterHealth(200, 100);
  await serve(world, burst(world.circuit, 3), 100);
  const batch = burst(world.circuit, 200);
  for (let round = 0; round < 2; round++)
    await serve(
      world,
      admitted(batch).filter((call) => !call.outcome),
      100,
    );
  expect(batch.filter((call) => call.outcome?.value === 'ok')).toHaveLength(200);
  world.clock.advance(5_000);
  expect(isRamping(world.circuit)).toBe(false);
});

test('a weak service is kept busy, and is not knocked down again', async () => {
  const sizes = await waves(await setUpRamping(), 200, 5);
  expect(Math.max(...sizes)).toBeLessThan(3 * 5);
  expect(sizes.reduce((sum, size) => sum + size) / sizes.length).toBeGreaterThan(5);
});

test('after the service falls in a ramp, the next ramp stays well under that level', async () => {
  const world = await setUpRamping();
  const level = (await waves(world, 30)).at(-1);
  await fail(world.circuit);
  world.clock.advance(1_000);
  await succeed(world.circuit, 3);
  expect(Math.max(...(await waves(world, 40)))).toBeLessThan(0.6 * level);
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

test('the ramp ends after 5 s of calls with none held back, and one that is starts them afresh', async () => {
  const { circuit, clock } = await setUpRamping();
  async function calm(seconds) {
    for (let second = 0; second < seconds; second++) {
      clock.advance(1_000);
      await succeed(circuit);
    }
  }
  await calm(4);
  await wave({ circuit, clock });
  await calm(5);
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

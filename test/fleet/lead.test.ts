import { expect, test } from 'vitest';
import { recover } from '../../bench/recovery/recovery.js';
import { FLEET_KINDS, fleetScenario, TINY } from '../../bench/recovery/scenarios.js';
import { Recovery } from '../../dist/fleet/recovery.js';
import { Allowance } from '../../dist/pacer/allowance.js';
import { Concurrency } from '../../dist/pacer/concurrency.js';
import { FleetShare } from '../../dist/pacer/share.js';
import { fleet } from '../support/fleet.js';

const LATENCY = 200;
const TAKEOVER = 6_000;

/** Four processes with live calls have just closed onto a slow service. The last has a long backlog. */
async function ramping(more = {}) {
  const world = fleet({ cooldown: 200, ...more });
  world.service.latency = LATENCY;
  const processes = await world.start(4, 100);
  await world.pass(2_000);
  world.service.isUp = false;
  await world.pass(3_000, () => !world.states().includes('closed'));
  await world.pass(500);
  Object.assign(world.service, { isUp: true, latency: 2 * LATENCY });
  await world.pass(10_000, () => world.states().join() === 'closed');
  const [replayer, others] = [processes[3], processes.slice(0, 3)];
  return { ...world, replayer, others };
}

/** Keeps `count` calls waiting or in flight. */
function replay(process, count = 30) {
  const next = () => process.call({ wait: true }).then(next);
  for (let call = 0; call < count; call++) next();
}

const idOf = ({ circuit }) => circuit.snapshot().fleet.id;
const leadersOf = (processes) => [...new Set(processes.map(({ circuit }) => circuit.snapshot().fleet.leader?.id))];
const callsBy = ({ service }, process, since) => service.calls.filter(({ by, at }) => by === process && at >= since);

test('the process that closed the circuit leads, until one with waiting work takes over', async () => {
  const { processes, service, pass } = await ramping();
  const closer = service.calls.findLast(({ isProbe }) => isProbe).by;
  await pass(50);
  expect(leadersOf(processes)).toEqual([idOf(closer)]);

  const replayer = processes.find((process) => process !== closer);
  replay(replayer);
  await pass(50);
  expect(leadersOf(processes)).toEqual([idOf(replayer)]);
});

test('a second process with waiting work follows, and still makes progress', async () => {
  const world = await ramping();
  const { processes, replayer, others, pass, time } = world;
  replay(replayer, 500);
  await pass(100);
  others[0].callEvery();
  replay(others[0]);
  const since = time.now();
  await pass(3_000, () => leadersOf(processes).join() !== idOf(replayer));
  expect(leadersOf(processes)).toEqual([idOf(replayer)]);
  expect(callsBy(world, others[0], since).length).toBeGreaterThan(3);
});

test.each([
  ['by announcements', true],
  ['by polling', false],
])('when the leader is killed, another leads within 6 s, with no more than the followers had: %s', async (_, watch) => {
  const { replayer, others, pass } = await ramping({ watch });
  replay(replayer);
  await pass(4_000);
  replayer.kill();
  await pass(500);
  const { id, limit } = others[0].circuit.snapshot().fleet.leader;
  expect([id, limit > 8]).toEqual([idOf(replayer), true]);

  await pass(TAKEOVER - 500, () => others.map(idOf).includes(leadersOf(others).join()));
  expect(others.map(idOf)).toContain(leadersOf(others).join());
  expect(others[0].circuit.snapshot().fleet.leader.limit).toBeLessThanOrEqual(0.75 * limit);
});

test('a leader that is cut off is replaced, and follows a successor with waiting work when it is back', async () => {
  const { processes, replayer, others, pass } = await ramping();
  replay(replayer);
  await pass(2_000);
  // The backlog must outlast the climb, or the successor would have no work waiting.
  replay(others[0], 3_000);
  replayer.toLose = Infinity;
  await pass(TAKEOVER);
  expect(leadersOf(others)).toEqual([idOf(others[0])]);

  const asLeader = replayer.circuit.snapshot().pacer.limit;
  replayer.toLose = 0;
  await pass(3_000);
  expect(leadersOf(processes)).toEqual([idOf(others[0])]);
  expect(replayer.circuit.snapshot().pacer.limit).toBeLessThan(asLeader);
});

test.each(['down', 'frozen'])(
  'when the store is %s, followers keep their part, which then grows slowly',
  async (mode) => {
    const world = await ramping();
    const { store, replayer, others, pass, time } = world;
    replay(replayer);
    await pass(100);
    store.mode = mode;
    const since = time.now();
    await pass(3_500);
    expect(others.flatMap((process) => callsBy(world, process, since))).toEqual([]);

    await pass(25_000);
    expect(leadersOf(others)).toEqual([undefined]);
    for (const process of others) expect(callsBy(world, process, time.now() - 2_000).length).toBeGreaterThan(15);
  },
);

test('a follower with waiting work that has lost its leader and its store paces itself', async () => {
  const { store, service, replayer, others, pass } = await ramping();
  replay(replayer);
  await pass(100);
  store.mode = 'down';
  for (const process of [replayer, ...others]) process.callEvery();
  replayer.kill();
  replay(others[0], 100);
  // From here on the service has four workers, and queues the rest.
  Object.defineProperty(service, 'latency', { get: () => 2 * LATENCY * Math.max(service.inFlight / 4, 1) });
  await pass(45_000);
  expect(service.inFlight).toBeGreaterThan(1);
  expect(service.inFlight).toBeLessThan(12);
});

test('eight processes that have lost their store probe about as often as one, and each finds the service again', async () => {
  const outage = async (size) => {
    const { start, store, service, pass, probesSince, states } = fleet();
    await start(size, 50);
    await pass(2_000);
    store.mode = 'down';
    await pass(4_000);
    service.isUp = false;
    await pass(5_000);
    const probes = probesSince(0).length;
    service.isUp = true;
    await pass(10_000, () => states().join() === 'closed');
    expect(states()).toEqual(['closed']);
    return probes;
  };
  expect(await outage(8)).toBeLessThan(2 * (await outage(1)));
});

test('a process without its store learns a ceiling from its own fall', () => {
  const usual = { peak: 40, latency: LATENCY, operations: new Map(), variance: 0, samples: 9 };
  const link = { size: () => 8, rank: () => 0, isStoreDown: () => true, offered() {} };
  const recovery = new Recovery({ usual: () => usual, clock: { now: () => 0 } }, link);
  const joinRamp = () => recovery.joinRamp(true, undefined, { state: { kind: 'closed' } }, 0).share;
  const share = joinRamp();
  new Concurrency(usual, 0, undefined, 0, 0).joinFleet(share);
  share.adopt({ window: 30, part: 20, latency: LATENCY, hasWork: true, measuredAt: 0 }, true, 4_000, 0);
  expect(share.ceiling(Infinity, 0)).toBe(Infinity);
  recovery.tripped();
  expect(joinRamp().ceiling(Infinity, 0)).toBe(15);
});

test.each(['the leader is cut off', 'the store is lost'])(
  'a service that restarts with one worker catches up, although %s',
  async (mishap) => {
    const { vsIdeal } = await recover(fleetScenario(5002, 8, () => ({ mishap })));
    expect(vsIdeal).toBeLessThan(Infinity);
  },
);

test('a follower may spend an unused part on a burst, but one that uses its part gets no more', () => {
  const [idle, busy] = [new Allowance(0, 0), new Allowance(0, 0)];
  busy.settle(2, LATENCY, 2, 0);
  expect([idle, busy].map((allowance) => allowance.places(2, LATENCY, 60_000))).toEqual([10, 2]);
});

test('the lead ends with the ramp, and then nothing renews it', async () => {
  const { processes, pass } = await ramping();
  await pass(40_000, () => processes.every(({ circuit }) => !circuit.snapshot().pacer?.ramping));
  await pass(TAKEOVER);
  expect(leadersOf(processes)).toEqual([undefined]);
});

test.each([18, 5007])('a quota that keeps the window small does not shut live calls out (seed %i)', async (seed) => {
  const { live } = await recover(fleetScenario(seed, 8, FLEET_KINDS['sharing one quota']));
  expect(live.served / live.made).toBeGreaterThan(0.5);
});

test('a window that stays small leaves the followers a call once the service has had time to warm up', () => {
  const usual = { peak: 0, latency: LATENCY, operations: new Map(), variance: 0, samples: 0 };
  const link = { size: () => 8, rank: () => 0, isStoreDown: () => false, offered() {} };
  const share = new FleetShare({ ...link, peak: 0, load: 1, ceiling: undefined }, usual, true, 0);
  new Concurrency(usual, 0, undefined, 0, 0).joinFleet(share);
  const partAt = (now) => {
    share.asked(true, false, now);
    return share.offer(now).part;
  };
  expect([partAt(59_000), partAt(60_000)]).toEqual([0, 1]);
});

test.each([5, 30, 37])('thirty processes do not crash a tiny service (seed %i)', async (seed) => {
  expect(await recover(fleetScenario(seed, 30, TINY))).toMatchObject({
    crashes: 0,
    vsIdeal: expect.toSatisfy(Number.isFinite),
  });
});

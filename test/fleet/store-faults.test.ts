import { createCircuit } from 'recloser';
import { describe, expect, test } from 'vitest';
import { fleet, HOUR } from '../support/fleet.js';

const storeOf = ({ circuit }) => circuit.snapshot().fleet.store;

describe.each(['down', 'frozen'])('with the store %s', (mode) => {
  test('each process says so, opens and closes by itself, and rejoins', async () => {
    const { start, store, service, pass, states, processes } = fleet({ cooldown: { initial: 1_000 } });
    const [first] = await start(3, 20);
    store.mode = mode;
    await pass(3_500);
    expect(processes.map(storeOf)).toEqual(['lost', 'lost', 'lost']);
    expect(first.errors).toHaveLength(1);

    service.isUp = false;
    await pass(900);
    expect(states()).toEqual(['open']);
    service.isUp = true;
    await pass(2_000);
    expect(states()).toEqual(['closed']);

    store.mode = 'up';
    await pass(4_000);
    expect(processes.map(storeOf)).toEqual(['connected', 'connected', 'connected']);
    expect(first.states).toEqual(['open', 'half-open', 'closed']);
  });

  test('a recovery that it missed does not reopen the fleet when it is back', async () => {
    const { start, store, service, pass, states } = fleet({ cooldown: 5_000 });
    const [busy, idle] = await start(2);
    service.isUp = false;
    busy.callEvery(20);
    await pass(1_000);
    store.mode = mode;
    service.isUp = true;
    await pass(10_000);
    expect([busy.circuit.state, idle.circuit.state]).toEqual(['closed', 'half-open']);

    store.mode = 'up';
    await pass(4_000);
    expect(states()).toEqual(['closed']);
    expect(busy.states).toEqual(['open', 'half-open', 'closed']);
  });

  test('ready gives up within a second, and a hold made meanwhile arrives later', async () => {
    const { start, join, store, pass, result, time, states } = fleet();
    await start(1);
    store.mode = mode;
    const { circuit } = join();
    const began = time.now();
    expect(await result(circuit.ready())).toBe(false);
    expect(time.now() - began).toBeLessThanOrEqual(1_000);

    circuit.hold('open');
    expect(await result(circuit.flush())).toBe(false);
    store.mode = 'up';
    await pass(5_000);
    expect(states()).toEqual(['open']);
  });
});

describe('a store that forgets', () => {
  async function openAndHeld() {
    const world = fleet({ cooldown: 60_000 });
    const [first] = await world.start(2);
    world.service.isUp = false;
    await world.result(Promise.all([1, 2, 3, 4, 5].map(() => first.call())));
    first.circuit.hold('closed', { reason: 'trying new rules' });
    await world.pass(100);
    return world;
  }

  test.each([
    ['wiped', (records) => records.clear(), /lost the shared state/],
    ['not JSON', (records) => records.set('orders', { version: 'x', document: '{"form' }), /damaged/],
    ['of the wrong shape', (records) => records.set('orders', { version: 'x', document: '{"format":2}' }), /damaged/],
    ['old and broken', (records) => records.set('orders', { version: 'x', document: '{"format":1}' }), /damaged/],
  ])('a document that is %s is reported, and restored', async (_, spoil, message) => {
    const { store, pass, start, processes } = await openAndHeld();
    spoil(store.records);
    await pass(1_100);
    expect(processes.flatMap(({ errors }) => errors)[0].message).toMatch(message);
    const [newcomer] = await start(1);
    expect(newcomer.circuit.snapshot()).toMatchObject({ reason: 'trying new rules', hold: { overrides: 'open' } });
  });

  test('a new process that writes first after a wipe does not close the fleet', async () => {
    const { store, service, pass, join, result } = await openAndHeld();
    store.records.clear();
    service.isUp = true;
    const newcomer = join();
    await result(newcomer.call());
    await pass(1_100);
    expect(newcomer.circuit.snapshot().hold).toMatchObject({ overrides: 'open' });
  });

  test('fields that a later release has added are ignored, at every depth', async () => {
    const { store, start } = await openAndHeld();
    const withMore = (_, value) => (value?.constructor === Object ? { ...value, later: true } : value);
    const document = JSON.stringify(JSON.parse(store.records.get('orders').document, withMore));
    store.records.set('orders', { version: 'x', document });
    const [{ circuit, errors }] = await start(1);
    expect(circuit.snapshot()).toMatchObject({ reason: 'trying new rules', hold: { overrides: 'open' } });
    expect(errors).toEqual([]);
  });

  test('a document from a newer release is reported and never overwritten, and the process protects itself', async () => {
    const { store, service, start, pass } = fleet();
    const [process] = await start(1, 20);
    await pass(1_000);
    const newer = { version: 'x', document: '{"format":3}' };
    store.records.set('orders', newer);
    service.isUp = false;
    await pass(900);
    expect(process.circuit.snapshot()).toMatchObject({
      state: 'open',
      fleet: { store: 'lost', problem: expect.stringMatching(/newer/) },
    });
    process.circuit.hold('open');
    await pass(5_000);
    expect(store.records.get('orders')).toBe(newer);
  });

  test("a store whose clock is set back an hour does not lengthen a newcomer's cooldown", async () => {
    const { store, pass, start } = await openAndHeld();
    store.time -= HOUR;
    await pass(2_000);
    const [newcomer] = await start(1);
    newcomer.circuit.release();
    expect(newcomer.circuit.snapshot().retryAfter).toBeGreaterThan(50_000);
    expect(newcomer.circuit.snapshot().retryAfter).toBeLessThanOrEqual(60_000);
  });
});

describe('an operator', () => {
  test('a hold reaches the fleet, outlives its maker, and ends for all together', async () => {
    const { start, pass, result, states } = fleet();
    const [operator, other] = await start(2);
    operator.circuit.hold('open', { for: 60_000, reason: 'migration' });
    await result(operator.circuit.dispose());
    await pass(30);
    expect(other.circuit.snapshot()).toMatchObject({ state: 'open', reason: 'migration' });

    const [newcomer] = await start(1);
    await pass(59_800);
    expect(states([other, newcomer])).toEqual(['open']);
    await pass(200);
    expect(states([other, newcomer])).toEqual(['closed']);
  });

  test('a release and a reset reach the fleet, from a process that has only just started', async () => {
    const { start, join, service, pass, result, states } = fleet({ cooldown: 60_000 });
    const [first] = await start(2);
    service.isUp = false;
    await result(Promise.all([1, 2, 3, 4, 5].map(() => first.call())));
    first.circuit.hold('open');
    await pass(100);

    const { circuit } = join();
    circuit.release();
    circuit.reset();
    await pass(100);
    expect(states()).toEqual(['closed']);
  });
});

describe('the load on the store', () => {
  test('is the same at 100 and at 1,000 calls a second', async () => {
    const operationsAt = async (gap) => {
      const { start, store, pass } = fleet();
      await start(1, gap);
      await pass(10_000);
      return store.reads + store.writes;
    };
    const [few, many] = [await operationsAt(10), await operationsAt(1)];
    expect(few).toBeLessThanOrEqual(35);
    expect(Math.abs(many - few)).toBeLessThanOrEqual(2);
  });

  test('many idle circuits share one poll, and write nothing', async () => {
    const { start, store, pass } = fleet();
    const [{ clock, connection }] = await start(1);
    for (let n = 0; n < 50; n++) createCircuit({ name: `service-${n}`, clock, store: connection });
    await pass(10_000);
    expect([store.reads <= 12, store.writes, store.watchers.size]).toEqual([true, 0, 1]);
  });
});

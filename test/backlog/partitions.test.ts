import { createBacklog, createCircuit, createCircuitGroup } from 'recloser';
import { testStore } from 'recloser/testing';
import { expect, test } from 'vitest';
import { cutOff, MINUTE, range, SECOND, setUpBacklog, world } from '../support/backlog.js';
import { httpError } from '../support/circuit.js';

/** A payload such as "acme 7" is in the partition "acme". */
const partition = (payload) => payload.split(' ')[0];

function setUp() {
  const machine = world({ seed: 1 });
  const join = (groupOptions = {}) =>
    machine.join({
      partition,
      circuit: createCircuitGroup({ name: 'customers', clock: machine.clock, ...groupOptions }),
    });
  return { ...machine, join, joinPlain: machine.join };
}

const enqueueAll = (backlog, payloads, options = {}) =>
  Promise.all(payloads.map((one) => backlog.enqueue(one, options)));

test('a group needs a partition, a partition needs a group, and its name must be text', async () => {
  const options = { name: 'events', store: testStore(), deliver() {} };
  expect(() => createBacklog({ ...options, circuit: createCircuitGroup({ name: 'g' }) })).toThrow(
    'partition is missing',
  );
  expect(() => createBacklog({ ...options, circuit: createCircuit({ name: 'c' }), partition })).toThrow('give a group');
  const { backlog } = setUp().join();
  for (const name of ['', 'é'.repeat(257)]) await expect(backlog.enqueue(name)).rejects.toThrow('partition() is');
});

test('partitions that hang, and one with a long queue, delay no other, even with the same key', async () => {
  const { join, service, clock, sleep, pass } = setUp();
  const { backlog, circuit } = join();
  service.answer = (payload) => (payload.startsWith('hangs') ? new Promise(() => {}) : sleep(50));
  await enqueueAll(
    backlog,
    range(3_000).map((n) => `large ${n}`),
  );
  await enqueueAll(
    backlog,
    range(100).map((n) => `hangs${n % 50} ${n}`),
    { key: 'k' },
  );
  await pass(200);
  const enqueuedAt = clock.now();
  await enqueueAll(
    backlog,
    range(200).map((n) => `healthy${n}`),
    { key: 'k' },
  );
  await pass(50);

  const healthy = service.attempts.filter(({ payload }) => payload.startsWith('healthy'));
  expect(healthy.map(({ at }) => at)).toEqual(Array(200).fill(enqueuedAt));
  expect(await backlog.partitions({ limit: 2 })).toMatchObject([
    { partition: 'hangs0', pending: 2, oldestAge: 250 },
    {},
  ]);
  expect((await backlog.list({ partition: 'hangs7', key: 'k' })).entries).toHaveLength(2);
  expect(circuit.get('healthy0').state).toBe('closed');
});

test("a partition's outage opens only its own circuit, and it recovers in order without new traffic", async () => {
  const { join, service, pass } = setUp();
  const { backlog, circuit, dead } = join({ trip: { consecutive: 1 } });
  service.answer = (payload) => (payload.startsWith('down') ? Promise.reject(httpError(500)) : 'ok');
  for (const n of range(5)) for (const name of ['down', 'up']) await backlog.send(`${name} ${n}`, { key: 'k' });
  expect(['down', 'up'].map((name) => circuit.get(name).state)).toEqual(['open', 'closed']);
  await pass(20 * MINUTE, { step: 5 * SECOND });
  service.start();
  await pass(2 * MINUTE, { step: SECOND });
  expect([service.received.slice(5), dead]).toEqual([range(5).map((n) => `down ${n}`), []]);
});

test('a group with room for few circuits still serves every partition', async () => {
  const { join, service, quiet } = setUp();
  await enqueueAll(
    join({ max: 3 }).backlog,
    range(40).map((n) => `c${n}`),
  );
  await quiet();
  expect(service.received).toHaveLength(40);
});

test('entries from before the backlog had partitions get theirs, and stay ahead in their key', async () => {
  const { join, joinPlain, service, quiet } = setUp();
  const before = joinPlain();
  await before.stock(['a 1', 'b 1', 'a 2', 'c 1'], (id) => ({ key: id === 'c 1' ? undefined : 'k' }));
  await before.backlog.dispose();
  const { backlog, circuit } = join();
  await backlog.send('a 3', { key: 'k' });
  await quiet();
  expect(service.received.filter((payload) => payload.startsWith('a'))).toEqual(['a 1', 'a 2', 'a 3']);
  expect([...circuit.entries()].map(([name]) => name).toSorted()).toEqual(['a', 'b', 'c']);
});

test("four processes share the partitions, and a vanished one's are taken over within 10 s, in order", async () => {
  const { join, service, clock, sleep, pass } = setUp();
  const processes = [join()];
  service.answer = () => sleep(500);
  await enqueueAll(
    processes[0].backlog,
    range(1_200).map((n) => `c${n % 20} ${n}`),
    { key: 'k' },
  );
  await pass(SECOND, { step: 100 });
  processes.push(join(), join(), join());
  await pass(8 * SECOND, { step: 100 });
  const servedSince = (time, by) =>
    new Set(
      service.attempts.filter((one) => one.at > time && by.includes(one.by)).map(({ payload }) => partition(payload)),
    ).size;
  const backlogs = processes.map(({ backlog }) => backlog);
  for (const backlog of backlogs) expect(servedSince(7 * SECOND, [backlog])).toBeGreaterThanOrEqual(4);

  const vanishedAt = clock.now();
  processes[0].link.through = cutOff;
  await pass(10 * SECOND, { step: 100 });
  expect(servedSince(vanishedAt, backlogs.slice(1))).toBe(20);
  await pass(MINUTE, { step: 500 });
  for (const c of range(20)) {
    const received = service.received.filter((payload) => partition(payload) === `c${c}`);
    expect([...new Set(received)]).toEqual(range(60).map((n) => `c${c} ${20 * n + c}`));
  }
});

test('an idle store is asked once a second, whatever the number of backlogs and partitions', async () => {
  const { join, clock, pass } = setUp();
  const { backlog, store, link } = join();
  const circuit = createCircuit({ name: 'orders', clock });
  const received = [];
  for (const n of range(100))
    createBacklog({ name: `b${n}`, circuit, store, deliver: (one) => void received.push(one) });
  await enqueueAll(
    backlog,
    range(500).map((n) => `c${n}`),
  );
  await pass(2 * SECOND);
  const { requests } = link;
  await pass(30 * SECOND);
  expect(link.requests - requests).toBe(30);

  const elsewhere = createBacklog({ name: 'b7', circuit, store: { ...store }, deliver() {} });
  await elsewhere.stopReplay();
  await elsewhere.enqueue('found');
  await pass(SECOND);
  expect(received).toEqual(['found']);
});

test("each of a key's entries costs one commit, and those behind one that fails wait for it, untried", async () => {
  const { backlog, circuit, service, stock, link, pass } = setUpBacklog();
  await stock(range(500), (n) => ({ id: `e${n}`, key: 'k' }));
  service.answer = (n) => (n === 400 && service.attemptsAt(400).length === 1 ? Promise.reject(httpError(500)) : 'ok');
  const { requests } = link;
  circuit.release();
  await pass(100);
  expect([service.received, link.requests - requests < 420]).toEqual([range(400), true]);
  expect(await backlog.get('e401')).toMatchObject({ attempts: 0 });
  await pass(2 * SECOND);
  expect(service.received).toEqual(range(500));
});

test('without resend, a vanished process costs a key only the entry that was in flight', async () => {
  const options = { resend: false, circuitOptions: { healthCheck: () => true } };
  const { circuit, service, stock, link, join, quiet, pass } = setUpBacklog(options);
  await stock(range(20), () => ({ key: 'k' }));
  service.answer = (n) => (n === 5 ? new Promise(() => {}) : 'ok');
  circuit.release();
  await quiet();
  link.through = cutOff;
  const { backlog } = join(options);
  await pass(10 * SECOND);
  expect(await backlog.stats()).toMatchObject({ dead: 1, pending: 14 });
});

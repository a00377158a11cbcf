import { createCircuitGroup } from 'recloser';
import { describe, expect, test } from 'vitest';
import { HOUR, MINUTE, range, SECOND, world } from '../support/backlog.js';
import { httpError, outage } from '../support/circuit.js';

const ANSWERS = {
  'a refused connection': () => Promise.reject(outage),
  '503': () => Promise.reject(httpError(503)),
  '500': () => Promise.reject(httpError(500)),
  '429': () => Promise.reject(httpError(429)),
  '404': () => Promise.reject(httpError(404)),
  '401': () => Promise.reject(httpError(401)),
};

/** One customer's webhooks, or with `isPartition: false` a plain backlog, to a service that gives `answer`. */
async function setUp(answer, { entries = 50, isPartition = true, ...options } = {}) {
  const machine = world();
  const { service, clock } = machine;
  const join = (more = {}) => {
    const partitioned = { circuit: createCircuitGroup({ name: 'customers', clock }), partition: () => 'acme' };
    return machine.join({ ...(isPartition && partitioned), ...options, ...more });
  };
  service.answer = answer;
  const first = join();
  await Promise.all(range(entries).map((n) => first.backlog.enqueue(n, { id: `${n}` })));
  /** Takes steps of a fiftieth of the time so far, which is fine beside gaps of a tenth. */
  async function passUntil(end) {
    while (clock.now() < end) {
      const step = Math.min(Math.max(Math.ceil(clock.now() / 50), 10), end - clock.now());
      await machine.pass(step, { step });
    }
  }
  const attemptsSince = (at) => service.attempts.filter((attempt) => attempt.at >= at);
  return { ...machine, ...first, join, passUntil, attemptsSince };
}

describe.each([1, 50])('%i entries for a partition that takes none', (entries) => {
  test.each(Object.keys(ANSWERS))(
    'cost about 200 requests in twelve hours of %s, and all arrive after it',
    async (name) => {
      const { backlog, service, passUntil, attemptsSince } = await setUp(ANSWERS[name], { entries });
      await passUntil(12 * HOUR);
      expect(service.attempts.length).toBeLessThan(210);
      expect(attemptsSince(9 * HOUR).length).toBeGreaterThanOrEqual(2);
      expect(attemptsSince(9 * HOUR).length).toBeLessThanOrEqual(6);
      service.start();
      await passUntil(15 * HOUR);
      expect(await backlog.stats()).toMatchObject({ pending: 0, dead: 0 });
    },
  );
});

test.each([
  [{ isPartition: false }, 30 * SECOND],
  [{ maxGap: 10 * SECOND }, 10 * SECOND],
  [{ maxGap: 10 * SECOND, entries: 1 }, 10 * SECOND],
])('with %o, the gap stops growing at %i ms', async (options, longest) => {
  const { passUntil, pass, attemptsSince } = await setUp(ANSWERS[404], options);
  await passUntil(20 * MINUTE);
  await pass(5 * longest, { step: SECOND });
  expect(attemptsSince(20 * MINUTE).length).toBeGreaterThanOrEqual(4);
  expect(attemptsSince(20 * MINUTE).length).toBeLessThanOrEqual(10);
});

test('the tries take the oldest and the newest entry in turn', async () => {
  const { service, passUntil } = await setUp(ANSWERS[404], { entries: 200 });
  await passUntil(SECOND);
  const areNew = service.attempts.slice(-6).map(({ payload }) => payload >= 100);
  expect(areNew.slice(1)).toEqual(areNew.slice(0, -1).map((isNew) => !isNew));
});

test.each([
  ['404', 50],
  ['a refused connection', 50],
  ['a refused connection', 1],
])('after %s, a restart does not begin the gap of %i entries afresh', async (name, entries) => {
  const { backlog, join, passUntil, attemptsSince } = await setUp(ANSWERS[name], { entries });
  await passUntil(3 * HOUR);
  await backlog.dispose();
  join();
  await passUntil(4 * HOUR);
  expect(attemptsSince(3 * HOUR).length).toBeGreaterThan(0);
  expect(attemptsSince(3 * HOUR).length).toBeLessThan(7);
});

test('processes share one gap, and one that cannot reach the service does not take every try', async () => {
  const { service, join, passUntil, pass, attemptsSince } = await setUp(ANSWERS[404], { maxGap: 20 * SECOND });
  await passUntil(5 * MINUTE);
  const other = join();
  await pass(2 * MINUTE, { step: 500 });
  expect(attemptsSince(5 * MINUTE).length).toBeLessThan(10);
  service.answer = () => (service.attempts.at(-1).by === other.backlog ? 'ok' : Promise.reject(outage));
  await pass(5 * MINUTE, { step: 500, until: () => service.received.length > 0 });
  expect(service.received.length).toBeGreaterThan(0);
});

describe('after half a day', () => {
  async function afterHalfADay(options = {}) {
    const rig = await setUp(ANSWERS[404], options);
    await rig.passUntil(12 * HOUR);
    const tried = rig.service.attempts.length;
    await rig.pass(HOUR, { step: MINUTE, until: () => rig.service.attempts.length > tried });
    rig.service.start();
    return rig;
  }

  test.each([
    ['a new entry is tried within a minute', ({ backlog }) => backlog.enqueue('new'), MINUTE + SECOND, 51],
    ['a send is tried at once', ({ backlog }) => backlog.send('new'), 5 * SECOND, 51],
    ['a retry ends the gap', ({ backlog }) => backlog.retry('7'), 5 * SECOND, 50],
    ['nothing else does', () => {}, 10 * MINUTE, 0],
  ])('%s, and a delivery brings the rest', async (_, act, within, expected) => {
    const rig = await afterHalfADay();
    await act(rig);
    await rig.pass(within, { step: SECOND });
    expect(rig.service.received).toHaveLength(expected);
  });

  test('two failing entries hold up no other, and follow it', async () => {
    const { backlog, service, pass } = await afterHalfADay({ entries: 2 });
    await backlog.enqueue('new');
    await pass(100);
    expect(service.received.toSorted()).toEqual([0, 1, 'new']);
  });

  test('a partition whose entries were dropped starts afresh', async () => {
    const { backlog, service, pass } = await afterHalfADay({ entries: 3 });
    for (const id of ['0', '1', '2']) await backlog.drop(id);
    await pass(SECOND);
    await backlog.enqueue('new');
    await pass(100);
    expect(service.received).toEqual(['new']);
  });
});

describe('rejections', () => {
  const rejects = () => new Response(null, { status: 400 });

  test('three seconds of them cost about twenty entries, and the rest arrive', async () => {
    const { backlog, service, pass } = await setUp(rejects, { entries: 200, isPartition: false });
    await pass(3 * SECOND);
    service.start();
    await pass(10 * SECOND, { step: 100 });
    const { pending, dead } = await backlog.stats();
    expect(pending).toBe(0);
    expect(dead).toBeGreaterThanOrEqual(20);
    expect(dead).toBeLessThanOrEqual(30);
  });

  test('a few of them do not make a brief failure on the next day wait for an hour', async () => {
    const { backlog, service, pass, passUntil } = await setUp(rejects, { entries: 3 });
    await passUntil(24 * HOUR);
    service.answer = ANSWERS[500];
    await backlog.enqueue('new');
    await pass(1);
    service.start();
    await pass(2 * SECOND, { step: 100 });
    expect(service.received.at(-1)).toBe('new');
  });

  test('one before an outage does not keep the gap from ending when the circuit closes', async () => {
    const answer = (payload) => (payload === 0 ? rejects() : Promise.reject(outage));
    const { backlog, circuit, service, pass, passUntil } = await setUp(answer);
    await passUntil(10 * HOUR);
    const tried = service.attempts.length;
    await pass(HOUR, { step: MINUTE, until: () => service.attempts.length > tried });
    await pass(5 * MINUTE, { step: MINUTE });
    service.start();
    for (const _ of range(5)) await circuit.get('acme').run(() => 'ok');
    await pass(10 * SECOND, { step: 100 });
    expect(await backlog.stats()).toMatchObject({ pending: 0, dead: 1 });
  });

  test('they add up while entries come one by one', async () => {
    const { backlog, pass } = await setUp(rejects, { entries: 0, isPartition: false });
    for (const n of range(40)) {
      await backlog.enqueue(n);
      await pass(100, { step: 10 });
    }
    expect((await backlog.stats()).dead).toBeLessThan(28);
  });

  test('those that callers hear start no gap', async () => {
    const { backlog, service, pass } = await setUp(rejects, { entries: 0, isPartition: false });
    for (const n of range(40)) await expect(backlog.send(n)).rejects.toMatchObject({ code: 'ENTRY_REJECTED' });
    service.start();
    await backlog.enqueue('new');
    await pass(1);
    expect(service.attempts.at(-1).payload).toBe('new');
  });
});

test('partitions that only wait give way in a full group, which is reported for as long as it is full', async () => {
  const { join, service, clock, pass } = world();
  const circuit = createCircuitGroup({ name: 'customers', clock, max: 3 });
  const { backlog, errors } = join({ circuit, partition: (payload) => payload.split(' ')[0] });
  service.answer = (payload) => (payload.startsWith('dead') ? Promise.reject(outage) : 'ok');
  for (const n of range(20)) await backlog.enqueue(`dead${n % 4} ${n}`);
  await pass(2 * MINUTE, { step: SECOND });
  await backlog.enqueue('healthy 1');
  await pass(3 * SECOND, { step: 100 });
  expect(service.received).toEqual(['healthy 1']);
  expect(errors.length).toBeGreaterThan(1);
  expect(errors.length).toBeLessThan(4);

  service.start();
  await pass(2 * MINUTE, { step: SECOND, until: () => service.received.length === 21 });
  expect(service.received).toHaveLength(21);
});

test('a partition keeps its circuit in a full group while a commit is claiming for it', async () => {
  const { join, service, clock, pass, sleep } = world();
  const circuit = createCircuitGroup({ name: 'customers', clock, max: 1 });
  const { backlog, link } = join({ circuit, partition: (payload) => payload });
  link.through = async (ask, _operation, batch) => {
    const isClaiming = batch?.replay?.some(({ claim }) => claim > 0);
    if (isClaiming && service.attempts.length === 0) await sleep(1_500);
    return ask();
  };
  service.answer = () => sleep(2 * SECOND);
  await Promise.all([backlog.enqueue('a'), backlog.enqueue('b')]);
  await pass(2 * SECOND, { step: 100 });
  const disposal = backlog.dispose();
  let receivedAtDisposal: unknown[] = [];
  void disposal.then(() => (receivedAtDisposal = [...service.received]));
  await pass(5 * SECOND, { step: 100 });
  expect(receivedAtDisposal).toEqual(['a']);
});

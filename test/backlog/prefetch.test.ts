import { AsyncLocalStorage } from 'node:async_hooks';
import { createCircuitGroup } from 'recloser';
import { expect, test } from 'vitest';
import { cutOff, range, SECOND, world } from '../support/backlog.js';
import { settled } from '../support/circuit.js';

const COMMIT_TIME = 20;
const PLACES = 2;

/** A replay of 400 entries, whose store takes 20 ms for a commit, and whose circuit admits two calls at once. */
async function replaying({ answerTime = 1, keyOf = (_n) => undefined, ...options } = {}) {
  const machine = world();
  const { service, sleep } = machine;
  const process = machine.join({ circuitOptions: { limit: { concurrency: PLACES } }, ...options });
  const seen = { prefetched: 0, inFlight: 0, mostInFlight: 0 };
  await process.stock(range(400), (n) => ({ id: String(n), key: keyOf(n) }));
  process.link.through = async (ask, operation) => {
    const answer = await ask();
    if (operation !== 'commit') return answer;
    seen.prefetched += answer.prefetched.length;
    await sleep(COMMIT_TIME);
    return answer;
  };
  service.answer = async () => {
    seen.mostInFlight = Math.max(seen.mostInFlight, ++seen.inFlight);
    await sleep(answerTime);
    seen.inFlight--;
    return 'ok';
  };
  process.circuit.release();
  const passUntil = (count) => machine.pass(20 * SECOND, { until: () => service.received.length >= count });
  /** Lets time pass until the process has been answered, and again for its last commits. */
  const finish = async (work = Promise.resolve()) => {
    await machine.pass(SECOND);
    process.link.through = (ask) => ask();
    await machine.pass(COMMIT_TIME);
    return work;
  };
  return { ...machine, ...process, seen, passUntil, finish };
}

const sorted = (numbers) => numbers.toSorted((a, b) => a - b);

test('a quick service sets the pace, not a slower store, and the limit holds', async () => {
  const { backlog, clock, service, seen, passUntil, finish } = await replaying();
  await passUntil(400);
  // With a commit for each two entries, it would take 4 s.
  expect(clock.now()).toBeLessThan(500);
  expect(seen.mostInFlight).toBe(PLACES);
  await finish();
  expect(sorted(service.received)).toEqual(range(400));
  expect(await backlog.stats()).toMatchObject({ pending: 0 });
  expect(await backlog.result('399')).toMatchObject({ state: 'delivered', attempts: 1 });
});

test.each([
  ['for a slow service', { answerTime: 10 * COMMIT_TIME }],
  ['without resend', { resend: false, circuitOptions: { limit: { concurrency: PLACES }, healthCheck: () => true } }],
])('nothing is prefetched %s', async (_, options) => {
  const { service, seen, passUntil, finish } = await replaying(options);
  await passUntil(20);
  expect(service.received.length).toBeGreaterThanOrEqual(20);
  expect(seen.prefetched).toBe(0);
  service.answer = () => 'ok';
  await finish();
});

test('each key keeps its order', async () => {
  const { service, seen, passUntil, finish } = await replaying({ keyOf: (n) => `key-${n % 50}` });
  await passUntil(400);
  await finish();
  expect(seen.prefetched).toBeGreaterThan(0);
  for (const key of range(50))
    expect(service.received.filter((n) => n % 50 === key)).toEqual(range(8).map((n) => 50 * n + key));
});

test('a crash is not held against prefetched entries, and they are not prefetched again', async () => {
  const { service, link, seen, join, pass, passUntil, sleep, finish } = await replaying();
  await passUntil(60);
  link.through = cutOff;
  const answer = service.answer;
  service.hang();
  await pass(SECOND);
  const tried = new Set(service.attempts.map(({ id }) => id));
  expect(seen.prefetched).toBeGreaterThan(tried.size);

  const heir = join();
  const prefetched = [];
  heir.link.through = async (ask, operation) => {
    const receipt = await ask();
    if (operation === 'commit') await sleep(COMMIT_TIME);
    prefetched.push(...(receipt?.prefetched ?? []).map(({ id }) => id));
    return receipt;
  };
  service.answer = answer;
  await pass(10 * SECOND);
  heir.link.through = (ask) => ask();
  await finish();
  expect(await heir.backlog.stats()).toMatchObject({ pending: 0, dead: 0 });
  const untried = range(400)
    .map(String)
    .filter((id) => !tried.has(id));
  for (const id of untried) expect(await heir.backlog.result(id)).toMatchObject({ attempts: 1 });
  expect(prefetched.filter((id) => tried.has(id) || id === untried[0])).toEqual([]);
});

test('entries that get no permit soon are released as they were', async () => {
  const { backlog, circuit, passUntil, finish } = await replaying();
  await passUntil(60);
  circuit.hold('open');
  await finish();
  const { entries } = await backlog.list({ limit: 1 });
  expect(entries[0].attempts).toBe(0);
  expect(await backlog.drop(entries[0].id)).toBe(1);
});

test.each([
  ['pause', (backlog) => backlog.pause()],
  ['dispose', (backlog) => backlog.dispose()],
  ['erase', (backlog) => backlog.erase({ partition: 'acme' })],
])('no prefetched entry starts after %s has resolved', async (name, stop) => {
  const { clock, service, sleep, pass, join } = world();
  const circuit = createCircuitGroup({ name: 'tenants', clock, limit: { concurrency: PLACES } });
  const { backlog, link } = join({ circuit, partition: () => 'acme' });
  let prefetched = 0;
  service.answer = () => sleep(5).then(() => 'ok');
  await Promise.all(range(400).map((n) => backlog.enqueue(n)));
  link.through = async (ask, operation) => {
    const receipt = await ask();
    if (operation === 'commit') await sleep(COMMIT_TIME);
    prefetched += receipt?.prefetched?.length ?? 0;
    return receipt;
  };
  await pass(10 * SECOND, { until: () => service.received.length >= 100 });
  let started = Infinity;
  void stop(backlog).then(() => (started = service.attempts.length));
  await pass(SECOND);
  link.through = (ask) => ask();
  await pass(COMMIT_TIME);
  expect(prefetched, name).toBeGreaterThan(started);
  expect(service.attempts).toHaveLength(started);
});

test('entries that a commit was bringing during an erase do not start after it has resolved', async () => {
  const { clock, service, sleep, pass, join } = world();
  const circuit = createCircuitGroup({ name: 'tenants', clock, limit: { concurrency: PLACES } });
  const { backlog, link } = join({ circuit, partition: () => 'acme' });
  service.answer = () => sleep(5).then(() => 'ok');
  await Promise.all(range(400).map((n) => backlog.enqueue(n)));
  let onPrefetch = () => {};
  link.through = async (ask, operation) => {
    // The erase reaches the store just after a commit has prefetched, and its answer overtakes that commit's.
    if (operation === 'erase') await new Promise<void>((resolve) => (onPrefetch = resolve));
    const receipt = await ask();
    if (receipt?.prefetched?.length > 0) onPrefetch();
    if (operation === 'commit') await sleep(COMMIT_TIME);
    return receipt;
  };
  await pass(10 * SECOND, { until: () => service.received.length >= 100 });
  let started = Infinity;
  void backlog.erase({ partition: 'acme' }).then(() => (started = service.attempts.length));
  await pass(SECOND);
  link.through = (ask) => ask();
  await pass(COMMIT_TIME);
  expect(started).toBeLessThan(400);
  expect(service.attempts).toHaveLength(started);
});

test('a prefetched entry is not delivered in the async context of the call that freed its place', async () => {
  const user = new AsyncLocalStorage();
  const { circuit, service, sleep, passUntil, finish } = await replaying();
  const [answer, contexts] = [service.answer, new Set()];
  service.answer = (...args) => contexts.add(user.getStore()) && answer(...args);
  for (const count of [50, 100, 150]) {
    await passUntil(count);
    user.run('alice', () => circuit.run(() => sleep(1), { wait: true }));
  }
  await passUntil(400);
  await finish();
  expect([...contexts]).toEqual([undefined]);
});

test('the answers of one turn of the event loop are all read before the next prefetched entries start', async () => {
  const { service, pass, passUntil, finish } = await replaying();
  await passUntil(60);
  const answers = [];
  service.answer = () => new Promise((resolve) => answers.push(resolve));
  await pass(COMMIT_TIME, { until: () => answers.length === PLACES });
  const started = service.attempts.length;

  // Like answers from sockets, each has a callback of its own, and microtasks run between them.
  const startedAtAnswer = [];
  for (const answer of answers.splice(0)) {
    setImmediate(() => {
      startedAtAnswer.push(service.attempts.length);
      answer('ok');
    });
  }
  await settled();
  expect(startedAtAnswer).toEqual([started, started]);
  await settled();
  expect(service.attempts).toHaveLength(started + PLACES);

  service.answer = () => 'ok';
  for (const answer of answers) answer('ok');
  await finish();
});

test('prefetched entries whose delivery does no I/O wait for no turn of the event loop', async () => {
  const { service, passUntil, finish } = await replaying();
  await passUntil(60);
  let ranInOneTurn: number | undefined;
  let delivered = 0;
  service.answer = () => {
    if (delivered++ === 0) setImmediate(() => (ranInOneTurn = delivered));
    return 'ok';
  };
  await passUntil(400);
  await finish();
  expect(ranInOneTurn).toBeGreaterThan(10 * PLACES);
});

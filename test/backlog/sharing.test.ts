import { expect, test } from 'vitest';
import { cutOff, MINUTE, range, SECOND, setUpBacklog } from '../support/backlog.js';

test.each([
  ['in one process', ({ circuit, store }) => ({ circuit, store })],
  ['in two processes', () => ({})],
])('of two backlogs with one name %s, one replays, and each entry goes once', async (_, shared) => {
  const first = setUpBacklog();
  const { circuit, service, stock, join, sleep, pass } = first;
  await stock(range(100));
  service.answer = () => sleep(SECOND);
  circuit.release();
  await pass(1);
  const other = join(shared(first));
  const draining = other.backlog.drained();
  await pass(2 * MINUTE);
  await draining;
  expect(service.attempts.map(({ payload }) => payload)).toEqual(range(100));
  const early = service.attempts.filter(({ at }) => at < 7 * SECOND);
  expect(early.every(({ by }) => by === first.backlog)).toBe(true);
});

test('backlogs with two names share a circuit and a file, and nothing else', async () => {
  const { backlog, circuit, store, service, stock, join, quiet } = setUpBacklog();
  const other = join({ name: 'invoices', circuit, store });
  await stock(['event'], () => ({ id: 'x', key: 'k' }));
  await other.stock(['invoice'], () => ({ id: 'x', key: 'k' }));
  circuit.release();
  await quiet();
  expect(service.attemptsAt('event').map(({ by }) => by === backlog)).toEqual([true]);
  expect(service.attemptsAt('invoice').map(({ by }) => by === other.backlog)).toEqual([true]);
});

test('what a vanished process held is delivered within 10 s, however often it had failed, and its key moves on', async () => {
  const { backlog, service, link, join, pass } = setUpBacklog();
  service.stop();
  for (const id of ['a', 'b']) await backlog.send(id, { id, key: 'k' });
  await pass(2 * MINUTE);
  service.hang();
  const { length } = service.attempts;
  await pass(MINUTE, { until: () => service.attempts.length > length });
  link.through = cutOff;
  service.start();
  await pass(999);
  join();
  await pass(9 * SECOND);
  expect(service.received).toEqual(['a', 'b']);
  expect(new Set(service.attemptsAt('a').map(({ id }) => id))).toEqual(new Set(['a']));
});

test('a process that loses its store aborts its delivery before another starts it, and undoes nothing later', async () => {
  const { backlog, service, link, join, quiet, pass } = setUpBacklog();
  service.hang();
  void backlog.send('a', { key: 'k' });
  await backlog.send('b', { key: 'k' });
  await quiet();
  link.through = cutOff;
  let wasAborted: boolean;
  service.answer = () => {
    wasAborted ??= service.attempts[0].signal.aborted;
  };
  join();
  await pass(10 * SECOND);
  link.through = (ask) => ask();
  await pass(10 * SECOND);
  expect([wasAborted, service.received]).toEqual([true, ['a', 'b']]);
});

test.each(['send', 'replay'])('a claim for a %s that comes back too late is not used', async (way) => {
  const { backlog, circuit, service, stock, link, join, sleep, quiet, pass } = setUpBacklog();
  if (way === 'replay') await stock(['a'], () => ({ key: 'k' }));
  await quiet();
  link.through = async (ask) => {
    const receipt = await ask();
    if (receipt.overview?.hasClaims) await sleep(20 * SECOND);
    return receipt;
  };
  if (way === 'replay') circuit.release();
  else void backlog.send('a', { key: 'k' });
  await quiet();
  await join().backlog.send('b', { key: 'k' });
  await pass(MINUTE);
  expect(service.received).toEqual(['a', 'b']);
});

test('the late settlement of a lost claim does not end a new claim on the same entry', async () => {
  const { backlog, circuit, service, stock, link, join, sleep, quiet, pass } = setUpBacklog({
    circuitOptions: { timeout: false },
  });
  await stock(['a'], () => ({ id: 'a', key: 'k' }));
  let failFirst: (error: Error) => void;
  service.answer = () => new Promise((_, reject) => (failFirst ??= reject));
  circuit.release();
  await quiet();

  // A second entry makes it claim again. That batch finds the first one unclaimed, as after another's takeover.
  const other = join();
  await other.stock(['decoy']);
  await other.backlog.dispose();
  link.through = async (ask, operation, batch) => {
    if (operation !== 'commit' || !batch.replay[0].claim) return ask();
    link.through = (next) => next();
    batch.settle.push({ seq: 1, result: 'release' });
    const receipt = await ask();
    failFirst(new Error('too late'));
    await sleep(10);
    return receipt;
  };
  await pass(5 * SECOND);
  expect(service.attemptsAt('a').map(({ signal }) => signal.aborted)).toEqual([false, false]);
  expect(await backlog.get('a')).toMatchObject({ attempts: 0 });
});

test('a process whose circuit is disposed leaves the replay to another', async () => {
  const { circuit, service, stock, join, sleep, pass } = setUpBacklog();
  await stock(range(20));
  service.answer = () => sleep(100);
  circuit.release();
  await pass(50);
  await circuit.dispose();
  join();
  await pass(5 * SECOND);
  expect(service.received.toSorted((a, b) => a - b)).toEqual(range(20));
});

test('a process that alone cannot reach the service kills no entry, and lets another deliver', async () => {
  const strict = { deadAfter: { failures: 1, over: 0 } };
  const { backlog, service, join, dead, pass } = setUpBacklog({
    ...strict,
    deliver: () => Promise.reject(new Error('no route')),
  });
  const healthy = join(strict);
  for (const n of range(20)) {
    await backlog.send(n);
    await healthy.backlog.send('live');
    await pass(SECOND);
  }
  await pass(2 * MINUTE);
  expect([dead, service.received.filter((n) => n !== 'live').length]).toEqual([[], 20]);
});

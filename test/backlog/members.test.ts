import { describe, expect, test } from 'vitest';
import { cutOff, MINUTE, range, SECOND, setUpBacklog } from '../support/backlog.js';
import { errorOf } from '../support/circuit.js';

test('stats and pages of list show what is stored, the pending first', async () => {
  const { backlog, stock, pass } = setUpBacklog({ expireAfter: 5 * SECOND });
  await stock(['d1', 'd2']);
  await pass(4 * SECOND);
  await stock(['p1', 'p2', 'p3']);
  await pass(2 * SECOND);
  expect(await backlog.stats()).toMatchObject({ pending: 3, dead: 2, bytes: 20, oldestAge: 2 * SECOND });

  const pages = async (options) => {
    const { entries, next } = await backlog.list(options);
    return [entries.map(({ id }) => id).join(), ...(next ? await pages({ ...options, after: next }) : [])];
  };
  expect(await pages({ limit: 2 })).toEqual(['p1,p2', 'p3,d1', 'd2']);
  expect(await pages({ state: 'dead' })).toEqual(['d1,d2']);
  expect(await pages({ state: 'pending', limit: 3 })).toEqual(['p1,p2,p3']);
});

test('list, get, retry and drop refuse what they cannot mean', async () => {
  const { backlog } = setUpBacklog();
  const calls = [
    backlog.list({ limit: 1_001 }),
    backlog.list({ after: '2' }),
    backlog.get(7),
    backlog.drop(),
    backlog.retry({ state: 'pending' }),
  ];
  expect((await Promise.all(calls.map(errorOf))).map(({ path }) => path)).toEqual([
    'limit',
    'after',
    'id',
    'id',
    'state',
  ]);
  expect([await backlog.retry('unknown'), await backlog.drop('unknown'), await backlog.retry()]).toEqual([0, 0, 0]);
});

test.each([
  ['retry', 2_501],
  ['drop', 1],
])('%s takes thousands of dead entries, and no pending one', async (action, pending) => {
  const { backlog, stock, pass } = setUpBacklog({ expireAfter: SECOND });
  await stock(range(2_500));
  await pass(SECOND);
  await stock(['young']);
  expect(await backlog[action]({ state: 'dead' })).toBe(2_500);
  expect(await backlog.stats()).toMatchObject({ pending, dead: 0 });
});

test.each(['retry', 'drop'])('%s refuses an entry that is being delivered', async (action) => {
  const { backlog, service, quiet } = setUpBacklog();
  service.hang();
  void backlog.send('a', { id: 'a', key: 'k' });
  await quiet();
  await expect(backlog[action]('a')).rejects.toMatchObject({ code: 'ENTRY_BUSY' });
});

test('a listener that throws is reported, and changes nothing', async () => {
  const { backlog, circuit, service, stock, errors, quiet } = setUpBacklog();
  for (const event of ['queued', 'replayed']) backlog.on(event, () => JSON.parse('{'));
  await stock(['a']);
  circuit.release();
  await quiet();
  expect([service.received, errors.length, (await backlog.stats()).pending]).toEqual([['a'], 2, 0]);
});

test('drained waits out an outage, a failing store and the last delivery', async () => {
  const { backlog, service, link, sleep, pass } = setUpBacklog();
  await backlog.drained();
  service.stop();
  await backlog.send('a');
  link.through = cutOff;
  let receivedByThen: unknown;
  backlog.drained().then(() => (receivedByThen = [...service.received]));
  await pass(5 * SECOND);
  link.through = (ask) => ask();
  await pass(5 * SECOND);
  service.answer = () => sleep(3 * SECOND);
  await pass(MINUTE);
  expect(receivedByThen).toEqual(['a']);
});

describe('dispose', () => {
  test('with no grace it aborts the replay, and another process takes over at once, with nothing held against the entries', async () => {
    const { backlog, circuit, service, stock, join, quiet, pass } = setUpBacklog({
      deadAfter: { failures: 1, over: 0 },
    });
    await stock(range(10));
    service.hang();
    circuit.release();
    await quiet();
    const draining = errorOf(backlog.drained());
    await backlog.dispose({ grace: 0 });
    expect(new Set(service.attempts.map(({ signal }) => signal.reason.name))).toEqual(new Set(['AbortError']));
    expect((await draining).code).toBe('BACKLOG_DISPOSED');

    service.start();
    join();
    await pass(500);
    expect(service.received.toSorted()).toEqual(range(10));
  });

  test.each([undefined, 'k'])('with the key %s, a send that it interrupts at any point is stored', async (key) => {
    const { backlog, service, join, quiet } = setUpBacklog();
    await backlog.dispose();
    service.hang();
    for (const ticks of [...range(4), 'all']) {
      const { backlog } = join({ name: `events-${ticks}` });
      const sending = backlog.send('a', { key });
      if (ticks === 'all') await quiet();
      else for (const _ of range(ticks)) await undefined;
      await backlog.dispose({ grace: 0 });
      expect((await sending).status).toBe('queued');
    }
    expect(service.attempts.every(({ signal }) => signal.aborted)).toBe(true);
  });

  test.each([
    [undefined, 4 * SECOND],
    [{ grace: 20 * SECOND }, 9 * SECOND],
  ])('with %o, deliveries of %i ms finish under their claims, and none is repeated', async (options, latency) => {
    const { backlog, circuit, service, stock, join, quiet, pass, sleep } = setUpBacklog();
    await stock(range(4));
    service.answer = () => sleep(latency).then(() => 'ok');
    circuit.release();
    await quiet();
    const disposal = backlog.dispose(options);
    const next = join();
    await pass(40 * SECOND, { step: 100 });
    await disposal;
    expect(service.attempts.map(({ payload }) => payload).toSorted()).toEqual(range(4));
    expect(service.attempts[0].by).toBe(backlog);
    expect((await next.backlog.stats()).pending).toBe(0);
  });

  test('a delivery that outlasts the grace is aborted and kept, and a second call shortens the grace', async () => {
    const { backlog, service, join, quiet, pass } = setUpBacklog();
    service.hang();
    const sending = backlog.send('a');
    await quiet();
    backlog.dispose({ grace: 9 * SECOND });
    const disposal = backlog.dispose();
    await pass(5 * SECOND - 1);
    expect(service.attempts[0].signal.aborted).toBe(false);
    await pass(1);
    await disposal;
    expect([service.attempts[0].signal.aborted, (await sending).status]).toEqual([true, 'queued']);
    expect((await join().backlog.stats()).pending).toBe(1);
  });

  test('it gives back entries that were being claimed, untried', async () => {
    const { backlog, circuit, service, stock, link, join, quiet } = setUpBacklog();
    await stock(range(3));
    let disposal: Promise<void>;
    link.through = (ask, _, { replay }) => {
      if (replay?.[0]?.claim) disposal ??= backlog.dispose();
      return ask();
    };
    circuit.release();
    await quiet();
    await disposal;
    expect(service.attempts).toEqual([]);
    join();
    await quiet();
    expect(service.received).toEqual(range(3));
  });

  test('afterwards every member refuses, the store is left alone, and the circuit still works', async () => {
    const { backlog, circuit, link, stock, pass } = setUpBacklog();
    await stock(['a']);
    await Promise.all([backlog.dispose(), backlog.dispose()]);
    const { requests } = link;
    const calls = [
      backlog.send('a'),
      backlog.stats(),
      backlog.get('a'),
      backlog.list(),
      backlog.retry(),
      backlog.drop('a'),
      backlog.drained(),
    ];
    for (const error of await Promise.all(calls.map(errorOf))) expect(error.code).toBe('BACKLOG_DISPOSED');
    circuit.release();
    await pass(MINUTE);
    expect([link.requests, await circuit.run(() => 'ok')]).toEqual([requests, 'ok']);
  });

  test('it resolves when the store is failing', async () => {
    const { backlog, link } = setUpBacklog();
    link.through = cutOff;
    await expect(backlog.dispose()).resolves.toBeUndefined();
  });
});

import { createCircuitGroup } from 'recloser';
import { describe, expect, test } from 'vitest';
import { cutOff, range, SECOND, setUpBacklog, world } from '../support/backlog.js';
import { onPostgres, STORE_ONLY, WORLDS } from '../support/backlog-worlds.js';
import { httpError } from '../support/circuit.js';
import { sql } from '../support/postgres.js';

/** A payload's partition is its first letter. */
const partition = ([letter]) => letter;
const byLetter = (clock) => ({ circuit: createCircuitGroup({ name: 'customers', clock }), partition });

describe.each(WORLDS)('on %s', (_, world) => {
  test('a paused partition is not tried by any process, old or new, until it is resumed', async () => {
    const { join, clock, service, pass } = world();
    const [pauser, other] = [join(byLetter(clock)).backlog, join(byLetter(clock)).backlog];
    await pass(SECOND);
    expect([await pauser.pause({ partition: 'a' }), await pauser.pause({ partition: 'a' })]).toEqual([true, false]);
    await pauser.send('a1');
    await pass(SECOND);
    await other.send('a2');
    await other.send('a3', { key: 'k' });
    const started = join(byLetter(clock)).backlog;
    await Promise.all([started.send('a4'), started.send('b1')]);
    await pass(3 * SECOND);
    await other.drained();
    expect(service.attempts).toMatchObject([{ payload: 'b1', replay: false }]);

    expect(await other.partitions({ paused: true })).toMatchObject([{ partition: 'a', pending: 4, paused: true }]);
    expect(await join(STORE_ONLY).backlog.resume({ partition: 'a' })).toBe(true);
    await pass(3 * SECOND);
    expect(service.received.toSorted()).toEqual(['a1', 'a2', 'a3', 'a4', 'b1']);
    expect((await other.send('a5')).status).toBe('delivered');
  });

  test('an idle process hears of a pause of the whole backlog, during which entries still expire', async () => {
    const { join, service, pass } = world();
    const { backlog, dead } = join({ expireAfter: 5 * SECOND });
    await pass(SECOND);
    await join(STORE_ONLY).backlog.pause();
    await pass(SECOND);
    await backlog.send('old');
    await pass(5 * SECOND);
    await backlog.send('young');
    expect([await backlog.stats(), dead.length]).toMatchObject([{ paused: true, pending: 1 }, 1]);
    await backlog.resume();
    await pass(SECOND);
    expect(service.received).toEqual(['young']);
  });

  test('a pause in the middle of a replay lets only the deliveries in flight finish', async () => {
    const { join, service, sleep, pass } = world();
    const { backlog } = join();
    service.answer = () => sleep(100);
    await Promise.all(range(50).map((n) => backlog.enqueue(n)));
    await pass(150);
    await backlog.pause();
    const started = service.attempts.length;
    await pass(3 * SECOND);
    expect([service.attempts.length, (await backlog.stats()).pending]).toEqual([started, 50 - started]);
    await backlog.resume();
    await pass(10 * SECOND, { until: () => service.received.length === 50 });
    expect(service.received).toHaveLength(50);
  });

  test('erase takes every state and the results of a partition, and keeps no outcome of what is in flight', async () => {
    const { join, clock, service, sleep, pass } = world();
    const { backlog, dead } = join(byLetter(clock));
    service.answer = async (payload) => {
      if (payload.includes('slow')) await sleep(500);
      if (payload.includes('bad')) throw httpError(400);
    };
    const ids = ['a good', 'a bad', 'a slow good', 'a slow bad'];
    for (const id of [...ids, 'b good']) {
      await backlog.enqueue(id, { id, key: id });
      await pass(10);
    }
    await backlog.enqueue('a behind', { key: 'a bad' });
    await backlog.enqueue('a later', { delay: SECOND });
    expect(service.attempts).toHaveLength(5);

    expect(await backlog.erase({ partition: 'a' })).toBe(5);
    await pass(3 * SECOND);
    expect(await Promise.all(ids.map((id) => backlog.result(id)))).toEqual(ids.map(() => undefined));
    expect([dead.map(({ id }) => id), service.attempts.length]).toEqual([['a bad'], 5]);
    expect(await backlog.stats()).toMatchObject({ pending: 0, scheduled: 0, dead: 0, bytes: 0 });
    expect(await backlog.result('b good')).toMatchObject({ state: 'delivered' });
  });

  test('erase takes a key of any length, and no other', async () => {
    const { backlog } = world().join(STORE_ONLY);
    await Promise.all(range(2_100).map((n) => backlog.enqueue(n, { key: n === 7 ? 'other' : 'k' })));
    expect([await backlog.erase({ key: 'k' }), (await backlog.stats()).pending]).toEqual([2_099, 1]);
  });

  test('erase finds the entries that have no partition yet, or says that it cannot', async () => {
    const { join } = world();
    const { backlog } = join(STORE_ONLY);
    for (const payload of ['a1', 'b1']) for (const delay of [0, SECOND]) await backlog.enqueue(payload, { delay });
    await expect(backlog.erase({ partition: 'a' })).rejects.toThrow('partition is not known yet for 4 entries');
    expect(await join({ ...STORE_ONLY, partition }).backlog.erase({ partition: 'a' })).toBe(2);
    expect(await backlog.stats()).toMatchObject({ pending: 1, scheduled: 1 });
  });
});

test('erase finds a partition among the entries that came through SQL', async () => {
  const { join, schema } = onPostgres();
  const { backlog } = join({ ...STORE_ONLY, partition });
  await backlog.stats();
  await sql(`SELECT ${schema}.recloser_enqueue('events', to_jsonb(CASE WHEN n > 1 THEN 'a' ELSE 'b' END), delay => '1 h')
             FROM generate_series(1, 3) n`);
  expect([await backlog.erase({ partition: 'a' }), (await backlog.stats()).scheduled]).toEqual([2, 1]);
});

test('a new process sends though its store fails, and after 2 s though it hangs', async () => {
  const { join, service, pass } = world();
  const [failing, hanging] = [join(), join()];
  const hang = {};
  failing.link.through = cutOff;
  hanging.link.through = (ask) => new Promise((resolve) => (hang.resolve = resolve)).then(ask);
  expect((await failing.backlog.send('a')).status).toBe('delivered');
  void hanging.backlog.send('b');
  await pass(3 * SECOND);
  await hanging.backlog.send('c');
  expect(service.attempts.map(({ at }) => at)).toEqual([0, 2 * SECOND, 3 * SECOND]);
  hang.resolve();
});

test.each([
  ['erase', undefined],
  ['erase', {}],
  ['erase', { partition: undefined }],
  ['erase', { partition: undefined, key: 'k' }],
  ['erase', { partition: 'a', key: undefined }],
  ['erase', { key: '' }],
  ['pause', undefined],
  ['pause', {}],
  ['pause', 'a'],
  ['pause', { partition: undefined }],
  ['resume', { partition: '' }],
])('%s(%o) is refused', async (action, selector) => {
  const { backlog } = setUpBacklog({ ...STORE_ONLY, partition });
  await backlog.enqueue('a', { key: 'k' });
  await expect(backlog[action](selector)).rejects.toMatchObject({ code: 'INVALID_OPTION' });
  expect(await backlog.stats()).toMatchObject({ pending: 1, paused: false });
});

test.each(['pause', 'erase'])('%s refuses a partition where the worker has none', async (action) => {
  await expect(setUpBacklog().backlog[action]({ partition: 'a' })).rejects.toThrow('the backlog has none');
});

import { describe, expect, test } from 'vitest';
import { MINUTE, SECOND, setUpBacklog } from '../support/backlog.js';
import { STORE_ONLY, WORLDS } from '../support/backlog-worlds.js';

describe.each(WORLDS)('on %s', (_, world) => {
  test('a delayed entry holds up nothing, is no pending work, and is delivered when it is due', async () => {
    const { join, service, pass } = world();
    const { backlog } = join({ expireAfter: SECOND });
    await backlog.enqueue('later', { id: 'later', key: 'k', delay: 5_500 });
    expect((await backlog.send('now', { key: 'k' })).status).toBe('delivered');
    await backlog.drained();
    expect(await backlog.stats()).toMatchObject({ pending: 0, scheduled: 1, oldestAge: undefined });
    expect(await backlog.get('later')).toMatchObject({ state: 'scheduled', dueIn: 5_500, payload: 'later' });
    expect(await backlog.result('later')).toMatchObject({ state: 'scheduled' });
    expect((await backlog.list({ state: 'scheduled' })).entries).toMatchObject([{ id: 'later' }]);
    await pass(7 * SECOND);
    expect(service.attemptsAt('later')).toMatchObject([{ at: 5_500 }]);
  });

  test("an idle worker is on time for another process's entry, which drop can cancel", async () => {
    const { join, service, pass } = world();
    const [worker, web] = [join(), join(STORE_ONLY).backlog];
    await pass(SECOND);
    for (const id of ['kept', 'cancelled']) await web.enqueue(id, { id, delay: 10_500 });
    expect(await web.drop('cancelled')).toBe(1);
    await pass(2 * SECOND);
    const asked = new Set();
    worker.link.through = (ask, operation) => asked.add(operation) && ask();
    await pass(8 * SECOND);
    expect([...asked]).toEqual(['poll']);
    await pass(SECOND);
    expect(service.attempts).toMatchObject([{ payload: 'kept', at: 11_500 }]);
  });

  test('a dead entry that outlives keepDead is removed, and its key goes on', async () => {
    const { join, service, pass } = world();
    const { backlog, dead } = join({ keepDead: 10 * SECOND });
    service.start(400);
    for (const id of ['poison', 'next']) await backlog.enqueue(id, { id, key: 'k' });
    await pass(9 * SECOND);
    expect([dead.length, (await backlog.stats()).dead, service.received]).toEqual([1, 1, []]);
    await pass(21 * SECOND, { until: () => service.received.length > 0 });
    expect([service.received, await backlog.get('poison')]).toEqual([['next'], undefined]);
  });
});

test.each([-1, Number.NaN, '1s', new Date(), Date.UTC(2027) + MINUTE])('the delay %s is refused', async (delay) => {
  await expect(setUpBacklog().backlog.enqueue('a', { delay })).rejects.toMatchObject({ path: 'delay' });
});

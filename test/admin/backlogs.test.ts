import { expect, test } from 'vitest';
import { adminOver, gatedStore, heldBacklog } from '../support/admin.js';

async function adminWithBacklog(store) {
  const backlog = heldBacklog(store);
  return { ...backlog, ...(await adminOver([backlog.circuit], { backlogs: [backlog] })) };
}

test('an entry shows no body, no value of its query, and only the headers known to be harmless', async () => {
  const { call, queue } = await adminWithBacklog();
  await queue('a', {
    key: 'SECRET',
    path: '/events?token=SECRET&SECRET&SECRET==',
    headers: [
      'Content-Type',
      'text/plain',
      'Via',
      '1.1 recloser',
      'X-Odd-Name',
      'SECRET',
      'Referer',
      'http://shop.test/?SECRET',
    ],
    body: Buffer.from('SECRET'),
  });
  await queue('b', { key: 'SECRET' });

  const entry = await call('GET', '/api/backlogs/entry?name=events&id=a');
  const list = await call('GET', '/api/backlogs/entries?name=events');
  expect(entry.text + list.text).not.toContain('SECRET');
  expect(list.json.entries.map(({ key }) => key)).toEqual([entry.json.key, expect.stringMatching(/^#/)]);
  expect(entry.json.request).toEqual({
    method: 'POST',
    path: '/events?token=[redacted]&[redacted]&[redacted]',
    headers: [
      ['Content-Type', 'text/plain'],
      ['Via', '1.1 recloser'],
      ['X-Odd-Name', '[redacted]'],
      ['Referer', '[redacted]'],
    ],
    bodyBytes: 6,
  });
});

test('dead entries are retried and dropped, singly or all, and only when the query is plain', async () => {
  const { call, queue, killAll, entries, log } = await adminWithBacklog();
  for (const id of ['a', 'b', 'c']) await queue(id);
  await killAll();

  for (const query of ['', '&id=', '&state=pending', '&id=a&state=dead', '&id=a&id=b']) {
    expect((await call('POST', `/api/backlogs/drop?name=events${query}`)).status).toBe(400);
  }
  expect((await call('GET', '/api/backlogs/entries?name=events&limit=x')).json.detail).toMatch('limit is "x"');
  expect((await call('GET', '/api/backlogs/entries?name=events&limit=2')).json.entries).toHaveLength(2);
  expect((await call('POST', '/api/backlogs/retry?name=events&id=a')).json).toEqual({ count: 1 });
  expect((await call('POST', '/api/backlogs/drop?name=events&state=dead')).json).toEqual({ count: 2 });
  expect(await entries.stats()).toMatchObject({ pending: 1, dead: 0 });
  expect(log).toMatchObject([
    { action: 'retry', id: 'a' },
    { action: 'drop', count: 2 },
  ]);
});

test('an unused backlog is read and dropped from without a commit, and is never retried', async () => {
  const { store, gate } = gatedStore();
  const { queue, killAll, entries } = heldBacklog(store);
  await queue('dead');
  await killAll();
  await queue('pending');
  await entries.dispose();
  let commits = 0;
  gate.before = async () => void commits++;
  const { call } = await adminOver([], { unused: { store, names: ['events'] } });

  expect((await call('GET', '/api/backlogs')).json.backlogs).toEqual([
    {
      name: 'events',
      isPartitioned: false,
      stats: {
        scheduled: 0,
        paused: false,
        pausedPartitions: 0,
        pending: 1,
        waiting: 1,
        dead: 1,
        oldestAge: expect.any(Number),
      },
      concerns: ['1 not replayed', '1 dead'],
      concernDetails: ['pending', 'dead'].map((kind) => expect.objectContaining({ kind, subject: 'events' })),
    },
  ]);
  expect((await call('GET', '/metrics')).text).toContain('recloser_backlog_pending_entries{backlog="events"} 1');
  expect((await call('GET', '/api/backlogs/entry?name=events&id=pending')).json.request.method).toBe('POST');
  expect((await call('POST', '/api/backlogs/retry?name=events&id=dead')).json.code).toBe('BACKLOG_UNUSED');
  expect((await call('POST', '/api/backlogs/drop?name=events&state=dead')).json).toEqual({ count: 1 });
  expect((await call('GET', '/api/backlogs/entries?name=events')).json.entries).toMatchObject([
    { id: 'pending', attempts: 0 },
  ]);
  expect(commits).toBe(0);
});

test('a backlog whose store fails is listed with the cause', async () => {
  const { store, gate } = gatedStore();
  const { call } = await adminWithBacklog(store);
  gate.before = () => Promise.reject(new Error('disk on fire'));
  await expect.poll(async () => (await call('GET', '/api/backlogs')).json.backlogs[0].problem).toMatch('disk on fire');
  expect((await call('GET', '/api/backlogs/entries?name=events')).status).toBe(503);
});

test("an empty backlog is watched without commits, and another process's dead entry still shows", async () => {
  const { store, gate } = gatedStore();
  const idle = heldBacklog(store);
  const { call } = await adminOver([idle.circuit], { backlogs: [idle] });
  const stats = async () => (await call('GET', '/api/backlogs')).json.backlogs[0].stats;
  await stats();
  let commits = 0;
  gate.before = async () => void commits++;

  expect(await stats()).toMatchObject({ pending: 0, dead: 0 });
  expect(commits).toBe(0);

  const other = heldBacklog(store);
  await other.queue('a');
  await other.killAll();
  await expect.poll(stats).toMatchObject({ pending: 0, dead: 1 });
});

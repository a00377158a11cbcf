import { describe, expect, test } from 'vitest';
import { adminOver, heldBacklog, scratchStore } from '../support/admin.js';
import { STORES, webhooks } from '../support/entries.js';

const idsOf = ({ json }) => json.entries.map(({ id }) => id);

describe.each(Object.entries(STORES))('on %s', (_, makeStore) => {
  test('the latest death is listed first, under every filter and across pages', async () => {
    const { kill, backlog, reaches, call } = await webhooks(makeStore());
    await kill('a', { key: 'k' });
    await kill('b', { status: 400 });
    await kill('c', { customer: 'zenith', key: 'k' });
    await kill('d');
    await backlog.retry('a');
    await reaches('a', 'dead');
    const latest = (query) => call('GET', '/entries', { state: 'dead', order: 'latest', ...query });

    const first = await latest({ limit: 3 });
    expect(idsOf(first)).toEqual(['a', 'd', 'c']);
    expect(idsOf(await latest({ after: first.json.next }))).toEqual(['b']);
    expect(idsOf(await latest({ cause: 'HTTP 422' }))).toEqual(['a', 'd', 'c']);
    expect(idsOf(await latest({ partition: 'acme' }))).toEqual(['a', 'd', 'b']);
    expect(idsOf(await latest({ partition: 'acme', cause: 'HTTP 400' }))).toEqual(['b']);
    expect(idsOf(await latest({ key: 'k' }))).toEqual(['a', 'c']);
    expect(first.json.entries[0]).toMatchObject({
      preview: '{"event":"paid a"}',
      status: 422,
      answer: expect.stringContaining('refused'),
    });
    expect(first.text).not.toContain('SECRET');
    expect((await latest({ state: 'pending' })).status).toBe(400);
  });

  test('causes are counted whole, though the store counts a stretch at a time', async () => {
    const store = makeStore();
    const storage = store.backlog('webhooks');
    const add = Array.from({ length: 5_001 }, (_, n) => ({
      id: `${n}`,
      payload: { format: 'json', bytes: Buffer.from('{}') },
      failedAttempt: {
        next: 'dead',
        failure: { error: 'no', kind: 'rejected', cause: n % 5 ? 'common' : 'rare', streak: 0, ownFailures: 0 },
      },
    }));
    await storage.commit({ terms: { owner: 'a', claimFor: 1_000, maxEntries: 1e6, maxBytes: 1e9 }, add });
    expect(await storage.causes({})).toMatchObject([
      { cause: 'common', count: 4_000 },
      { cause: 'rare', count: 1_001 },
    ]);
  });

  test('a write in its first attempt is no concern, however long that takes, and one that failed is', async () => {
    const { add, service, call } = await webhooks(makeStore());
    let answer: (status: number) => void;
    service.answer = () =>
      new Promise((resolve) => {
        answer = resolve;
      });
    const view = async () => (await call('GET', '')).json.backlogs[0];
    await add('slow');
    await expect.poll(() => answer).toBeDefined();
    expect(await view()).toMatchObject({ stats: { pending: 1, waiting: 0 }, concerns: [] });

    answer(503);
    await expect.poll(view).toMatchObject({ stats: { waiting: 1 }, concerns: ['1 pending'] });
  });

  test("a row of a large request has its method and path, and only the payload's start leaves the store", async () => {
    const backlog = heldBacklog(makeStore());
    await backlog.queue('big', { method: 'PUT', path: '/files/1?token=SECRET', body: Buffer.alloc(2 ** 20) });
    const { get } = backlog.entries.storage;
    const read = [];
    backlog.entries.storage.get = async (...args) => {
      const entry = await get(...args);
      read.push(entry.payload.bytes.length);
      return entry;
    };
    const { call } = await adminOver([backlog.circuit], { backlogs: [backlog] });

    for (let turn = 0; turn < 2; turn++) {
      const { json } = await call('GET', '/api/backlogs/entries?name=events');
      expect(json.entries).toMatchObject([{ preview: 'PUT /files/1?token=[redacted]' }]);
    }
    expect(read).toEqual([65_536]);
  });
});

test('a drop with a mistyped or empty parameter is refused, and drops nothing', async () => {
  const { kill, call, backlog } = await webhooks();
  await kill('a');
  for (const query of [{ cuase: 'HTTP 400' }, { cause: '' }, { partition: '' }, { upTo: '' }, { upTo: 'now' }]) {
    expect((await call('POST', '/drop', { state: 'dead', ...query })).status).toBe(400);
  }
  expect((await call('POST', '/drop', { id: 'a', cause: 'HTTP 400' })).status).toBe(400);
  expect(await backlog.stats()).toMatchObject({ dead: 1 });
});

test("a gateway's filter takes a row's fingerprint, a header's value or a path, and the log has no key", async () => {
  const backlog = heldBacklog();
  await backlog.queue('by-header', { key: 'Tenant-SECRET' });
  await backlog.queue('by-path', { key: '/orders/7/' });
  await backlog.killAll();
  const { call, log } = await adminOver([backlog.circuit], { backlogs: [backlog] });
  const withKey = (key) => call('GET', `/api/backlogs/entries?name=events&key=${encodeURIComponent(key)}`);

  const typed = await withKey('Tenant-SECRET');
  expect(idsOf(typed)).toEqual(['by-header']);
  expect(idsOf(await withKey(typed.json.entries[0].key))).toEqual(['by-header']);
  expect(idsOf(await withKey('/Orders/7'))).toEqual(['by-path']);
  expect((await withKey('#000000000000')).json.detail).toMatch('list the entries again');
  expect((await call('POST', '/api/backlogs/drop?name=events&state=dead&key=Tenant-SECRET')).json).toEqual({
    count: 1,
  });
  expect(typed.text + JSON.stringify(log)).not.toContain('SECRET');
});

test('a search names a backlog that it could not read, and does not call the id unknown', async () => {
  const store = scratchStore();
  const broken = { ...store, backlog: () => ({ summary: () => Promise.reject(new Error('disk on fire')) }) };
  const { call } = await adminOver([], { unused: { store: broken, names: ['events'] } });
  expect((await call('GET', '/api/backlogs/find?id=a')).json).toEqual({
    id: 'a',
    found: [],
    note: 'The store cannot be read, so the entry may be in: events.',
  });
});

test.each([
  ['throws', ({ card }) => JSON.parse(card), 'threw'],
  ['gives a circle', (payload) => Object.assign(payload, { payload }), 'JSON cannot hold'],
  ['gives too much', ({ card }) => card.repeat(10_000), 'over 16 KiB'],
  ['gives a promise', ({ card }) => Promise.reject(new Error(card)), 'a promise'],
  ['is missing', undefined, 'no showPayload'],
])('if showPayload %s, entries are still shown, and their payloads are not', async (_, showPayload, why) => {
  const { kill, call } = await webhooks(scratchStore(), { showPayload });
  await kill('a');
  const [list, entry] = [await call('GET', '/entries'), await call('GET', '/entry', { id: 'a' })];
  expect(idsOf(list)).toEqual(['a']);
  expect(entry.json.notShown).toContain(why);
  expect(list.text + entry.text).not.toContain('SECRET');
});

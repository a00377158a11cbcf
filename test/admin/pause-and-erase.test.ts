import { createBacklog } from 'recloser';
import { serveAdmin } from 'recloser/admin';
import { describe, expect, onTestFinished, test } from 'vitest';
import { adminOver, heldBacklog } from '../support/admin.js';
import { STORES, webhooks } from '../support/entries.js';
import { backlogGatewayTo, recordingService } from '../support/gateway-backlog.js';

const HOUR = 3_600_000;

describe.each(Object.entries(STORES))('on %s', (_, openStore) => {
  test('a paused partition waits while another is delivered, and is shown until it is resumed', async () => {
    const { add, reaches, call, backlog } = await webhooks(openStore());
    const view = async () => (await call('GET', '')).json.backlogs[0];
    expect(await view()).toMatchObject({ concerns: [] });
    for (const changed of [true, false])
      expect((await call('POST', '/pause', { partition: 'acme' })).json).toEqual({ changed });
    expect(await view()).toMatchObject({ stats: { paused: false, pausedPartitions: 1 } });

    await add('held', { status: 200 });
    await backlog.enqueue({ customer: 'zenith' }, { delay: HOUR });
    await add('free', { status: 200, customer: 'zenith' });
    await reaches('free', 'delivered');
    expect((await call('GET', '/partitions', { paused: 1 })).json.partitions).toMatchObject([
      { partition: 'acme', pending: 1, paused: true },
    ]);
    expect((await call('POST', '/resume', { partition: 'acme' })).json).toEqual({ changed: true });
    await reaches('held', 'delivered');
  });

  test('an empty backlog shows its pause, and then its end', async () => {
    const { call } = await webhooks(openStore());
    const concerns = async () => (await call('GET', '')).json.backlogs[0].concerns;
    expect(await concerns()).toEqual([]);
    await call('POST', '/pause');
    expect(await concerns()).toEqual(['paused']);
    await call('POST', '/resume');
    expect(await concerns()).toEqual([]);
  });

  test('a scheduled entry is counted apart, listed and found, and is no concern', async () => {
    const { call, backlog } = await webhooks(openStore());
    await backlog.enqueue({ customer: 'acme' }, { id: 'later', delay: HOUR });
    const later = { id: 'later', state: 'scheduled', dueIn: expect.closeTo(HOUR, -5) };
    expect((await call('GET', '')).json.backlogs).toMatchObject([
      { concerns: [], stats: { scheduled: 1, waiting: 0 } },
    ]);
    expect((await call('GET', '/entries', { state: 'scheduled' })).json.entries).toMatchObject([later]);
    expect((await call('GET', '/find', { id: 'later' })).json.found).toMatchObject([later]);
    await backlog.drop('later');
    expect((await call('GET', '')).json.backlogs).toMatchObject([{ stats: { scheduled: 0 } }]);
  });

  test("erase takes a partition's entries in every state, and its results, and no other's", async () => {
    const { add, kill, reaches, call, backlog } = await webhooks(openStore());
    await add('delivered', { status: 200 });
    await reaches('delivered', 'delivered');
    await kill('dead');
    await kill('other', { customer: 'zenith' });
    await backlog.enqueue({ customer: 'acme' }, { id: 'later', delay: HOUR });

    expect((await call('POST', '/erase', { partition: 'acme' })).json).toEqual({ count: 2 });
    const states = ['delivered', 'dead', 'later', 'other'].map(async (id) => (await backlog.result(id))?.state);
    expect(await Promise.all(states)).toEqual([undefined, undefined, undefined, 'dead']);
  });
});

test('a slip in the query changes nothing', async () => {
  const { url, kill, backlog } = await webhooks();
  await kill('a');
  const slips = ['partition=', 'partiton=acme', 'partition=acme&partition=zenith', 'partition=acme&state=dead'];
  const paths = [
    'erase?',
    'erase?key=&partition=acme',
    ...['pause', 'erase'].flatMap((action) => slips.map((slip) => `${action}?${slip}`)),
  ];
  for (const path of paths) {
    const { status } = await fetch(`${url}/api/backlogs/${path}&name=webhooks`, { method: 'POST' });
    expect([path, status]).toEqual([path, 400]);
  }
  expect((await fetch(`${url}/api/backlogs/pause?name=webhooks`)).status).toBe(405);
  expect(await backlog.stats()).toMatchObject({ dead: 1, paused: false });
});

test('a backlog that no route uses is paused and erased, and the log has each change but no key', async () => {
  const { store, entries, queue } = heldBacklog();
  await queue('a', { key: '/secret' });
  await queue('b');
  await entries.dispose();
  const { call, log } = await adminOver([], { unused: { store, names: ['events'] } });
  const [{ key }] = (await call('GET', '/api/backlogs/entries?name=events')).json.entries;

  await call('POST', '/api/backlogs/pause?name=events');
  expect((await call('POST', `/api/backlogs/erase?name=events&key=${encodeURIComponent(key)}`)).json).toEqual({
    count: 1,
  });
  expect((await call('GET', '/api/backlogs')).json.backlogs).toMatchObject([{ stats: { pending: 1, paused: true } }]);
  await call('POST', '/api/backlogs/resume?name=events');
  await call('POST', '/api/backlogs/resume?name=events');
  expect(log).toMatchObject([
    { msg: 'An operator paused backlog events', action: 'pause', changed: true, operator: '127.0.0.1' },
    { msg: 'An operator erased a key of backlog events: 1 in all', hasKey: true, count: 1 },
    { msg: 'An operator resumed backlog events' },
    { msg: 'An operator asked to resume backlog events, which changed nothing' },
  ]);
  expect(JSON.stringify(log)).not.toContain('secret');
});

test('a backlog that only stores is not shown as unused, and says what an erasure had to leave', async () => {
  const backlog = createBacklog({ name: 'events', store: STORES.SQLite() });
  const admin = await serveAdmin(backlog, { listen: '127.0.0.1:0' });
  onTestFinished(() => admin.close().then(() => backlog.dispose()));
  const call = async (method, path) => (await fetch(`${admin.url}/api/backlogs${path}`, { method })).json();
  await backlog.enqueue('a', { id: 'a' });

  expect((await call('GET', '')).backlogs).toMatchObject([{ onlyStores: true, stats: { pending: 1 } }]);
  expect((await call('GET', '/find?id=a')).found).toMatchObject([{ isUsed: true }]);
  expect(await call('POST', '/erase?name=events&partition=acme')).toEqual({ count: 0, unassigned: 1 });
});

test("a gateway's paused backlog stores writes without trying them, and erases a path with its results", async () => {
  const service = await recordingService(200);
  const { write, entries, circuit } = await backlogGatewayTo(service.url);
  const { call } = await adminOver([circuit], { backlogs: [{ entries, circuit }] });
  const change = (action, more = '') => call('POST', `/api/backlogs/${action}?name=${entries.name}${more}`);

  await change('pause');
  const answers = [await write('/events'), await write('/users/7', { method: 'PUT' })];
  expect([...answers.map(({ status }) => status), service.got.length]).toEqual([202, 202, 0]);
  await change('resume');
  await entries.drained();
  expect(service.got).toHaveLength(2);

  await change('erase', '&key=/users/7');
  const results = answers.map(async ({ text }) => (await entries.result(JSON.parse(text).id))?.state);
  expect(await Promise.all(results)).toEqual(['delivered', undefined]);
});

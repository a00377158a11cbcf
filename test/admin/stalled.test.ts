import { createBacklog, createCircuitGroup } from 'recloser';
import { serveAdmin } from 'recloser/admin';
import { describe, expect, onTestFinished, test } from 'vitest';
import { send } from '../support/clients.js';
import { RECLOSER, runNode } from '../support/command.js';
import { STORES, webhooks } from '../support/entries.js';

const recloser = (words) => runNode([RECLOSER, ...words]).ended;

/** A service's answer that comes only when the test has ended. */
function hang() {
  const ended = new Promise((resolve) => onTestFinished(() => resolve(200)));
  return () => ended;
}

describe.each(Object.entries(STORES))('on %s', (_, makeStore) => {
  const backlogView = async (call) => (await call('GET', '')).json.backlogs[0];

  test('the partition with the most that is held up comes first, and a first attempt is not ranked', async () => {
    const { add, service, call, backlog } = await webhooks(makeStore());
    const hung = hang();
    let isTrying = false;
    service.answer = ({ customer }) => {
      isTrying ||= customer === 'healthy';
      return customer.startsWith('small') ? 503 : hung();
    };
    await Promise.all([0, 1, 2, 3, 4, 5].map((n) => add(`s${n}`, { customer: `small-${n}` })));
    await backlog.pause({ partition: 'off' });
    await Promise.all(Array.from({ length: 60 }, (_, n) => add(`o${n}`, { customer: 'off' })));
    await Promise.all(Array.from({ length: 50 }, (_, n) => add(`h${n}`, { customer: 'hanging', key: 'k' })));
    await add('fine', { customer: 'healthy' });
    await expect.poll(() => isTrying).toBe(true);

    const ranking = async () => (await call('GET', '/partitions')).json.partitions;
    await expect
      .poll(async () => (await ranking())[0], { timeout: 5_000 })
      .toMatchObject({ partition: 'hanging', waiting: 50 });
    const rows = await ranking();
    expect(rows).toHaveLength(8);
    expect(rows[1]).toMatchObject({ stalled: 'accepts-nothing', cause: 'HTTP 503' });
    expect(rows[1].nextTryIn).toBeGreaterThan(10_000);
    expect(rows[7]).toMatchObject({ partition: 'off', stalled: 'paused' });

    const { concernDetails, stats } = await backlogView(call);
    const named = {
      kind: 'accepts-nothing',
      subject: 'webhooks',
      part: expect.stringMatching(/^small/),
      cause: 'HTTP 503',
    };
    expect(concernDetails).toMatchObject([
      named,
      named,
      named,
      { summary: '3 more partitions stalled' },
      { kind: 'pending' },
    ]);
    expect(stats).not.toHaveProperty('timeLeft');
  });

  test('an entry behind a dead one says so, as do its retry and its backlog, which has no time left', async () => {
    const { add, kill, call, url } = await webhooks(makeStore());
    await kill('first', { key: 'k' });
    await add('second', { key: 'k', status: 200 });
    const waitsFor = { id: 'first', state: 'dead' };
    expect((await call('POST', '/retry', { id: 'second' })).json).toEqual({ count: 1, waitsFor });
    expect((await call('GET', '/entry', { id: 'second' })).json).toMatchObject({ waitsFor });
    expect((await call('GET', '/find', { id: 'second' })).json.found).toMatchObject([{ waitsFor }]);
    expect((await call('GET', '/entries')).json.entries.map((entry) => entry.waitsFor)).toEqual([waitsFor, undefined]);

    await expect
      .poll(async () => (await backlogView(call)).concernDetails[0], { timeout: 5_000 })
      .toMatchObject({ kind: 'behind-dead', part: 'acme', cause: 'HTTP 422' });
    expect((await backlogView(call)).stats).not.toHaveProperty('timeLeft');
    const { stdout } = await recloser(['status', '--admin', url]);
    expect(stdout).toMatch(
      /NEEDS A LOOK.*\nwebhooks +acme: entries wait behind a dead one +HTTP 422\nwebhooks +1 pending/,
    );
    expect((await recloser(['backlog', 'retry', 'second', '--admin', url])).stdout).toContain(
      'waits for the dead entry first',
    );
  });

  test('the attempts of a delivered entry count across its retries', async () => {
    const { kill, service, call, reaches } = await webhooks(makeStore());
    await kill('a');
    await call('POST', '/retry', { id: 'a' });
    await reaches('a', 'dead');
    service.answer = () => 200;
    expect((await call('POST', '/retry', { id: 'a' })).json).toEqual({ count: 1 });
    await reaches('a', 'delivered');
    expect((await call('GET', '/find', { id: 'a' })).json.found).toMatchObject([{ attempts: 3 }]);
  });

  test('an expired entry keeps its last error', async () => {
    const { backlog, read } = await program(makeStore(), () => new Response(null, { status: 503 }), {
      expireAfter: 300,
    });
    await backlog.enqueue({}, { id: 'a' });
    await expect
      .poll(() => read('/entry?name=hooks&id=a'), { timeout: 5_000 })
      .toMatchObject({ state: 'dead', cause: 'expired', lastError: expect.stringMatching(/^expired after HTTP 503/) });
    expect(await backlog.get('a')).toMatchObject({ lastError: 'expired' });
  });
});

async function program(store, deliver, options = {}) {
  const circuit = createCircuitGroup({ name: 'customers', ramp: false });
  const backlog = createBacklog({ name: 'hooks', circuit, store, partition: () => 'acme', deliver, ...options });
  const showPayload = (payload) => payload;
  const admin = await serveAdmin(backlog, { listen: '127.0.0.1:0', token: 'full', readToken: 'look', showPayload });
  onTestFinished(async () => {
    await admin.close();
    await backlog.dispose();
    await circuit.dispose();
  });
  async function read(path, token = 'full') {
    const headers = { authorization: `Bearer ${token}` };
    return JSON.parse((await send(new URL(`/api/backlogs${path}`, admin.url).href, { headers })).text);
  }
  return { backlog, read };
}

test('the read token sees that a partition accepts nothing, but nothing of its entries', async () => {
  const { backlog, read } = await program(STORES.SQLite(), () => new Response('SECRET', { status: 404 }));
  for (const n of [1, 2, 3, 4]) await backlog.enqueue({}, { id: `SECRET-${n}`, key: `SECRET-${n}` });
  const concern = async (token) => (await read('', token)).backlogs[0].concernDetails?.[0];
  await expect.poll(concern, { timeout: 5_000 }).toMatchObject({ kind: 'accepts-nothing', cause: 'HTTP 404' });
  expect(await concern('look')).toMatchObject({ kind: 'accepts-nothing', part: 'acme' });
  expect(JSON.stringify([await read('', 'look'), await read('/partitions?name=hooks', 'look')])).not.toMatch(
    /SECRET|HTTP/,
  );
});

test('a cut answer is marked, and bytes are shown briefly', async () => {
  const { backlog, read } = await program(
    STORES.SQLite(),
    ({ length }) => new Response('€'.repeat(length), { status: 422 }),
  );
  await backlog.enqueue(new Uint8Array(1_000).fill(171), { id: 'long' });
  await backlog.enqueue(Buffer.from([1, 2]), { id: 'short' });
  await expect.poll(() => backlog.stats()).toMatchObject({ dead: 2 });
  expect(await read('/entry?name=hooks&id=long')).toMatchObject({
    isAnswerCut: true,
    shown: `<1,000 bytes:${' ab'.repeat(16)} …>`,
  });
  const short = await read('/entry?name=hooks&id=short');
  expect([short.isAnswerCut, short.shown]).toEqual([undefined, '<2 bytes: 01 02>']);
});

test('the look-up of a rejected send does not suggest that it was delivered', async () => {
  const { backlog, read } = await program(STORES.SQLite(), () => new Response(null, { status: 422 }));
  await expect(backlog.send({}, { id: 'a' })).rejects.toMatchObject({ code: 'ENTRY_REJECTED' });
  expect(await read('/find?id=a')).toMatchObject({
    found: [],
    note: expect.stringMatching(/not mean that it was delivered.*rejected/),
  });
});

// Every request here goes to a server of the test's own, on loopback, and every name is looked up by a mock.
import { createHmac } from 'node:crypto';
import dns from 'node:dns';
import { postgresStore } from 'recloser/postgres';
import { testStore } from 'recloser/testing';
import { request } from 'undici';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { isPublic, publicOnly } from '../../examples/webhooks/public-only.js';
import { createWebhooks, eraseCustomer, TABLES } from '../../examples/webhooks/webhooks.js';
import { seededClock } from '../support/clock.js';
import { recordingService } from '../support/gateway-backlog.js';
import { scratchPool, scratchSchema } from '../support/postgres.js';
import { httpService } from '../support/servers.js';

const HOUR = 3_600_000;

/** The customers' servers are on loopback, so that one address is let through. */
const toOwnServers = () => publicOnly((address) => address === '127.0.0.1');

async function setUp(urls) {
  const schema = scratchSchema();
  const pool = scratchPool({ options: `-c search_path=${schema}` });
  await pool.query(`CREATE SCHEMA ${schema}; ${TABLES}`);
  for (const [id, url] of Object.entries(urls))
    await pool.query(`INSERT INTO customers VALUES ($1, $2, 'old')`, [id, url]);
  function start(options = { dispatcher: toOwnServers() }, store = postgresStore(pool, { schema })) {
    const webhooks = createWebhooks(pool, store, options);
    onTestFinished(() => webhooks.dispose({ grace: 0 }));
    const send = (customer, data) => webhooks.enqueue({ customer, type: 'paid', data }, { key: 'order-1' });
    const paused = async () =>
      (await webhooks.partitions()).filter((each) => each.paused).map((each) => each.partition);
    return { webhooks, send, paused };
  }
  const history = async (customer) =>
    (await pool.query('SELECT * FROM attempts WHERE customer = $1 ORDER BY at', [customer])).rows;
  return { pool, start, history };
}

/** The data of the webhooks that the customer accepted, and whose signature is right. */
function verified({ got }, secret = 'old') {
  const isSigned = ({ headers, text }) => {
    const signed = `${headers['webhook-id']}.${headers['webhook-timestamp']}.${text}`;
    return headers['webhook-signature'] === `v1,${createHmac('sha256', secret).update(signed).digest('base64')}`;
  };
  return got.filter((request) => request.status === 200 && isSigned(request)).map(({ text }) => JSON.parse(text).data);
}

test('a customer that hangs delays no other, and after a restart gets its webhooks in order, signed with its new secret', async () => {
  const [healthy, hanging] = [await recordingService(200), await recordingService()];
  const { pool, start } = await setUp({ ann: healthy.url, bob: hanging.url });
  const first = start();
  for (const data of [1, 2, 3]) for (const customer of ['bob', 'ann']) await first.send(customer, data);
  await expect.poll(() => verified(healthy)).toEqual([1, 2, 3]);
  expect(hanging.got).toHaveLength(1);
  await first.webhooks.dispose({ grace: 0 });

  hanging.status = 200;
  await pool.query(`UPDATE customers SET secret = 'new'`);
  await start().webhooks.drained();
  expect(verified(hanging, 'new')).toEqual([1, 2, 3]);
  expect(hanging.got[1].headers['webhook-id']).toBe(hanging.got[0].headers['webhook-id']);
});

test("a rejected webhook is kept with the customer's reason, the next goes on, and the history has both", async () => {
  const customer = await recordingService(({ text }) => (text.includes('odd') ? 422 : 200));
  const { start, history } = await setUp({ ann: customer.url });
  const { webhooks, send } = start();
  const [odd, fine] = [await send('ann', 'odd'), await send('ann', 'fine')];
  await webhooks.drained();

  expect(await webhooks.result(odd.id)).toMatchObject({ state: 'dead', status: 422, answer: 'said 422' });
  await expect
    .poll(async () => (await history('ann')).sort((a, b) => b.status - a.status))
    .toMatchObject([
      { webhook: odd.id, status: 422, error: 'HTTP 422', duration: expect.any(Number) },
      { webhook: fine.id, status: 200, error: null },
    ]);
});

test('a 410 disables its customer, who gets every webhook in order after a resume', async () => {
  const customer = await recordingService(410);
  const { webhooks, send, paused } = (await setUp({ ann: customer.url })).start();
  await send('ann', 1);
  await expect.poll(paused).toEqual(['ann']);
  await send('ann', 2);
  expect(await webhooks.stats()).toMatchObject({ pending: 2, dead: 0 });

  customer.status = 200;
  await webhooks.resume({ partition: 'ann' });
  await expect.poll(() => verified(customer)).toEqual([1, 2]);
});

test('three days of failure disable a customer, and less does not', async () => {
  const clock = seededClock();
  const { start, history } = await setUp({ ann: (await recordingService(503)).url });
  const { webhooks, send, paused } = start({ dispatcher: toOwnServers(), clock }, testStore({ clock }));
  const attempts = async () => (await history('ann')).length;
  async function failAfter(time) {
    const before = await attempts();
    await webhooks.stats();
    await clock.advance(time);
    await expect.poll(() => webhooks.stats().then(attempts)).toBeGreaterThan(before);
  }
  await send('ann', 1);
  await expect.poll(attempts).toBe(1);
  await failAfter(71 * HOUR);
  expect(await paused()).toEqual([]);
  await failAfter(2 * HOUR);
  await expect.poll(paused).toEqual(['ann']);
});

test("erasing a customer leaves nothing of it, and all of another's", async () => {
  const service = await recordingService(({ text }) => (text.includes('gone') ? 410 : 200));
  const { pool, start, history } = await setUp({ ann: service.url, bob: service.url });
  const { webhooks, send, paused } = start();
  const sent = [await send('ann', 'fine'), await send('ann', 'gone'), await send('bob', 'fine')];
  await expect.poll(paused).toEqual(['ann']);
  await expect.poll(() => history('bob')).toHaveLength(1);

  await eraseCustomer(pool, webhooks, 'ann');
  const states = sent.map(async ({ id }) => (await webhooks.result(id))?.state);
  expect(await Promise.all(states)).toEqual([undefined, undefined, 'delivered']);
  expect([await history('ann'), await webhooks.partitions()]).toEqual([[], []]);
});

describe('private addresses', () => {
  /** Each look-up gets the next of these lists of addresses. */
  function resolveTo(...answers) {
    const mock = vi.spyOn(dns, 'lookup').mockImplementation((_host, _options, done) =>
      done(
        null,
        answers.shift().map((address) => ({ address, family: 4 })),
      ),
    );
    onTestFinished(() => mock.mockRestore());
  }

  test('the rule, which is asked without any connection', () => {
    const reserved =
      '0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.1 169.254.0.1 172.31.255.255 192.168.0.1 224.0.0.1 255.255.255.255';
    const reserved6 = ':: ::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1:: 2001::1 fd00::1 fe80::1 ff02::1';
    expect(`${reserved} ${reserved6}`.split(' ').filter(isPublic)).toEqual([]);
    expect(['11.0.0.0', '172.32.0.0', '223.255.255.255', '2600::'].filter((each) => !isPublic(each))).toEqual([]);
  });

  test('by default the sender refuses one, however it is written, and the history says why', async () => {
    const inside = await recordingService(200);
    const hosts = ['127.0.0.1', '2130706433', '[::ffff:127.0.0.1]', 'inside.test'];
    const urls = hosts.map((host) => [host, `http://${host}:${new URL(inside.url).port}`]);
    const { start, history } = await setUp(Object.fromEntries(urls));
    resolveTo(...Array(100).fill(['127.0.0.1']));
    const { send } = start({});
    for (const host of hosts) {
      await send(host, 1);
      await expect.poll(async () => (await history(host))[0]?.error).toContain('leads to a private address');
    }
    expect(inside.got).toEqual([]);
  });

  test('a name is checked at each connection, with all its addresses', async () => {
    const customer = await recordingService(200);
    const url = `http://customer.test:${new URL(customer.url).port}`;
    const verdicts = [true, false, true, false];
    const dispatcher = publicOnly(() => verdicts.shift());
    resolveTo(['127.0.0.1'], ['127.0.0.1'], ['127.0.0.1', '127.0.0.1']);
    const post = () =>
      request(url, { method: 'POST', dispatcher, reset: true }).then(({ body }) => body.text(), String);
    expect([await post(), await post(), await post()]).toEqual([
      'said 200',
      ...Array(2).fill('Error: customer.test leads to a private address'),
    ]);
    expect(customer.got).toHaveLength(1);
  });

  test('a redirect is not followed', async () => {
    const inside = await recordingService(200);
    const customer = await httpService((_, response) => response.writeHead(307, { location: inside.url }).end());
    const { start, history } = await setUp({ ann: customer.url });
    await start().send('ann', 1);
    await expect.poll(async () => (await history('ann'))[0]?.status).toBe(307);
    expect(inside.got).toEqual([]);
  });
});

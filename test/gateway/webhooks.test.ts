import { createHmac } from 'node:crypto';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { send } from '../support/clients.js';
import { serveConfig } from '../support/command.js';
import { configFile, gatewayFrom } from '../support/config.js';
import { backlogFile, idOf } from '../support/gateway-backlog.js';
import { httpService } from '../support/servers.js';
import { SENDERS, secretOf } from '../support/webhooks.js';

const SECRET = secretOf('current');
const OTHER = secretOf('other');
const HOUR = 3_600_000;
const event = (id, more = {}) => JSON.stringify({ id, note: 'zażółć', ...more });

/** It verifies as its users do. While it `isHung`, it answers nothing. */
async function application(sender) {
  const app = { secret: SECRET, isHung: false, accepted: [], rejected: [] };
  const server = await httpService(async (request, response) => {
    const got = { method: request.method, headers: request.headers, body: await buffer(request) };
    if (app.isHung) return;
    const isGenuine = await sender.accepts(app.secret, got);
    (isGenuine ? app.accepted : app.rejected).push(got);
    response.writeHead(isGenuine ? 200 : 400).end();
  });
  return Object.assign(app, server);
}

const routeFor = (sender, { secret = SECRET, ...route } = {}) => ({
  path: '/hooks',
  service: 'app',
  verify: { ...sender.verify, secret },
  backlog: { when: 'first' },
  ...route,
});

const configFor = (app, routes, rest) =>
  JSON.stringify({ services: { app: { url: app.url, trip: { consecutive: 1 } } }, routes, ...rest });

async function inbox(sender, route, { app, files, ...rest } = {}) {
  app ??= await application(sender);
  const file = configFile(configFor(app, [routeFor(sender, route)], rest), files);
  const started = await gatewayFrom(file);
  const entries = () => started.gateway.backlogs[0].entries;
  return {
    ...started,
    app,
    file,
    entries,
    circuit: started.gateway.services[0].circuit,
    post: (body, headers, path = '/hooks') => send(started.url + path, { method: 'POST', body, headers }),
    async deliver(id, { body = event(id), secret = SECRET, time, path, headers } = {}) {
      return this.post(body, { ...(await sender.sign(secret, body, id, time)), ...headers }, path);
    },
    change(...routes) {
      writeFileSync(file, configFor(app, routes, rest));
      return started.reload();
    },
    async resume() {
      await entries().resume();
      await entries().drained();
    },
  };
}

/** Moves the time of day for the gateway, the senders and the application. It goes on running. */
function skip(milliseconds) {
  const now = Date.now;
  const spy = vi.isMockFunction(now) ? now.getMockImplementation() : now;
  vi.spyOn(Date, 'now').mockImplementation(() => spy() + milliseconds);
  onTestFinished(() => void vi.restoreAllMocks());
}

const idsOf = (requests) => requests.map(({ body }) => JSON.parse(body).id).sort();

describe.each(Object.entries(SENDERS))('%s', (_name, sender) => {
  test('a webhook is acknowledged while the application hangs', async () => {
    const { app, ...hooks } = await inbox(sender, {}, { shutdown: { timeout: '1ms' } });
    app.isHung = true;
    for (const id of ['a', 'b', 'c']) expect((await hooks.deliver(id)).status).toBe(202);
    await expect.poll(() => app.seen.length).toBeGreaterThan(0);
    expect((await hooks.entries().stats()).pending).toBe(3);
  });

  test('it is accepted once after an outage that is longer than the tolerance', async () => {
    const hooks = await inbox(sender);
    hooks.circuit.hold('open');
    await hooks.deliver('a');
    await hooks.deliver('b', { body: event('b', { padding: 'x'.repeat(200_000) }) });
    skip(HOUR);
    hooks.circuit.release();
    await hooks.entries().drained();
    expect([idsOf(hooks.app.accepted), hooks.app.rejected]).toEqual([['a', 'b'], []]);
  });

  test.each([
    ['when: first', { when: 'first' }],
    ['a backlog', true],
    ['no backlog', undefined],
  ])('with %s, a forged, altered or unsigned one gets 401, and goes nowhere', async (_title, backlog) => {
    const hooks = await inbox(sender, { backlog });
    const signed = await sender.sign(SECRET, event('a'), 'a');
    const garbled = Object.fromEntries(Object.entries(signed).map(([name, value]) => [name, `${value.slice(0, -3)}é`]));
    const answers = [
      await hooks.deliver('a', { secret: OTHER }),
      await hooks.post(event('b'), signed),
      await hooks.post(undefined, signed),
      await hooks.post(event('a'), garbled),
      await hooks.post(event('a'), {}),
      await send(`${hooks.url}/hooks`),
      await send(`${hooks.url}/hooks`, { method: 'MKCOL', headers: signed, body: event('b') }),
      await hooks.post(event('b'), { ...signed, authorization: 'NTLM TlRMTVNTUAABAAAA' }),
    ];
    expect(answers.map(({ status, problem }) => `${status} ${problem.code}`)).toEqual(
      Array(8).fill('401 BAD_SIGNATURE'),
    );
    expect([hooks.app.seen, hooks.circuit.state]).toEqual([[], 'closed']);
    if (backlog) expect(await hooks.entries().stats()).toMatchObject({ pending: 0, dead: 0 });
    expect(hooks.log).toContainEqual(
      expect.objectContaining({ code: 'BAD_SIGNATURE', route: '/hooks', reason: 'mismatch' }),
    );

    const large = event('large', { padding: 'x'.repeat(200_000) });
    expect((await hooks.deliver('large', { body: large })).status).toBe(backlog?.when ? 202 : 200);
    await expect.poll(() => idsOf(hooks.app.accepted)).toEqual(['large']);
  });
});

describe.each(['stripe', 'standard'])('the timestamps of %s', (name) => {
  const sender = SENDERS[name];

  test('one may be five minutes off, and no more', async () => {
    const hooks = await inbox(sender);
    const time = Date.now();
    vi.spyOn(Date, 'now').mockReturnValue(time);
    onTestFinished(() => void vi.restoreAllMocks());
    const statuses = [];
    for (const seconds of [-301, -300, 300, 301])
      statuses.push((await hooks.deliver('a', { time: time + seconds * 1e3 })).status);
    expect(statuses).toEqual([401, 202, 202, 401]);
  });

  test('each webhook is renewed with the secret that matched', async () => {
    const hooks = await inbox(sender, { secret: [OTHER, SECRET] });
    await hooks.entries().pause();
    await hooks.deliver('current');
    await hooks.deliver('other', { secret: OTHER });
    skip(HOUR);
    await hooks.resume();
    expect(idsOf(hooks.app.accepted)).toEqual(['current']);
    expect(await sender.accepts(OTHER, hooks.app.rejected[0])).toBe(true);
  });

  test('an old one that came by a route without verify is not renewed, whatever it claims', async () => {
    const hooks = await inbox(sender);
    const backlog = { when: 'first', name: '/hooks' };
    await hooks.change(routeFor(sender, { backlog }), { path: '/open', service: 'app', backlog });
    const headers = { verified: sender.verify.scheme, 'x-note': `"],"verified":"${sender.verify.scheme}","x":["` };
    await hooks.deliver('replayed', { time: Date.now() - HOUR, path: '/open', headers });
    await hooks.deliver('genuine');
    await hooks.entries().drained();
    expect([idsOf(hooks.app.accepted), idsOf(hooks.app.rejected)]).toEqual([['genuine'], ['replayed']]);
  });

  test('one whose secret has been removed never gets the new one, and can be retried once its own is back', async () => {
    const hooks = await inbox(sender);
    await hooks.entries().pause();
    await hooks.deliver('a');
    await hooks.change(routeFor(sender, { secret: OTHER }));
    expect((await hooks.deliver('b')).status).toBe(401);
    hooks.app.secret = OTHER;
    skip(HOUR);
    await hooks.resume();
    expect([hooks.app.accepted, idsOf(hooks.app.rejected)]).toEqual([[], ['a']]);
    expect(hooks.log).toContainEqual(expect.objectContaining({ code: 'SECRET_REMOVED' }));

    await hooks.change(routeFor(sender, { secret: [OTHER, SECRET] }));
    hooks.app.secret = SECRET;
    await hooks.entries().retry();
    await hooks.entries().drained();
    expect(idsOf(hooks.app.accepted)).toEqual(['a']);
  });
});

test('no spelling of a verified path reaches the application by a wider route', async () => {
  const hooks = await inbox(SENDERS.stripe);
  const open = (path, more) => ({ path, service: 'app', ...more });
  const verified = routeFor(SENDERS.stripe, { path: '/hooks/stripe', backlog: undefined });
  await hooks.change(verified, open('/'), open('/hooks/stripe', { methods: ['GET'] }), open('/hooks/stripe/status'));
  const reaches = async (path, method = 'POST') => {
    const before = hooks.app.seen.length;
    const { problem } = await send(hooks.url, { method, path });
    return hooks.app.seen.length > before || problem.code;
  };

  const spellings = ['/Hooks/STRIPE', '//hooks//stripe', '/x/../hooks/./stripe', '/x/%2e%2e/hooks%2Fstripe/1'];
  spellings.push('/hooks\\stripe', '/hooks;a/stripe;b', '/hooks/stripe#a', 'http://a.test/Hooks/stripe?a');
  for (const path of spellings) expect([path, await reaches(path)]).toEqual([path, 'BAD_PATH']);
  expect(await reaches('/hooks/%73tripe')).toBe('BAD_SIGNATURE');
  for (const path of ['/Hooks', '/hooks/stripes', '/a?/../hooks/stripe', '/%ff%', '/hooks/stripe/status'])
    expect([path, await reaches(path)]).toEqual([path, true]);
  expect(await reaches('/Hooks/stripe', 'GET')).toBe(true);
});

test('routes that share a backlog each renew their own webhooks', async () => {
  const { stripe, standard } = SENDERS;
  const app = await application({
    accepts: async (...args) => (await stripe.accepts(...args)) || standard.accepts(...args),
  });
  const hooks = await inbox(stripe, {}, { app });
  const backlog = { when: 'first', name: '/hooks' };
  await hooks.change(routeFor(stripe, { backlog }), routeFor(standard, { backlog, path: '/standard' }));
  await hooks.entries().pause();
  await hooks.deliver('a');
  await hooks.post(event('b'), await standard.sign(SECRET, event('b'), 'b'), '/standard');
  skip(HOUR);
  await hooks.resume();
  expect(idsOf(app.accepted)).toEqual(['a', 'b']);
});

test('a webhook that is signed with two secrets outlives the removal of either', async () => {
  const { standard } = SENDERS;
  const hooks = await inbox(standard, { secret: OTHER });
  await hooks.entries().pause();
  const time = Date.now();
  const both = await Promise.all([OTHER, SECRET].map((secret) => standard.sign(secret, event('a'), 'a', time)));
  await hooks.post(event('a'), {
    ...both[0],
    'Webhook-Signature': both.map((each) => each['Webhook-Signature']).join(' '),
  });
  await hooks.change(routeFor(standard));
  skip(HOUR);
  await hooks.resume();
  expect(idsOf(hooks.app.accepted)).toEqual(['a']);
});

test("a second time in Stripe's header is refused, since the application might read the other one", async () => {
  const hooks = await inbox(SENDERS.stripe);
  const { 'Stripe-Signature': signature } = await SENDERS.stripe.sign(SECRET, event('a'));
  expect((await hooks.post(event('a'), { 'Stripe-Signature': `${signature},t=1` })).status).toBe(401);
});

test('hmac reads base64, and hex in either case', async () => {
  const hooks = await inbox({
    ...SENDERS.github,
    verify: { scheme: 'hmac', header: 'x-signature', encoding: 'base64' },
  });
  const mac = createHmac('sha256', SECRET).update('{}').digest();
  const statusWith = async (signature) => (await hooks.post('{}', { 'x-signature': signature })).status;
  expect([await statusWith(mac.toString('base64')), await statusWith(mac.toString('hex'))]).toEqual([202, 401]);
  await hooks.change(routeFor({ verify: { scheme: 'hmac', header: 'x-signature' } }));
  expect([await statusWith(mac.toString('base64')), await statusWith(mac.toString('hex').toUpperCase())]).toEqual([
    401, 202,
  ]);
});

test('a secret follows its file, and keeps its value while that is unusable', async () => {
  const hooks = await inbox(SENDERS.standard, { secret: { file: 'secret' } }, { files: { secret: `${OTHER}\n` } });
  const replace = (text) => {
    writeFileSync(join(dirname(hooks.file), 'secret'), text);
    const later = performance.now() + 1_000;
    vi.spyOn(performance, 'now').mockReturnValue(later);
  };
  onTestFinished(() => void vi.restoreAllMocks());
  await hooks.entries().pause();
  expect((await hooks.deliver('a')).status).toBe(401);
  replace(SECRET);
  expect((await hooks.deliver('a')).status).toBe(202);
  replace('not base64!');
  expect((await hooks.deliver('b')).status).toBe(202);
  expect(JSON.stringify(hooks.log)).toContain('A secret keeps its last value');
  expect(JSON.stringify(hooks.log)).not.toContain('not base64!');
});

test.each([
  ['verify', { backlog: true }],
  ['verify and no backlog', { backlog: undefined }],
  ['when: first', { verify: undefined }],
])('with %s, a body that is too large to store gets 413', async (_title, route) => {
  const hooks = await inbox(SENDERS.github, route);
  const signed = await SENDERS.github.sign(SECRET, '{}', 'a');
  const { status } = await hooks.post(Buffer.alloc(10 * 2 ** 20 + 1), signed);
  expect([status, hooks.app.seen]).toEqual([413, []]);
});

test('only a request that an earlier release would mishandle is stored in format 2', async () => {
  const hooks = await inbox(SENDERS.stripe);
  await hooks.entries().pause();
  const formatOf = async (answer) => (await hooks.entries().get(idOf(await answer))).payload[0];
  expect(await formatOf(hooks.deliver('a'))).toBe(2);
  await hooks.change(routeFor(SENDERS.stripe, { verify: undefined }));
  expect(await formatOf(hooks.deliver('a'))).toBe(1);
});

test('what was acknowledged before a kill -9 is accepted once an hour later, and no secret is stored or logged', async () => {
  const app = await application({
    accepts: async (...args) =>
      (await Promise.all(Object.values(SENDERS).map((each) => each.accepts(...args)))).includes(true),
  });
  const routes = Object.entries(SENDERS).map(([name, sender]) => routeFor(sender, { path: `/${name}` }));
  const store = backlogFile();
  const file = configFile(configFor(app, routes, { listen: '127.0.0.1:0', backlogStore: `sqlite:${store}` }));
  const first = await serveConfig(file);
  app.isHung = true;
  for (const [name, sender] of Object.entries(SENDERS)) {
    const headers = await sender.sign(SECRET, event(name), name);
    expect((await send(`${first.url}/${name}`, { method: 'POST', headers, body: event(name) })).status).toBe(202);
  }
  await expect.poll(() => app.seen.length).toBeGreaterThan(0);
  first.child.kill('SIGKILL');
  const { stdout } = await first.ended;
  const stored = readdirSync(dirname(store)).map((name) => readFileSync(join(dirname(store), name), 'latin1'));
  expect([stdout, ...stored].filter((text) => text.includes(SECRET.slice(6)) || text.includes('current...'))).toEqual(
    [],
  );

  app.isHung = false;
  skip(HOUR);
  const second = await gatewayFrom(file);
  await Promise.all(second.backlogs.map(({ entries }) => entries.drained()));
  expect([idsOf(app.accepted), app.rejected]).toEqual([['github', 'standard', 'stripe'], []]);
});

describe('idHeader', () => {
  const { standard } = SENDERS;
  const backlog = { when: 'first', idHeader: 'Webhook-Id' };
  const seen = ({ status, text, headers }) => [status, text, headers.location];

  test('a repeat with a fresh signature gets the same answer, before and after the delivery', async () => {
    const hooks = await inbox(standard, { backlog });
    await hooks.entries().pause();
    const first = await hooks.deliver('a');
    skip(60_000);
    expect(seen(await hooks.deliver('a'))).toEqual(seen(first));
    await hooks.resume();
    skip(HOUR);
    expect(seen(await hooks.deliver('a', { headers: { 'x-new-header': '1' } }))).toEqual(seen(first));
    await hooks.entries().drained();
    expect(hooks.app.seen).toHaveLength(1);
  });

  test('its sender can still ask for the outcome', async () => {
    const hooks = await inbox(standard, { backlog });
    const headers = await standard.sign(SECRET, event('a'), 'a');
    const url = hooks.url + (await hooks.post(event('a'), headers)).headers.location;
    await hooks.entries().drained();
    expect(JSON.parse((await send(url, { headers })).text).state).toBe('delivered');
    expect((await send(url)).status).toBe(404);
  });

  test('the same id with another body, or of a dead entry, gets 422', async () => {
    const hooks = await inbox(standard, { backlog });
    const codeOf = async (...args) => (await hooks.deliver(...args)).problem;
    await hooks.entries().pause();
    await hooks.deliver('a');
    expect(await codeOf('a', { body: '{}' })).toMatchObject({ status: 422, code: 'ID_REUSED' });
    await hooks.resume();
    expect(await codeOf('a', { body: '{}' })).toMatchObject({ status: 422, code: 'ID_REUSED' });

    hooks.app.secret = OTHER;
    await hooks.deliver('b');
    await hooks.entries().drained();
    expect(await codeOf('b')).toMatchObject({ status: 422, code: 'ENTRY_DEAD' });
    expect(hooks.app.seen).toHaveLength(2);
  });

  test('a repeat is delivered again once the result is no longer kept', async () => {
    const hooks = await inbox(standard, { backlog: { ...backlog, keepResults: '1ms' } });
    const id = idOf(await hooks.deliver('a'));
    await expect.poll(() => hooks.entries().result(id)).toBeUndefined();
    await hooks.deliver('a');
    await hooks.entries().drained();
    expect(idsOf(hooks.app.accepted)).toEqual(['a', 'a']);
  });

  test('repeats that race the delivery through two gateways arrive once', async () => {
    const backlogStore = `sqlite:${backlogFile()}`;
    const one = await inbox(standard, { backlog }, { backlogStore });
    const two = await inbox(standard, { backlog }, { backlogStore, app: one.app });
    const ids = Array.from({ length: 20 }, (_, index) => `id-${index}`);
    const repeat = async (hooks, id) => {
      const answers = [];
      for (let round = 0; round < 5; round++) answers.push(await hooks.deliver(id, { time: Date.now() - round * 1e3 }));
      return answers.map(({ status, text }) => `${status} ${text}`);
    };
    const answers = await Promise.all(ids.flatMap((id) => [repeat(one, id), repeat(two, id)]));
    await one.entries().drained();
    expect(idsOf(one.app.accepted)).toEqual(ids.sort());
    expect(new Set(answers.flat()).size).toBe(ids.length);
  });

  test('each URL has its own ids', async () => {
    const hooks = await inbox(standard, { backlog });
    for (const path of ['/hooks/one', '/hooks/two', '/hooks/two?tenant=b']) await hooks.deliver('a', { path });
    await hooks.entries().drained();
    expect(hooks.app.accepted).toHaveLength(3);
  });

  test('without verify each sender has its own ids, and a request without one is never a repeat', async () => {
    const hooks = await inbox(
      { accepts: () => true },
      { verify: undefined, backlog: { ...backlog, idHeader: 'x-request-id' } },
    );
    const sent = [
      ['ann', '1'],
      ['ann', '1'],
      ['ann', '2'],
      ['bob', '1'],
      ['bob', ''],
      ['bob', ''],
    ];
    for (const [authorization, id] of sent)
      await hooks.post(event(authorization + id), { authorization, 'x-request-id': id });
    await hooks.entries().drained();
    expect(idsOf(hooks.app.accepted)).toEqual(['ann1', 'ann2', 'bob', 'bob', 'bob1']);
  });
});

import { pino } from 'pino';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Bodies } from '../../dist/gateway/backlog/bodies.js';
import { RequestBacklog } from '../../dist/gateway/backlog/request-backlog.js';
import { audienceOf, Variant } from '../../dist/gateway/stale/variant.js';
import { sqliteStore } from '../../dist/stores/sqlite/index.js';
import { backlogFile } from '../support/gateway-backlog.js';
import { scriptedService, serveRoutes } from '../support/routes.js';

const MAX_AGE = 600_000;

async function staleRoute({ limits, staleIgnoreHeaders, ...options } = {}) {
  const orders = await scriptedService(options);
  const [{ ask }] = await serveRoutes([{ service: orders.service, stale: MAX_AGE, staleIgnoreHeaders }], limits);
  /** The stale answer that a request would get in an outage, if any. */
  const kept = async (path, headers) => {
    orders.circuit.hold('open');
    const answer = await ask(path, { headers });
    orders.circuit.release();
    return answer.headers['recloser-source'] === 'stale' ? answer.text : undefined;
  };
  return { orders, ask, kept };
}

/** Starts a request that the test answers by hand. */
async function held(orders, start) {
  const count = orders.seen.length;
  orders.reply = () => {};
  const answered = start();
  await vi.waitFor(() => expect(orders.seen.length).toBe(count + 1));
  return { answered, response: orders.seen[count].response };
}

test.each([
  ['a 500', (orders) => orders.answers(500)],
  ['a 429', (orders) => orders.answers(429)],
  ['a dead service', (orders) => orders.stop()],
  ['a refusal', (orders) => orders.circuit.hold('open')],
])('the last good answer stands in for %s, with its headers and its age', async (_, fail) => {
  const { orders, ask } = await staleRoute();
  await ask();
  orders.answers(200, 'newer', { etag: '"2"', age: '5' });
  expect((await ask()).headers['recloser-source']).toBeUndefined();
  orders.clock.advance(7_900);
  await fail(orders);

  const headers = { etag: '"2"', age: '12', 'recloser-source': 'stale' };
  expect(await ask()).toMatchObject({ status: 200, text: 'newer', headers });
});

test.each([
  ["the route's age", {}, {}, MAX_AGE],
  ["the answer's stale-if-error", { 'cache-control': 'max-age=10, stale-if-error=20' }, {}, 29_999],
  ["the request's stale-if-error", {}, { 'cache-control': 'stale-if-error=20' }, 19_999],
  ["the request's max-age", { age: '5' }, { 'cache-control': 'max-age="20"' }, 14_999],
])('an answer stands in up to %s, and no longer', async (_, answerHeaders, requestHeaders, last) => {
  const { orders, ask, kept } = await staleRoute();
  orders.answers(200, '', answerHeaders);
  await ask();

  orders.clock.advance(last);
  expect(await kept('/', requestHeaders)).toBe('');
  orders.clock.advance(1);
  expect(await kept('/', requestHeaders)).toBeUndefined();
});

test.each([
  ...['No-Store', 'private', 'no-cache', 'must-revalidate', 'proxy-revalidate', 's-maxage=60'].map((directive) => [
    200,
    { 'cache-control': ['max-age=60', directive] },
  ]),
  [200, { 'set-cookie': 'session=1' }],
  [200, { vary: 'accept, *' }],
  [200, { 'content-type': 'text/event-stream' }],
  [206, {}],
  [302, {}],
])('a %i with %j is not kept, and outdates the answer before it', async (status, headers) => {
  const { orders, ask, kept } = await staleRoute();
  await ask();
  orders.answers(status, 'newer', headers);
  await ask();
  expect(await kept()).toBeUndefined();
});

test("a request's no-store keeps nothing, and its no-cache takes nothing", async () => {
  const { ask, kept } = await staleRoute();
  await ask('/', { headers: { 'cache-control': 'no-store' } });
  expect(await kept()).toBeUndefined();

  await ask('/', { headers: { 'cache-control': 'no-cache' } });
  expect(await kept('/', { 'cache-control': 'no-cache' })).toBeUndefined();
  expect(await kept('/', { pragma: 'no-cache' })).toBeUndefined();
  expect(await kept()).toBe('good');
});

test.each(['authorization', 'cookie', 'x-tenant', 'x-forwarded-for', 'host'])(
  'an answer goes only to requests with the same %s',
  async (name) => {
    const { ask, kept } = await staleRoute();
    await ask('/', { headers: { [name]: 'ann', 'x-request-id': '1' } });

    expect(await kept('/', { [name]: 'bob' })).toBeUndefined();
    expect(await kept('/')).toBeUndefined();
    expect(await kept('/?other', { [name]: 'ann' })).toBeUndefined();
    expect(await kept('/', { 'x-request-id': '2', [name]: 'ann' })).toBe('good');
  },
);

test('an incidental header counts once Vary names it', async () => {
  const { orders, ask, kept } = await staleRoute();
  orders.answers(200, 'small', { vary: 'User-Agent' });
  await ask('/', { headers: { 'user-agent': 'phone' } });
  expect(await kept('/', { 'user-agent': 'desk' })).toBeUndefined();
  expect(await kept('/', { 'user-agent': 'phone' })).toBe('small');
});

test('only a GET without a body is kept', async () => {
  const { ask, kept } = await staleRoute();
  await ask('/', { method: 'HEAD' });
  await ask('/', { method: 'OPTIONS' });
  await ask('/', { headers: { 'transfer-encoding': 'chunked' }, body: 'query' });
  expect(await kept()).toBeUndefined();
});

test('a streamed answer is kept whole, and one that is cut leaves it in place', async () => {
  const { orders, ask, kept } = await staleRoute();
  const body = 'abc'.repeat(300_000);
  orders.answers(200, body);
  await ask();
  orders.reply = (_request, response) => response.write('half', () => response.destroy());
  await ask().catch(() => {});
  expect(await kept()).toBe(body);
});

test('an answer that ends only with its connection is not kept, since it may have been cut', async () => {
  const { orders, ask, kept } = await staleRoute();
  orders.reply = ({ socket }) => socket.end('HTTP/1.0 200 OK\r\n\r\nhalf');
  await ask();
  expect(await kept()).toBeUndefined();
});

test('routes share no answers, but a write through any of them evicts every variant', async () => {
  const [reads, writes] = [await scriptedService(), await scriptedService()];
  const [first, second, writer] = await serveRoutes([
    { service: reads.service, stale: MAX_AGE },
    { service: reads.service, stale: MAX_AGE },
    { service: writes.service },
  ]);
  const requests = [['/a'], ['/a?fields=id'], ['/a', { headers: { cookie: 'ann' } }], ['/b']];
  const statuses = (route) => Promise.all(requests.map(async (request) => (await route.ask(...request)).status));
  await statuses(first);
  reads.answers(503);
  expect(await statuses(first)).toEqual([200, 200, 200, 200]);
  expect(await statuses(second)).toEqual([503, 503, 503, 503]);

  await writer.ask('/a', { method: 'DELETE' });
  expect(await statuses(first)).toEqual([503, 503, 503, 200]);
});

test.each(['/users/ann%40caf%c3%a9', '/Users/Ann@caf%C3%A9/', '//users/./bob/../ann@caf%C3%A9'])(
  'a write evicts its path also when that is spelled %s',
  async (path) => {
    const { ask, kept } = await staleRoute();
    const paths = ['/users/ann@caf%C3%A9', '/users/bob'];
    for (const each of paths) await ask(each);
    await ask('/', { method: 'DELETE', path });
    expect([await kept(paths[0]), await kept(paths[1])]).toEqual([undefined, 'good']);
  },
);

test('spellings of one path share no answer, and a 404 for one leaves the other', async () => {
  const { orders, ask, kept } = await staleRoute();
  await ask('/a');
  orders.answers(404);
  await ask('/A/');
  expect([await kept('/a'), await kept('/A/')]).toEqual(['good', undefined]);
});

test('a write that cannot have reached the service evicts nothing', async () => {
  const { orders, ask, kept } = await staleRoute();
  orders.answers(200, 'good', { connection: 'close' });
  await ask();
  await orders.stop();
  expect((await ask('/', { method: 'POST' })).status).toBe(502);
  expect(await kept()).toBe('good');
});

test('a write that the service dies of evicts, though its second try finds nobody there', async () => {
  const { orders, ask, kept } = await staleRoute();
  await ask();
  orders.reply = () => orders.stop();
  expect((await ask('/', { method: 'DELETE' })).status).toBe(502);
  expect(orders.seen).toHaveLength(2);
  expect(await kept()).toBeUndefined();
});

test('a write evicts when it is queued, and again when it is replayed', async () => {
  const orders = await scriptedService({ clock: undefined });
  const store = sqliteStore(backlogFile());
  const backlog = new RequestBacklog(orders.service, { store }, new Bodies(), pino({ enabled: false }));
  onTestFinished(() => backlog.dispose().then(() => store.close()));
  const reads = await scriptedService();
  const [reader, writer] = await serveRoutes([
    { service: reads.service, stale: MAX_AGE },
    { service: orders.service, backlog },
  ]);
  const read = async (status) => {
    reads.answers(status);
    return (await reader.ask()).status;
  };

  await read(200);
  orders.circuit.hold('open');
  expect((await writer.ask('/', { method: 'PUT' })).status).toBe(202);
  expect(await read(503)).toBe(503);

  await read(200);
  expect(await read(503)).toBe(200);
  orders.circuit.release();
  await backlog.entries.drained();
  expect(await read(503)).toBe(503);
});

test.each([401, 403, 404, 410])('a %i is passed on, and evicts every variant', async (status) => {
  const { orders, ask, kept } = await staleRoute();
  await ask('/', { headers: { cookie: 'ann' } });
  orders.answers(status);
  expect((await ask()).status).toBe(status);
  expect(await kept('/', { cookie: 'ann' })).toBeUndefined();
});

test('a 404 that is listed as a failure gets the stale answer', async () => {
  const { orders, ask } = await staleRoute({ failureStatuses: [404] });
  await ask();
  orders.answers(404);
  expect((await ask()).text).toBe('good');
});

test.each([
  ['a write', 'PUT', undefined],
  ['a later GET', 'GET', 'new'],
])('a GET that began before %s does not put the old answer back', async (_, method, expected) => {
  const { orders, ask, kept } = await staleRoute();
  const slow = await held(orders, ask);
  orders.answers(200, 'new');
  await ask('/', { method });
  slow.response.end('old');

  expect((await slow.answered).text).toBe('old');
  expect(await kept()).toBe(expected);
});

test('an answer over the bound for one is passed on whole, and not kept', async () => {
  const { orders, ask, kept } = await staleRoute({ limits: { staleAnswerBytes: 4 } });
  await ask();
  expect(await kept()).toBe('good');
  orders.answers(200, 'large');
  expect((await ask()).text).toBe('large');
  expect(await kept()).toBeUndefined();
});

test('a full cache drops what was used least recently', async () => {
  const { orders, ask, kept } = await staleRoute({ limits: { staleBytes: 25_000 } });
  const body = 'x'.repeat(10_000);
  orders.answers(200, body);
  for (const path of ['/a', '/b', '/c']) await ask(path);
  expect([await kept('/a'), await kept('/b'), await kept('/c')]).toEqual([undefined, body, body]);
});

test('bodies on their way share a bound, and a cut one gives its share back', async () => {
  const { orders, ask, kept } = await staleRoute({ limits: { staleGatheringBytes: 6 } });
  const slow = await held(orders, () => ask('/slow').catch(() => {}));
  slow.response.write('12345');
  orders.answers(200, 'good');
  await vi.waitFor(async () => {
    await ask();
    expect(await kept()).toBeUndefined();
  });

  slow.response.destroy();
  await slow.answered;
  await ask();
  expect(await kept()).toBe('good');
});

const PUBLIC = { 'cache-control': 'public, max-age=5' };
const [ANN, BOB] = [{ authorization: 'ann' }, { authorization: 'bob' }];

test.each([203, 204])('a %i is kept with its status, and a 400 leaves it in place', async (status) => {
  const { orders, ask } = await staleRoute();
  for (const each of [status, 400]) {
    orders.answers(each);
    await ask();
  }
  orders.answers(503);
  expect(await ask()).toMatchObject({ status, headers: { 'recloser-source': 'stale' } });
});

test('what CDNs, tracers and SDKs add to each request does not keep a user from their answer', async () => {
  const { ask, kept } = await staleRoute();
  const names = `CF-Ray X-Amz-Cf-Id Via Fastly-FF X-Timer Akamai-GRN X-Azure-Ref X-Cloud-Trace-Context newrelic
    X-Envoy-Attempt-Count X-Datadog-Trace-Id X-Datadog-Tags amz-sdk-invocation-id X-Stainless-Retry-Count`.split(/\s+/);
  const headers = (value) => ({
    ...Object.fromEntries(names.map((name) => [name, value])),
    baggage: `sentry-trace_id=${value},user=ann,sentry-sample_rand=0.${value}`,
    'x-forwarded-for': `192.0.2.1:500${value}, [2001:db8::1]:500${value}`,
  });
  await ask('/', { headers: headers('1') });
  expect(await kept('/', headers('2'))).toBe('good');
});

test('a header that may choose a representation or name a user separates answers', async () => {
  const { ask, kept } = await staleRoute();
  const names = `accept accept-encoding accept-language content-type if-match x-real-ip x-forwarded-for forwarded referer
    baggage x-envoy-external-address x-birth-date x-pull-request-id cf-connecting-ip cf-access-jwt-assertion`;
  for (const name of names.split(/\s+/)) {
    const [one, other] = [{ [name]: '2001:db8::1' }, { [name]: '2001:db8::2' }];
    await ask('/', { headers: one });
    expect([await kept('/', one), await kept('/', other)], name).toEqual(['good', undefined]);
  }
});

test('a header in ignoreHeaders does not separate answers, unless Vary names it', async () => {
  const { orders, ask, kept } = await staleRoute({ staleIgnoreHeaders: ['x-attempt'] });
  await ask('/', { headers: { 'X-Attempt': '1' } });
  expect([await kept('/', { 'X-Attempt': '2' }), await kept('/', { 'x-other': '2' })]).toEqual(['good', undefined]);
  orders.answers(200, 'first', { vary: 'x-attempt' });
  await ask('/', { headers: { 'X-Attempt': '1' } });
  expect([await kept('/', { 'X-Attempt': '1' }), await kept('/', { 'X-Attempt': '2' })]).toEqual(['first', undefined]);
});

test('a public answer goes to every user of its host and URL, in the variant that Vary selects', async () => {
  const { orders, ask, kept } = await staleRoute();
  for (const language of ['en', 'fr']) {
    orders.answers(200, language, { ...PUBLIC, vary: 'Accept-Language' });
    await ask('/', { headers: { ...ANN, 'accept-language': language } });
  }
  const bob = (language, more) => ({ ...BOB, 'x-unknown': '1', 'accept-language': language, ...more });
  expect([await kept('/', bob('en')), await kept('/', bob('fr'))]).toEqual(['en', 'fr']);
  for (const request of [
    ['/', bob('de')],
    ['/', BOB],
    ['/?a', bob('en')],
    ['/', bob('en', { host: 'other' })],
  ]) {
    expect(await kept(...request)).toBeUndefined();
  }
});

test('a compressed public answer needs the same Accept-Encoding, though its Vary does not say so', async () => {
  const { orders, ask, kept } = await staleRoute();
  orders.answers(200, 'packed', { ...PUBLIC, 'content-encoding': 'br' });
  await ask('/', { headers: { ...ANN, 'accept-encoding': 'br' } });
  expect([await kept('/', { 'accept-encoding': 'br' }), await kept('/')]).toEqual(['packed', undefined]);
});

test("a user's own answer comes before a public one, until that user gets a public one", async () => {
  const { orders, ask, kept } = await staleRoute();
  await ask('/', { headers: ANN });
  orders.answers(200, 'shared', PUBLIC);
  await ask();
  expect([await kept('/', ANN), await kept('/', BOB)]).toEqual(['good', 'shared']);
  await ask('/', { headers: ANN });
  expect(await kept('/', ANN)).toBe('shared');
});

test.each([
  ['write', 'PUT', 200, {}, undefined],
  ['403', 'GET', 403, {}, undefined],
  ['redirect', 'GET', 302, {}, undefined],
  ['no-store answer', 'GET', 200, { 'cache-control': 'no-store' }, undefined],
  ['answer that is not public', 'GET', 200, {}, undefined],
  ['public answer', 'GET', 200, PUBLIC, 'new'],
])("another user's %s outdates a public answer, kept or on its way", async (_, method, status, headers, expected) => {
  const { orders, ask, kept } = await staleRoute();
  orders.answers(200, 'old', PUBLIC);
  await ask('/', { headers: ANN });
  const slow = await held(orders, () => ask('/', { headers: ANN }));
  orders.answers(status, 'new', headers);
  await ask('/', { method, headers: BOB });
  expect(await kept()).toBe(expected);

  slow.response.writeHead(200, PUBLIC).end('old');
  await slow.answered;
  expect(await kept()).toBe(expected);
});

test.each([{ pragma: 'public' }, { 'cache-control': 'note="a, public"' }, { 'cache-control': 'public, private' }])(
  'an answer with %j is not public',
  async (headers) => {
    const { orders, ask, kept } = await staleRoute();
    orders.answers(200, 'statement', headers);
    await ask('/', { headers: ANN });
    expect(await kept('/', BOB)).toBeUndefined();
  },
);

test('a public answer stays within its scheme and its route', () => {
  const audience = audienceOf(['Cache-Control', 'public']);
  const key = (route, scheme) => new Variant(route, '/', ['X-Forwarded-Proto', scheme], new Set()).keyIn(audience);
  expect(new Set([key(0, 'http'), key(0, 'http'), key(0, 'https'), key(1, 'http')]).size).toBe(3);
});

test('an answer that came over a signed-in connection is not kept, even if it is public', async () => {
  const { orders, ask, kept } = await staleRoute();
  const attempt = orders.service.send.bind(orders.service);
  orders.service.send = async (...args) => Object.assign(await attempt(...args), { isConnectionBound: true });
  orders.answers(200, 'secret', PUBLIC);
  expect([(await ask()).text, await kept()]).toEqual(['secret', undefined]);
});

import { expect, test } from 'vitest';
import { entryId } from '../../dist/gateway/backlog/identity.js';
import { send } from '../support/clients.js';
import { backlogGatewayTo, idOf, recordingService } from '../support/gateway-backlog.js';

async function outage(status = 200, options = {}) {
  const service = await recordingService(status);
  const gateway = await backlogGatewayTo(service.url, options);
  gateway.circuit.hold('open');
  return { service, gateway };
}

const keyed = (headers, request) => ({ body: 'paid', ...request, headers: { 'Idempotency-Key': 'k1', ...headers } });

test("a client's key goes on as typed, live and on replay", async () => {
  const service = await recordingService(() => (service.got.length === 1 ? 503 : 200));
  const gateway = await backlogGatewayTo(service.url);

  await gateway.write('/events', keyed());
  await gateway.entries.drained();

  expect(service.got.map(({ key }) => key)).toEqual(['k1', 'k1']);
});

test.each(['', '""'])('the empty key %j is none, so each request gets one of ours', async (key) => {
  const { service, gateway } = await outage();
  const request = keyed({ 'Idempotency-Key': key });
  const ids = [idOf(await gateway.write('/events', request)), idOf(await gateway.write('/events', request))];

  await gateway.replay();

  expect(service.got.map(({ key }) => key).sort()).toEqual(ids.map((id) => `"${id}"`).sort());
});

test.each(['POST', 'PUT'])('a %s sent again is one entry, whatever its incidental headers', async (method) => {
  const { service, gateway } = await outage();
  const incidental =
    'traceparent Date X-Request-Id X-Amzn-Trace-Id X-B3-SpanId X-Correlation-ID User-Agent X-Retry-Count X-Forwarded-For' +
    ' X-Amz-Cf-Id X-Azure-Ref Fastly-FF X-Timer Akamai-GRN amz-sdk-invocation-id';
  const attempt = (value) => {
    const headers = Object.fromEntries(incidental.split(' ').map((name) => [name, value]));
    return gateway.write('/events', keyed({ Authorization: 'Bearer ann', ...headers }, { method }));
  };

  const answers = [await attempt('1'), await attempt('1'), ...(await Promise.all([attempt('2'), attempt('3')]))];
  await gateway.replay();

  expect(answers).toMatchObject(Array(4).fill({ status: 202, text: answers[0].text }));
  expect(service.got).toHaveLength(1);
});

test.each(['Authorization', 'Cookie', 'X-Api-Key', 'X-Shop', 'X-Forwarded-User'])(
  'a key counts only within its %s',
  async (name) => {
    const { service, gateway } = await outage();

    for (const sender of ['ann', 'bob']) await gateway.write('/events', keyed({ [name]: sender }));
    await gateway.replay();

    expect(service.got.map(({ headers }) => headers[name.toLowerCase()]).sort()).toEqual(['ann', 'bob']);
  },
);

test('a key counts only within its host, on whichever port', async () => {
  const { service, gateway } = await outage();

  for (const host of ['ann.shop:8080', 'ann.shop:8081', 'bob.shop:8080'])
    await gateway.write('/events', keyed({ host }));
  await gateway.replay();

  expect(service.got.map(({ headers }) => headers['x-forwarded-host']).sort()).toEqual([
    'ann.shop:8080',
    'bob.shop:8080',
  ]);
});

test.each([
  ['body', '/events', { body: 'refunded' }],
  ['method', '/events', { method: 'PUT' }],
  ['URL', '/events?again', {}],
])('a stored key with another %s gets 422, and the first request is kept', async (_, path, request) => {
  const { service, gateway } = await outage();
  await gateway.write('/events', keyed());

  const answer = await gateway.write(path, keyed({}, request));
  await gateway.replay();

  expect(answer).toMatchObject({ status: 422, problem: { code: 'IDEMPOTENCY_KEY_REUSED' } });
  expect(service.got).toMatchObject([{ method: 'POST', url: '/events', text: 'paid' }]);
});

test('the key of a dead entry gets 422, since a 202 would promise a delivery', async () => {
  const { service, gateway } = await outage(400);
  await gateway.write('/events', keyed());
  await gateway.replay();

  expect(await gateway.write('/events', keyed())).toMatchObject({ status: 422, problem: { code: 'ENTRY_DEAD' } });
  expect(service.got).toHaveLength(1);
});

test('a retry that overlaps its first attempt gets no 202 for an entry that is then rejected', async () => {
  const service = await recordingService(() => (service.got.length === 1 ? undefined : 401));
  const gateway = await backlogGatewayTo(service.url);
  const first = gateway.write('/orders/1', keyed({}, { method: 'PUT' }));
  await expect.poll(() => service.got.length).toBe(1);

  const retry = gateway.write('/orders/1', keyed({}, { method: 'PUT' }));
  await send(gateway.url);
  await gateway.entries.stats();
  service.got[0].response.writeHead(401).end();

  expect([(await first).status, (await retry).status]).toEqual([401, 401]);
});

test.each([
  ['path', '/orders/1'],
  ['long path', `/${'x'.repeat(4_000)}`],
])('writes to one %s keep their order, and hold up no other', async (_, path) => {
  const service = await recordingService(({ text }) => (text === 'a' && isFailing ? 500 : 200));
  const gateway = await backlogGatewayTo(service.url);
  let isFailing = true;

  const statuses = [
    await gateway.write(path, { method: 'PUT', body: 'a' }),
    await gateway.write(path, { method: 'PATCH', body: 'b' }),
    await gateway.write(`${path}?force=true`, { method: 'DELETE' }),
    await gateway.write(`${path}2`, { method: 'PUT', body: 'other' }),
    await gateway.write(path, { method: 'POST', body: 'unordered' }),
  ].map(({ status }) => status);
  isFailing = false;
  await gateway.entries.drained();

  expect(statuses).toEqual([202, 202, 202, 200, 200]);
  const done = service.got.filter(({ status }) => status === 200).map(({ text, method }) => text || method);
  expect(done).toEqual(['other', 'unordered', 'a', 'b', 'DELETE']);
});

test('writes to one path keep their order however it is spelled', async () => {
  const service = await recordingService(({ method }) => (method === 'PUT' && isFailing ? 500 : 200));
  const gateway = await backlogGatewayTo(service.url);
  let isFailing = true;

  await gateway.write('/users/ann@shop%00', { method: 'PUT' });
  await gateway.write('/Users/ann%40shop%00/', { method: 'DELETE' });
  isFailing = false;
  await gateway.entries.drained();

  expect(service.got.filter(({ status }) => status === 200).map(({ method }) => method)).toEqual(['PUT', 'DELETE']);
});

test('a dead entry does not hold its path', async () => {
  const { service, gateway } = await outage(({ text }) => (text === 'bad' ? 400 : 200));
  for (const body of ['bad', 'good']) await gateway.write('/orders/1', { method: 'PUT', body });

  await gateway.replay();

  expect(service.got.map(({ text }) => text)).toEqual(['bad', 'good']);
});

test('with a keyHeader, its value gives the order, and a dead entry holds it', async () => {
  const backlog = { keyHeader: 'X-Order-Id' };
  const { service, gateway } = await outage(({ text }) => (text === '1 bad' ? 400 : 200), { backlog });
  for (const body of ['1 bad', '1 held', '2 free']) {
    await gateway.write('/events', { body, headers: { 'x-order-id': body[0] } });
  }

  await gateway.replay();

  expect(service.got.map(({ text }) => text).sort()).toEqual(['1 bad', '2 free']);
  expect(await gateway.entries.stats()).toMatchObject({ pending: 1, dead: 1 });
});

test('a retry finds the entry that an earlier version stored for its request', () => {
  const headers = Object.entries({
    'Idempotency-Key': 'k1',
    Authorization: 'Bearer ann',
    'Content-Type': 'application/json',
    Accept: '*/*',
    'Accept-Language': 'en',
    'User-Agent': 'node',
    'Sec-Fetch-Mode': 'cors',
    Referer: 'https://shop.example/',
    Baggage: 'a=1',
    'X-Sent-Time': '1',
    'CF-Ray': '1',
    'CDN-Loop': 'cloudflare',
    'CF-Connecting-IP': '192.0.2.1',
    'X-Stainless-Lang': 'js',
    'X-Stainless-Retry-Count': '1',
    'X-Forwarded-For': '127.0.0.1',
    'X-Forwarded-Proto': 'https',
    'X-Forwarded-Host': 'shop.example:8080',
    Via: '1.1 recloser',
  }).flat();
  // The first release gave this id to the same request, with the scheme `http` and no `Via`.
  expect(entryId({ headers })).toBe('58a8cedb2e626ef1f3fb123752c1f764');
});

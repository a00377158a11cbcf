import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { expect, test } from 'vitest';
import { begin, collect, rawClient, send } from '../support/clients.js';
import { configFile, gatewayFrom } from '../support/config.js';
import { backlogGatewayTo, idOf, recordingService } from '../support/gateway-backlog.js';
import { httpService } from '../support/servers.js';

const MiB = 2 ** 20;
const TOO_LARGE = { status: 413, problem: { code: 'BODY_TOO_LARGE' } };

test.each([
  ['text', 'text/plain; charset=windows-1251', Buffer.from([0xcf, 0xf0, 0xe8, 0x0d, 0x0a]), {}],
  ['JSON', 'application/json', Buffer.from('\ufeff{ "n": 1.0, "é": 12345678901234567890 }'), {}],
  ['form', 'application/x-www-form-urlencoded', Buffer.from('a=1+2&a=%7e'), {}],
  ['chunked', 'application/octet-stream', randomBytes(1_000), { 'transfer-encoding': 'chunked' }],
  ['large chunked', 'application/octet-stream', randomBytes(MiB), { 'transfer-encoding': 'chunked' }],
  ['10 MiB', 'application/octet-stream', randomBytes(10 * MiB), {}],
])('a %s body arrives with the same bytes and headers, live and replayed', async (_, type, body, headers) => {
  const service = await recordingService(() => (service.got.length === 1 ? 503 : 200));
  const gateway = await backlogGatewayTo(service.url);

  await gateway.write('/', { body, headers: { 'content-type': type, 'x-name': 'Zo\xeb', ...headers } });
  await gateway.entries.drained();

  const [live, replayed] = service.got;
  expect([live.body.equals(body), replayed.body.equals(body)]).toEqual([true, true]);
  expect(live.headers).toMatchObject({ 'content-type': type, 'content-length': `${body.length}`, 'x-name': 'Zo\xeb' });
  expect(replayed.headers).toEqual({ ...live.headers, 'recloser-queued-at': expect.any(String) });
});

test.each([{}, { expect: '100-continue' }])('a stated length over maxBody gets 413 unread, given %j', async (more) => {
  const gateway = await backlogGatewayTo((await recordingService(200)).url, { backlog: { maxBody: 10 * MiB } });
  const { request, response } = begin(gateway.url, {
    method: 'POST',
    headers: { 'content-length': 10 * MiB + 1, ...more },
  });
  let wasAsked = false;
  request.on('continue', () => (wasAsked = true)).flushHeaders();

  expect(await collect(response)).toMatchObject(TOO_LARGE);
  expect(wasAsked).toBe(false);
});

test('a chunked body gets 413 as soon as it passes the limit', async () => {
  const service = await recordingService(200);
  const gateway = await backlogGatewayTo(service.url, { limits: { maxBody: 1_000 } });
  const { request, response } = begin(gateway.url, { method: 'POST' });

  request.write(Buffer.alloc(1_001));

  expect(await collect(response)).toMatchObject(TOO_LARGE);
  expect(service.seen).toEqual([]);
});

const FRAMINGS = [{}, { 'transfer-encoding': 'chunked' }];

test.each(FRAMINGS)(
  'with no maxBody, a body too large to store is passed on and not kept, given %j',
  async (headers) => {
    const service = await recordingService(200);
    const gateway = await backlogGatewayTo(service.url);
    const bodies = [randomBytes(10 * MiB + 1), randomBytes(12 * MiB)];
    const put = async (body) => (await gateway.write('/a', { method: 'PUT', body, headers })).status;

    expect(await put(bodies[0])).toBe(200);
    service.status = 503;
    expect(await put(bodies[1])).toBe(503);
    gateway.circuit.hold('open');
    expect(await put(bodies[1])).toBe(503);

    expect(service.got.map(({ body }, index) => body.equals(bodies[index]))).toEqual([true, true]);
    expect(await gateway.entries.stats()).toMatchObject({ pending: 0, dead: 0 });
  },
);

test.each(FRAMINGS)('a body too large to store does not pass a stored write, given %j', async (headers) => {
  const service = await recordingService(({ text }) => (text === 'old' ? undefined : 200));
  const gateway = await backlogGatewayTo(service.url, { limits: { maxBuffered: MiB } });
  const put = (path) => gateway.write(path, { method: 'PUT', body: Buffer.alloc(2 * MiB), headers });
  gateway.circuit.hold('open');
  await gateway.write('/a', { method: 'PUT', body: 'old' });
  gateway.circuit.release();
  await expect.poll(() => service.got).toHaveLength(1);

  expect(await put('/a')).toMatchObject({ status: 503, problem: { code: 'EARLIER_WRITE_STORED' } });
  expect((await put('/b')).status).toBe(200);
});

test('a chunked body that outgrows the backlog frees its memory while the rest arrives, and may still be cut', async () => {
  const service = await recordingService(200);
  const gateway = await backlogGatewayTo(service.url, { limits: { maxBuffered: MiB }, trip: { consecutive: 1 } });
  const { request } = begin(`${gateway.url}/endless`, { method: 'POST' });
  request.write(Buffer.alloc(2 * MiB));
  await expect.poll(() => service.seen).toHaveLength(1);

  expect((await gateway.write('/other', { body: Buffer.alloc(MiB / 2) })).status).toBe(200);
  request.destroy();
  await gateway.backlog.idle();

  expect(service.got.map(({ url }) => url)).toEqual(['/other']);
  expect(gateway.circuit.state).toBe('closed');
});

test('a client that waits to be asked for its body is asked, also while the circuit is open', async () => {
  const gateway = await backlogGatewayTo((await recordingService(200)).url);
  gateway.circuit.hold('open');
  const { request, response } = begin(gateway.url, { method: 'POST', headers: { expect: '100-continue' } });

  await once(request, 'continue');
  request.end('paid');

  expect((await collect(response)).status).toBe(202);
});

test.each([
  ['sized', 'Content-Length: 10\r\n\r\nhalf'],
  ['chunked', 'Transfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n'],
])('a %s upload that is cut is neither sent nor stored', async (_, rest) => {
  const service = await recordingService(503);
  const gateway = await backlogGatewayTo(service.url);
  const client = rawClient(gateway.url, `POST / HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\n${rest}`);
  await expect.poll(() => client.received).toContain('100 Continue');

  client.socket.destroy();
  await gateway.backlog.idle();

  expect(await gateway.entries.stats()).toMatchObject({ pending: 0, dead: 0 });
  expect(service.seen).toEqual([]);
});

test.each([{}, { 'transfer-encoding': 'chunked' }])(
  'uploads that come to ten times the memory for bodies take turns, and all arrive whole, given %j',
  async (headers) => {
    const service = await recordingService(200);
    const gateway = await backlogGatewayTo(service.url, { limits: { maxBuffered: 2 * MiB, maxBody: MiB } });
    const body = randomBytes(MiB);

    const answers = await Promise.all(Array.from({ length: 20 }, () => gateway.write('/', { body, headers })));

    expect(answers.map(({ status }) => status)).toEqual(Array(20).fill(200));
    expect(service.got.filter((got) => got.body.equals(body))).toHaveLength(20);
  },
);

test('while the memory for bodies is in use, 128 uploads wait, and one more gets 503 and a line in the log', async () => {
  const service = await recordingService(({ url }) => (url === '/slow' ? undefined : 200));
  const gateway = await backlogGatewayTo(service.url, { limits: { maxBuffered: 1_500 } });
  const body = Buffer.alloc(600);
  const slow = gateway.write('/slow', { body });
  await expect.poll(() => service.got.length).toBe(1);

  const others = Array.from({ length: 129 }, () => gateway.write('/', { body }));
  const refusal = { status: 503, headers: { 'retry-after': '1' }, problem: { code: 'GATEWAY_BUSY' } };
  expect(await Promise.race(others)).toMatchObject(refusal);
  expect(gateway.log.at(-1)).toMatchObject({ limit: 'bodies', msg: expect.stringContaining('Raise limits.bodies') });
  expect(service.got).toHaveLength(1);
  service.got[0].response.end();

  expect((await Promise.all([slow, ...others])).filter(({ status }) => status === 200)).toHaveLength(129);
});

test('the replays of thirty backlogs together hold a quarter of the memory for bodies', async () => {
  const service = await recordingService();
  const names = Array.from({ length: 30 }, (_, index) => `s${index}`);
  const services = Object.fromEntries(names.map((name) => [name, { url: service.url, timeout: '10m' }]));
  const routes = names.map((name) => ({ path: `/${name}`, service: name, backlog: { maxBody: '64KiB' } }));
  const config = { limits: { bodies: '2MiB' }, services, routes };
  const { url, backlogs } = await gatewayFrom(configFile(JSON.stringify(config)));
  for (const { circuit } of backlogs) circuit.hold('open');
  await Promise.all(routes.map(({ path }) => send(url + path, { method: 'POST', body: Buffer.alloc(60_000) })));

  for (const { circuit } of backlogs) circuit.release();
  await expect.poll(() => service.got.length).toBeGreaterThanOrEqual(7);
  // Each backlog gets the commits with which it would claim its entry.
  for (let round = 0; round < 3; round++) await Promise.all(backlogs.map(({ entries }) => entries.stats()));
  const held = backlogs.reduce((bytes, { circuit }) => bytes + circuit.snapshot().inFlight * 60_000, 0);
  service.status = 200;
  for (const { response } of service.got) response.end();
  await Promise.all(backlogs.map(({ entries }) => entries.drained()));

  expect(held).toBeLessThanOrEqual(MiB / 2);
  expect(service.got).toHaveLength(30);
});

test('a service that hangs up on a large body is charged no failure, and the request is kept', async () => {
  const service = await httpService((request) => request.socket.destroy());
  const gateway = await backlogGatewayTo(service.url, { trip: { consecutive: 1 }, limits: { maxBody: 40 * MiB } });

  const answer = await gateway.write('/', { body: Buffer.alloc(40 * MiB) });

  expect(await gateway.entries.list()).toMatchObject({ entries: [{ id: idOf(answer), state: 'pending' }] });
  expect(gateway.log.filter((entry) => 'to' in entry)).toEqual([]);
});

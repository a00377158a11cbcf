import { once } from 'node:events';
import { expect, test } from 'vitest';
import { begin, collect, rawClient, send } from '../support/clients.js';
import { backlogGatewayTo, idOf, recordingService } from '../support/gateway-backlog.js';
import { httpService } from '../support/servers.js';

const QUEUED = { status: 202, headers: { 'recloser-source': 'backlog', 'content-type': 'application/json' } };
const EMPTY = { pending: 0, dead: 0 };

test.each(['POST', 'PUT', 'PATCH', 'DELETE'])('a refused %s gets 202, and arrives later', async (method) => {
  const service = await recordingService(200);
  const gateway = await backlogGatewayTo(`${service.url}/v2`);
  gateway.circuit.hold('open');

  const answer = await gateway.write('/orders/1?a=%2F', { method });
  expect(answer).toMatchObject(QUEUED);
  expect(service.got).toEqual([]);

  await gateway.replay();
  expect(service.got).toMatchObject([{ method, url: '/v2/orders/1?a=%2F', key: `"${idOf(answer)}"` }]);
});

test.each(['GET', 'HEAD', 'OPTIONS'])('a refused %s is not stored', async (method) => {
  const gateway = await backlogGatewayTo((await recordingService(200)).url);
  gateway.circuit.hold('open');

  expect((await send(gateway.url, { method })).status).toBe(503);
  expect(await gateway.entries.stats()).toMatchObject(EMPTY);
});

test.each([
  ['a 500', ({ response }) => response.writeHead(500).end()],
  ['a 429', ({ response }) => response.writeHead(429).end()],
  ['a hang-up', ({ response }) => response.destroy()],
  ['a timeout', () => {}],
])('a write that meets %s gets 202, and is repeated with the same key', async (_, fail) => {
  const service = await recordingService((got) => (service.got.length === 1 ? void fail(got) : 200));
  const gateway = await backlogGatewayTo(service.url, { timeout: 1_000 });

  const answer = await gateway.write('/events', { body: 'paid' });
  await gateway.entries.drained();

  expect(answer).toMatchObject(QUEUED);
  const attempt = { key: `"${idOf(answer)}"`, text: 'paid' };
  expect(service.got.slice(0, 2)).toMatchObject([attempt, attempt]);
});

test.each(['POST', 'PUT'])('any other answer to a %s is for the client, and nothing is kept', async (method) => {
  const service = await recordingService();
  const gateway = await backlogGatewayTo(service.url, { failureStatuses: [502, 503, 504] });
  const statuses = [200, 202, 301, 302, 303, 307, 400, 401, 404, 408, 409, 425, 500, 501];

  for (const status of statuses) {
    service.status = status;
    const answer = await gateway.write('/orders/1', { method });
    expect(answer).toMatchObject({ status, text: `said ${status}` });
    expect(answer.headers).not.toHaveProperty('recloser-source');
  }
  expect(await gateway.entries.stats()).toMatchObject(EMPTY);
  expect(service.got).toHaveLength(statuses.length);
});

test.each([
  ['POST', 200],
  ['PUT', 409],
])('the answer to a %s streams, with its headers, also as a %i', async (method, status) => {
  const service = await recordingService();
  const gateway = await backlogGatewayTo(service.url);
  const { request, response } = begin(gateway.url, { method });
  request.end();
  await expect.poll(() => service.got.length).toBe(1);

  service.got[0].response.writeHead(status, 'As Typed', ['Set-Cookie', 'a=1', 'Set-Cookie', 'b=2']).write('first');
  await once(await response, 'readable');
  service.got[0].response.end(' second');

  expect(await collect(response)).toMatchObject({
    status,
    statusMessage: 'As Typed',
    headers: { 'set-cookie': ['a=1', 'b=2'] },
    text: 'first second',
  });
});

test.each([
  ['a tab in its path', 'POST /a\tb HTTP/1.1\r\nHost: a\r\n\r\n'],
  ["a space in a header's name", 'PUT / HTTP/1.1\r\nHost: a\r\nX Y: z\r\n\r\n'],
])('a request with %s gets 400, also while the circuit is open', async (_, bytes) => {
  const gateway = await backlogGatewayTo((await recordingService(200)).url);
  gateway.circuit.hold('open');

  const client = rawClient(gateway.url, bytes);

  await expect.poll(() => client.received).toMatch(/^HTTP\/1.1 400/);
  expect(await gateway.entries.stats()).toMatchObject(EMPTY);
});

test('on replay, 2xx is delivered, some statuses are tried again, and the rest are dead', async () => {
  const attemptsAt = (url) => service.got.filter((got) => got.url === url).length;
  const service = await recordingService(({ url }) => (attemptsAt(url) === 1 ? Number(url.slice(1)) : 200));
  const gateway = await backlogGatewayTo(service.url);
  const [delivered, repeated, dead] = [
    [200, 204],
    [307, 401, 403, 404, 408, 409, 425, 429, 500, 501, 503],
    [303, 400, 410, 422],
  ];
  gateway.circuit.hold('open');
  for (const status of [...delivered, ...repeated, ...dead]) await gateway.write(`/${status}`);

  await gateway.replay();

  for (const status of [...delivered, ...dead]) expect(attemptsAt(`/${status}`), `${status}`).toBe(1);
  for (const status of repeated) expect(attemptsAt(`/${status}`), `${status}`).toBe(2);
  const { entries } = await gateway.entries.list();
  expect(entries).toMatchObject(
    dead.map((status) => ({ state: 'dead', lastError: expect.stringContaining(`HTTP ${status}`) })),
  );
});

test('a status in deliveredStatuses is a delivery', async () => {
  const gateway = await backlogGatewayTo((await recordingService(303)).url, { backlog: { deliveredStatuses: [303] } });
  gateway.circuit.hold('open');
  await gateway.write('/events');

  await gateway.replay();

  expect(await gateway.entries.stats()).toMatchObject(EMPTY);
});

test('a waiting client gets an answer in deliveredStatuses, even one that the circuit counts as a failure', async () => {
  const gateway = await backlogGatewayTo((await recordingService(500)).url, { backlog: { deliveredStatuses: [500] } });

  expect(await gateway.write('/events')).toMatchObject({ status: 500, text: 'said 500' });
  expect(await gateway.entries.stats()).toMatchObject(EMPTY);
});

test('a status that the operator calls an outage kills no entry', async () => {
  const service = await recordingService(() => (service.got.length <= 2 ? 404 : 200));
  const gateway = await backlogGatewayTo(service.url, { failureStatuses: [404] });

  expect(await gateway.write('/events')).toMatchObject(QUEUED);
  await gateway.entries.drained();

  expect(service.got.map(({ status }) => status)).toEqual([404, 404, 200]);
});

test('a replay waits for Retry-After', async () => {
  const times = [];
  const service = await httpService((_request, response) => {
    times.push(performance.now());
    response.writeHead(times.length === 1 ? 429 : 200, { 'retry-after': '2' }).end();
  });
  const gateway = await backlogGatewayTo(service.url);

  await gateway.write('/events');
  await gateway.entries.drained();

  expect(times[1] - times[0]).toBeGreaterThan(1_900);
});

test('a replay reads the bodies of its answers, and so keeps its sockets', async () => {
  const service = await httpService((_request, response) => response.end(Buffer.alloc(200_000)));
  const gateway = await backlogGatewayTo(service.url);
  gateway.circuit.hold('open');
  for (let i = 0; i < 30; i++) await gateway.write('/orders/1', { method: 'PUT' });

  await gateway.replay();

  expect(service.seen).toHaveLength(30);
  expect(new Set(service.seen.map(({ request }) => request.socket)).size).toBeLessThan(15);
});

test('an unwanted answer that never ends loses its socket', async () => {
  const service = await httpService((_request, response) => {
    response.writeHead(service.seen.length === 1 ? 503 : 200).write('and so on');
  });
  const gateway = await backlogGatewayTo(service.url);

  expect(await gateway.write('/events')).toMatchObject(QUEUED);
  await gateway.entries.drained();

  await expect.poll(() => service.seen.map(({ request }) => request.socket.destroyed)).toEqual([true, true]);
});

test.each([
  [200, 1],
  [503, 2],
])('a client that leaves before a %i neither loses nor repeats its request', async (status, attempts) => {
  const service = await recordingService(({ url }) => (url === '/ping' || service.got.length > 1 ? 200 : undefined));
  const gateway = await backlogGatewayTo(service.url);
  const { request } = begin(`${gateway.url}/events`, { method: 'POST' });
  request.end('paid');
  await expect.poll(() => service.got.length).toBe(1);

  request.destroy();
  await send(`${gateway.url}/ping`);
  service.got[0].response.writeHead(status).end();
  await gateway.backlog.idle();
  await gateway.entries.drained();

  expect(service.got.filter(({ text }) => text === 'paid')).toHaveLength(attempts);
  expect(await gateway.entries.stats()).toMatchObject(EMPTY);
});

test.each([
  [true, 200, 3],
  [false, 202, 2],
])('with resend: %s, a write on a kept-alive socket that closes gets %i', async (resend, status, attempts) => {
  const service = await recordingService(({ response }) => (service.got.length === 2 ? void response.destroy() : 200));
  const gateway = await backlogGatewayTo(service.url, { healthCheck: async () => true, backlog: { resend } });
  await gateway.write('/first');

  expect((await gateway.write('/second', { method: 'PUT' })).status).toBe(status);
  await gateway.entries.drained();

  expect(service.got).toHaveLength(attempts);
});

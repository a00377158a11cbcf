import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { begin, collect, fillUntilBlocked, rawClient, send } from '../support/clients.js';
import { gatewayTo } from '../support/gateway.js';
import { echoService, httpService } from '../support/servers.js';

const GET = 'GET / HTTP/1.1\r\nHost: a\r\n\r\n';
const ONE_PLACE = { limit: { concurrency: 1 } };
// These limits are node:http's own timers, which no manual clock moves.
const IMPATIENT = { limits: { idle: 1_000 } };

/** Leaves, and waits until the gateway has noticed and closed its own side. */
async function leave({ socket, closed }) {
  socket.end();
  await closed;
}

test('a hung service trips the circuit though its client gave up first', async () => {
  const service = await httpService();
  const gateway = await gatewayTo(service.url);
  const client = rawClient(gateway.url, GET);
  await expect.poll(() => service.seen.length).toBe(1);

  await leave(client);
  expect(gateway.circuit.state).toBe('closed');
  gateway.clock.advance(1_000);

  await expect.poll(() => gateway.circuit.state).toBe('open');
});

test.each(['before', 'during'])(
  'a client that leaves %s the answer costs no failure, socket or place',
  async (when) => {
    const service = await httpService((request, response) => request.url === '/next' && response.end());
    const gateway = await gatewayTo(service.url, ONE_PLACE);
    const client = rawClient(gateway.url, GET + GET);
    await expect.poll(() => service.seen.length).toBe(1);
    const [{ request, response }] = service.seen;

    if (when === 'before') await leave(client);
    response.write('the start of a long answer');
    if (when === 'during') await once(client.socket, 'data').then(() => leave(client));

    await expect.poll(() => request.socket.destroyed).toBe(true);
    expect((await send(`${gateway.url}/next`)).status).toBe(200);
    expect(service.seen).toHaveLength(2);
  },
);

test('a cut upload is cut for the service too, is no verdict, and frees its place', async () => {
  const service = await echoService();
  const gateway = await gatewayTo(service.url, ONE_PLACE);
  const { request } = begin(gateway.url, { method: 'POST' });
  request.write('half');
  await expect.poll(() => service.seen.length).toBe(1);

  request.destroy();

  await expect.poll(() => service.seen[0].request.destroyed).toBe(true);
  expect(service.seen[0].request.complete).toBe(false);
  expect((await send(gateway.url)).status).toBe(200);
});

test('a small upload holds no place while it comes, and never reaches the service if it is cut', async () => {
  const service = await echoService();
  const gateway = await gatewayTo(service.url, ONE_PLACE);
  const client = rawClient(gateway.url, 'POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 10\r\n\r\nhalf');

  expect((await send(gateway.url)).status).toBe(200);
  await leave(client);
  expect((await send(gateway.url)).status).toBe(200);
  expect(service.seen.map(({ request }) => request.method)).toEqual(['GET', 'GET']);
});

test.each([
  ['small', 'Content-Length: 5\r\n\r\nevent', 5],
  ['streamed', `Transfer-Encoding: chunked\r\n\r\n${`1388\r\n${'x'.repeat(5_000)}\r\n`.repeat(5)}0\r\n\r\n`, 25_000],
])('a %s body that was sent in full arrives, though its client left at once', async (_kind, rest, length) => {
  let received = 0;
  const service = await httpService((request) => request.on('data', (chunk) => (received += chunk.length)));
  const gateway = await gatewayTo(service.url);

  await leave(rawClient(gateway.url, `POST / HTTP/1.1\r\nHost: a\r\n${rest}`));

  await expect.poll(() => service.seen[0]?.request.readableEnded).toBe(true);
  expect(received).toBe(length);
});

test.each([
  ['its headers', 'GET / HTTP/1.1\r\nHo'],
  ['a small body', 'POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 10\r\n\r\nhalf'],
  ['a large body', 'POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 1000000\r\n\r\nhalf'],
])('a client that stalls in %s gets 408, and the service is charged nothing', async (part, bytes) => {
  const service = await echoService();
  const limits = part === 'its headers' ? { headers: 300 } : { idle: 300 };
  const gateway = await gatewayTo(service.url, { limits });

  const client = rawClient(gateway.url, bytes);

  await client.closed;
  expect(client.received).toMatch(/^HTTP\/1.1 408/);
  expect(gateway.circuit.state).toBe('closed');
  await expect.poll(() => service.seen.every(({ request }) => request.destroyed)).toBe(true);
});

test('a client that stops reading is cut at the idle limit, which frees the socket to the service', async () => {
  const service = await httpService((_request, response) => fillUntilBlocked(response, Number.POSITIVE_INFINITY));
  const gateway = await gatewayTo(service.url, IMPATIENT);

  begin(gateway.url).request.end();

  await expect.poll(() => service.seen[0]?.request.socket.destroyed).toBe(true);
  expect(gateway.circuit.state).toBe('closed');
});

test('an answer that falls silent is cut at the idle limit', async () => {
  const service = await httpService((_request, response) => response.write('and then nothing'));
  const gateway = await gatewayTo(service.url, IMPATIENT);

  await expect(send(gateway.url)).rejects.toMatchObject({ code: 'ECONNRESET' });
  await expect.poll(() => service.seen[0].request.socket.destroyed).toBe(true);
});

test("the idle limit does not cut the wait for an answer, which is the timeout's to bound", async () => {
  const service = await httpService((_request, response) => sleep(2_500).then(() => response.end('at last')));
  const gateway = await gatewayTo(service.url, IMPATIENT);

  expect((await send(gateway.url, { method: 'POST', body: 'report' })).text).toBe('at last');
});

test('closing lets a request finish, and waits for no idle connection', async () => {
  const service = await httpService();
  const gateway = await gatewayTo(service.url, { timeoutOnStop: 600_000, limits: { headers: 600_000 } });
  const silent = rawClient(gateway.url, '');
  const answer = send(gateway.url);
  await expect.poll(() => service.seen.length).toBe(1);

  const closed = gateway.close();
  await silent.closed;
  service.seen[0].response.end('done');

  expect((await answer).text).toBe('done');
  await closed;
  await expect.poll(() => service.sockets.size).toBe(0);
});

test('closing cuts what outlasts the shutdown timeout', async () => {
  const service = await httpService((_request, response) => response.write('endless'));
  const gateway = await gatewayTo(service.url, { timeoutOnStop: 100 });
  const { request, response } = begin(gateway.url);
  request.end();
  await response;

  await gateway.close();

  await expect(collect(response)).rejects.toMatchObject({ code: 'ECONNRESET' });
});

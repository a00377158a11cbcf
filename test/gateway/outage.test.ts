import { expect, test } from 'vitest';
import { send } from '../support/clients.js';
import { gatewayTo } from '../support/gateway.js';
import { httpService } from '../support/servers.js';

const statusService = (headers = {}) =>
  httpService((request, response) => response.writeHead(Number(request.url.slice(1)), headers).end('its own words'));

test('an unreachable service gives 502, then 503 with the time left, and neither names it', async () => {
  const service = await httpService();
  const gateway = await gatewayTo(service.url);
  await service.stop();

  const failed = await send(gateway.url);
  const refused = await send(gateway.url);
  gateway.clock.advance(2_499);
  const refusedLast = await send(gateway.url);

  expect(failed.problem).toMatchObject({ status: 502, title: 'Bad Gateway', code: 'SERVICE_FAILED' });
  expect(refused.problem).toMatchObject({ status: 503, title: 'Service Unavailable', code: 'CIRCUIT_OPEN' });
  expect([failed.status, refused.status]).toEqual([502, 503]);
  expect([refused.headers['retry-after'], refusedLast.headers['retry-after']]).toEqual(['3', '1']);
  expect(failed.text + refused.text).not.toMatch(/127\.0\.0\.1|ECONNREFUSED/);
});

test('a hung service gives 504 at the timeout, and its socket is closed', async () => {
  const service = await httpService();
  const gateway = await gatewayTo(service.url);
  const answer = send(gateway.url);
  await expect.poll(() => service.seen.length).toBe(1);

  gateway.clock.advance(1_000);

  expect(await answer).toMatchObject({ status: 504, problem: { code: 'CALL_TIMEOUT' } });
  expect((await answer).text).not.toContain('127.0.0.1');
  expect(gateway.circuit.state).toBe('open');
  await expect.poll(() => service.seen[0].request.socket.destroyed).toBe(true);
});

test('a request over the limit gets 503 with CIRCUIT_BUSY', async () => {
  const service = await httpService();
  const gateway = await gatewayTo(service.url, { limit: { concurrency: 1 } });
  const first = send(gateway.url);
  await expect.poll(() => service.seen.length).toBe(1);

  expect(await send(gateway.url)).toMatchObject({ headers: { 'retry-after': '1' }, problem: { code: 'CIRCUIT_BUSY' } });
  service.seen[0].response.end();
  expect((await first).status).toBe(200);
});

test.each([
  [404, undefined, 'closed'],
  [429, undefined, 'closed'],
  [501, undefined, 'closed'],
  [500, undefined, 'open'],
  [500, [502, 503], 'closed'],
  [403, [403], 'open'],
])('a %i, with failure statuses %j, is passed on and leaves the circuit %s', async (status, failureStatuses, state) => {
  const gateway = await gatewayTo((await statusService()).url, { failureStatuses });

  expect(await send(`${gateway.url}/${status}`)).toMatchObject({ status, text: 'its own words' });
  expect(gateway.circuit.state).toBe(state);
});

test("the service's own Retry-After lengthens the cooldown", async () => {
  const gateway = await gatewayTo((await statusService({ 'retry-after': '20' })).url);

  await send(`${gateway.url}/503`);

  expect(await send(gateway.url)).toMatchObject({ headers: { 'retry-after': '20' }, problem: { status: 503 } });
});

/** A service that answers the first request on each socket, and hangs up on the second. */
function closesUsedSockets(hangUp) {
  const used = new WeakSet();
  return httpService((request, response) => {
    if (used.has(request.socket)) hangUp(request.socket);
    else request.pipe(response);
    used.add(request.socket);
  });
}

test.each([
  ['GET', 'closed', undefined, (socket) => socket.destroy()],
  ['GET', 'reset', undefined, (socket) => socket.resetAndDestroy()],
  ['PUT', 'closed', 'order', (socket) => socket.destroy()],
])('a %s on a kept-alive socket that is %s goes once more on a new one', async (method, _how, body, hangUp) => {
  const service = await closesUsedSockets(hangUp);
  const gateway = await gatewayTo(service.url);
  // Several, so that taking another kept-alive socket would fail as well.
  await Promise.all([send(gateway.url), send(gateway.url), send(gateway.url)]);

  expect(await send(`${gateway.url}/again`, { method, body })).toMatchObject({ status: 200, text: body ?? '' });
  expect(service.seen.filter(({ request }) => request.url === '/again')).toHaveLength(2);
  expect(gateway.circuit.state).toBe('closed');
});

test.each([
  ['a POST', 'POST', (socket) => socket.destroy()],
  ['a GET whose answer had begun', 'GET', (socket) => socket.end('HTTP/1.1 200 OK\r\n')],
])('%s is not sent again when its kept-alive socket closes', async (_what, method, hangUp) => {
  const service = await closesUsedSockets(hangUp);
  const gateway = await gatewayTo(service.url);
  await send(gateway.url);

  expect((await send(gateway.url, { method })).status).toBe(502);
  expect(service.seen).toHaveLength(2);
});

test('a service that hangs up on a new socket has failed, and gets the request only once', async () => {
  const service = await httpService((request) => request.socket.destroy());
  const gateway = await gatewayTo(service.url);

  expect((await send(gateway.url)).status).toBe(502);
  expect(service.seen).toHaveLength(1);
  expect(gateway.circuit.state).toBe('open');
});

test('the clients of a held service are told that it is paused, and not that it is failing', async () => {
  const gateway = await gatewayTo((await httpService((_, response) => response.writeHead(503).end())).url);
  await send(gateway.url);
  const refusal = (words) => ({ status: 503, code: 'CIRCUIT_OPEN', detail: expect.stringContaining(words) });

  gateway.circuit.hold('open');
  expect((await send(gateway.url)).problem).toMatchObject(refusal('An operator has paused'));
  gateway.circuit.release();
  expect((await send(gateway.url)).problem).toMatchObject(refusal('is failing'));
});

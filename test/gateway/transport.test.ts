import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { isUnreached } from '../../dist/gateway/errors.js';
import { Service } from '../../dist/gateway/service/service.js';
import { parseUpstream } from '../../dist/gateway/service/upstream.js';
import { send } from '../support/clients.js';
import { seededClock } from '../support/clock.js';
import { gatewayTo } from '../support/gateway.js';
import { httpService, rawService } from '../support/servers.js';

/** `attempt` resolves with what the transport recorded, and with what the error it ended with says. */
function serviceAt(url, { proxy, ...options } = {}) {
  const clock = seededClock();
  const service = new Service({ ...parseUpstream(url), proxy }, { clock, timeout: 1_000, ...options });
  onTestFinished(() => service.dispose());
  async function attempt() {
    const recorded = [];
    let outcome = Promise.resolve();
    const action = (context) => {
      const recordSent = (isSent) => recorded.push(isSent);
      const recording = { onAbort: (handler) => context.onAbort(handler), recordSent };
      outcome = service.send({ method: 'PUT', path: '/', headers: [], body: undefined }, recording);
      return outcome;
    };
    await service.circuit.run(action).catch(() => {});
    return { isSent: recorded.at(-1), isUnreached: await outcome.then(() => false, isUnreached) };
  }
  return { clock, attempt, circuit: service.circuit };
}

const UNSENT = { isSent: false, isUnreached: true };
const SENT = { isSent: true, isUnreached: false };

async function tcpService(onBytes) {
  const server = createServer((socket) => socket.on('error', () => {}).on('data', () => onBytes(socket)));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return `127.0.0.1:${server.address().port}`;
}

test.each([
  ['is cut', (socket) => socket.destroy()],
  ['is answered with no TLS', (socket) => socket.end('HTTP/1.1 400 Bad Request\r\n\r\n')],
])('a request whose TLS handshake %s was never sent, and is a failure', async (_how, onBytes) => {
  const { attempt, circuit } = serviceAt(`https://${await tcpService(onBytes)}`);

  expect(await attempt()).toEqual(UNSENT);
  expect(circuit.snapshot().totals.failure).toBe(1);
});

test.each([
  ['https', 'in the handshake was never sent', UNSENT],
  ['http', 'at the service was sent', SENT],
])('an %s request that times out %s', async (scheme, _when, expected) => {
  const { attempt, clock } = serviceAt(`${scheme}://${await tcpService(() => clock.advance(1_000))}`);

  expect(await attempt()).toEqual(expected);
});

test('a request that a proxy refuses was never sent', async () => {
  const proxy = await rawService('HTTP/1.1 403 Forbidden\r\n\r\n');

  expect(await serviceAt('https://orders.test', { proxy: parseUpstream(proxy.url) }).attempt()).toEqual(UNSENT);
});

test('a request stays sent when its resend finds no connection', async () => {
  const service = await httpService((_request, response) =>
    service.seen.length === 1 ? response.end() : service.stop(),
  );
  const { attempt, circuit } = serviceAt(service.url);
  await attempt();
  await new Promise(setImmediate);

  expect(await attempt()).toEqual(SENT);
  expect(circuit.snapshot().lastFailure.code).toMatch(/UND_ERR_SOCKET|ECONNRESET/);
  expect(await attempt()).toEqual(UNSENT);
  expect(circuit.snapshot().lastFailure.code).toBe('ECONNREFUSED');
});

test("an exception in the gateway's own code is no failure", async () => {
  const { circuit } = serviceAt((await httpService()).url);

  await expect(circuit.run(() => Promise.reject(new TypeError('a bug')))).rejects.toThrow('a bug');

  expect(circuit.snapshot().totals).toMatchObject({ ignore: 1, failure: 0 });
});

test.each([
  ['HEAD', undefined, 1],
  // A service that ignores such a body would take it for the next request.
  ['GET', 'body', 3],
  ['DELETE', 'body', 3],
])('three %s requests with the body %j take %i connections', async (method, body, connections) => {
  const service = await httpService((_request, response) => response.end('page'));
  const gateway = await gatewayTo(service.url);
  const headers = body && { 'content-length': body.length };

  for (let i = 0; i < 3; i++) expect((await send(gateway.url, { method, headers, body })).status).toBe(200);

  expect(new Set(service.seen.map(({ request }) => request.socket)).size).toBe(connections);
});

test('a body that a service wrongly sends for a HEAD does not reach the next client', async () => {
  const stray = 'HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nstray';
  const service = await httpService(({ method, socket }, response) =>
    method === 'HEAD'
      ? socket.write(`HTTP/1.1 200 OK\r\nContent-Length: ${stray.length}\r\n\r\n${stray}`)
      : response.end('page'),
  );
  const gateway = await gatewayTo(service.url);

  expect((await send(gateway.url, { method: 'HEAD' })).status).toBe(200);
  expect((await send(gateway.url)).text).toBe('page');
});

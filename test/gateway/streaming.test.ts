import { once } from 'node:events';
import { expect, test } from 'vitest';
import { begin, collect, fillUntilBlocked, rawClient, send } from '../support/clients.js';
import { gatewayTo } from '../support/gateway.js';
import { echoService, httpService } from '../support/servers.js';

// Far more than the sockets on the way can hold.
const FLOOD_BYTES = 200_000_000;

async function countBytes(stream) {
  let bytes = 0;
  for await (const chunk of stream) bytes += chunk.length;
  return bytes;
}

test('an event stream outlasts the timeout, and its headers and each event pass as they come', async () => {
  const service = await httpService((_request, response) => response.flushHeaders());
  const gateway = await gatewayTo(service.url);
  const { request, response } = begin(gateway.url);
  request.end();
  const events = await response;

  for (const event of ['data: 1\n\n', 'data: 2\n\n']) {
    gateway.clock.advance(60_000);
    service.seen[0].response.write(event);
    expect(String(await once(events, 'data'))).toBe(event);
  }
  expect(gateway.circuit.state).toBe('closed');
});

test('a body and its answer can stream at the same time', async () => {
  const gateway = await gatewayTo((await httpService((request, response) => request.pipe(response))).url);
  const { request, response } = begin(gateway.url, { method: 'POST' });

  request.write('ping');
  expect(String(await once(await response, 'data'))).toBe('ping');
  gateway.clock.advance(60_000);
  request.write('pong');
  expect(String(await once(await response, 'data'))).toBe('pong');
});

test('a client that does not read holds the service back, and later gets every byte', async () => {
  const service = await httpService((_request, response) => response.flushHeaders());
  const { request, response } = begin((await gatewayTo(service.url)).url);
  request.end();
  await response;

  const written = await fillUntilBlocked(service.seen[0].response, FLOOD_BYTES);
  service.seen[0].response.end();

  expect(written).toBeLessThan(FLOOD_BYTES);
  expect(await countBytes(await response)).toBe(written);
});

test('a service that does not read holds the client back, and later gets every byte', async () => {
  const service = await httpService();
  const { request } = begin((await gatewayTo(service.url)).url, { method: 'POST' });

  const written = await fillUntilBlocked(request, FLOOD_BYTES);
  request.end();

  expect(written).toBeLessThan(FLOOD_BYTES);
  await expect.poll(() => service.seen.length).toBe(1);
  expect(await countBytes(service.seen[0].request)).toBe(written);
});

test('a service that stops reading an upload times out', async () => {
  const gateway = await gatewayTo((await httpService()).url);
  const { request, response } = begin(gateway.url, { method: 'POST' });
  await fillUntilBlocked(request, FLOOD_BYTES);

  const stateAfterTimeout = () => {
    gateway.clock.advance(1_000);
    return gateway.circuit.state;
  };

  await expect.poll(stateAfterTimeout).toBe('open');
  expect((await collect(response)).status).toBe(504);
});

test.each([
  [999, 200],
  [1_000, 504],
])('the timeout starts when a slow upload ends: an answer %i ms later gives %i', async (delay, status) => {
  const service = await httpService((request) => request.resume());
  const gateway = await gatewayTo(service.url);
  const { request, response } = begin(gateway.url, { method: 'POST' });
  request.write('slow');
  await expect.poll(() => service.seen.length).toBe(1);

  gateway.clock.advance(60_000);
  request.end('ly');
  await once(service.seen[0].request, 'end');
  gateway.clock.advance(delay);
  service.seen[0].response.end();

  expect((await collect(response)).status).toBe(status);
});

test('an answer that comes before the upload has ended reaches a client that sends it all first', async () => {
  const service = await httpService((_request, response) => response.writeHead(413).end('too large'));
  const gateway = await gatewayTo(service.url);
  const head = 'POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 20000001\r\n\r\n';
  const client = rawClient(gateway.url, `${head}x`);
  await expect.poll(() => client.received).toContain('too large');

  client.socket.write(Buffer.alloc(20_000_000));
  client.socket.write('GET / HTTP/1.1\r\nHost: a\r\n\r\n');

  await expect.poll(() => client.received.match(/413/g)).toHaveLength(2);
  expect(gateway.circuit.state).toBe('closed');
});

test('a service that hangs up on an unfinished upload is charged no failure', async () => {
  const gateway = await gatewayTo((await httpService((request) => request.socket.destroy())).url);
  const { request, response } = begin(gateway.url, { method: 'POST' });

  request.write('too slow for its liking');

  expect((await collect(response)).problem).toMatchObject({ status: 502, code: 'UPLOAD_NOT_TAKEN' });
  expect(gateway.circuit.state).toBe('closed');
});

test('a large upload to an unreachable service is a failure', async () => {
  const service = await httpService();
  const gateway = await gatewayTo(service.url);
  await service.stop();

  expect((await send(gateway.url, { method: 'POST', body: Buffer.alloc(5_000_000) })).status).toBe(502);
  expect(gateway.circuit.state).toBe('open');
});

test('a client that expects 100 Continue is asked for its body only if the circuit admits it', async () => {
  const gateway = await gatewayTo((await echoService()).url);
  const head = 'PUT / HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nContent-Length: 5\r\n\r\n';

  const admitted = rawClient(gateway.url, head);
  await expect.poll(() => admitted.received).toBe('HTTP/1.1 100 Continue\r\n\r\n');
  admitted.socket.write('order');
  await expect.poll(() => admitted.received).toMatch(/200 OK.*order$/s);

  gateway.circuit.hold('open');
  const refused = rawClient(gateway.url, head);
  await refused.closed;
  expect(refused.received).toMatch(/^HTTP\/1.1 503/);
});

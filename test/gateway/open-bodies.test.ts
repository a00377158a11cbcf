import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { observe } from '../../dist/circuit/contract.js';
import { begin, send } from '../support/clients.js';
import { gatewayTo } from '../support/gateway.js';
import { httpService } from '../support/servers.js';

/** It answers `/whole` at once, and leaves any other answer unfinished. */
const streamingService = (headers = {}) =>
  httpService((request, response) =>
    request.url === '/whole' ? response.end('whole') : response.writeHead(200, headers).write('start '),
  );

async function opened(url) {
  const { request, response } = begin(url);
  request.end();
  return (await response).on('error', () => {});
}

test.each([
  ['later', (response) => response.write('[1,', () => setTimeout(() => response.destroy(), 5))],
  [
    'along with its headers',
    (response) => response.socket.end('HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nzz'),
  ],
])('a service that breaks off every body %s opens the circuit by the default rules', async (_, breakOff) => {
  const { url } = await httpService((_, response) => breakOff(response));
  const gateway = await gatewayTo(url, { trip: undefined });
  for (let n = 0; n < 5; n++) await expect(opened(gateway.url).then(text)).rejects.toThrow();
  expect(gateway.circuit.snapshot()).toMatchObject({ state: 'open', totals: { success: 0, failure: 5 } });
});

test('a limit that the user set covers a body until its client leaves, which is no failure', async () => {
  const gateway = await gatewayTo((await streamingService()).url, { limit: { concurrency: 1 } });
  const response = await opened(gateway.url);
  expect((await send(`${gateway.url}/whole`)).problem.code).toBe('CIRCUIT_BUSY');
  response.destroy();
  await expect.poll(async () => (await send(`${gateway.url}/whole`)).status).toBe(200);
  expect(gateway.circuit.snapshot().totals.failure).toBe(0);
});

test('a service that hangs up on a client that has stopped reading is not blamed', async () => {
  const { url, seen } = await httpService((_, response) => response.write(Buffer.alloc(64 * 2 ** 20)));
  const gateway = await gatewayTo(url);
  const response = await opened(gateway.url);
  // The gateway stops reading once the buffers are full.
  await new Promise((resolve) => setTimeout(resolve, 300));
  gateway.clock.advance(2_000);
  seen[0].response.destroy();
  await expect(text(response)).rejects.toThrow();
  expect(gateway.circuit.state).toBe('closed');
});

test('at the limit on streams, an ordinary request is served, and an event stream is refused', async () => {
  const { url } = await streamingService({ 'content-type': 'text/event-stream' });
  const gateway = await gatewayTo(url, { limits: { streams: 1 } });
  await opened(gateway.url);
  expect((await send(`${gateway.url}/whole`)).text).toBe('whole');
  expect((await send(gateway.url)).problem.code).toBe('TOO_MANY_STREAMS');
  expect(gateway.circuit.state).toBe('closed');
});

test('over the limit on streams, an answer may come in pieces, but is cut if it has not ended in 10 s', async () => {
  const { url, seen } = await streamingService();
  const gateway = await gatewayTo(url, { limits: { streams: 1 } });
  const [within, brief, endless] = [await opened(gateway.url), await opened(gateway.url), await opened(gateway.url)];
  gateway.clock.advance(9_999);
  seen[1].response.end('end');
  expect(await text(brief)).toBe('start end');
  gateway.clock.advance(1);
  await expect(text(endless)).rejects.toThrow();
  seen[0].response.end('end');
  expect([await text(within), gateway.circuit.state]).toEqual(['start end', 'closed']);
});

test('over the limit on streams, a download of a stated length lasts as long as it moves', async () => {
  const { url, seen } = await streamingService({ 'content-length': 100 });
  const gateway = await gatewayTo(url, { limits: { streams: 1 } });
  await opened(gateway.url);
  const download = await opened(gateway.url);
  await once(download, 'data');
  for (let n = 0; n < 3; n++) {
    gateway.clock.advance(10_000);
    seen[1].response.write('more');
    await once(download, 'data');
  }
  gateway.clock.advance(20_000);
  await expect(text(download)).rejects.toThrow();
});

test("a request's operation is its method and its path, with the ids folded", async () => {
  const gateway = await gatewayTo((await httpService((_, response) => response.end())).url);
  const operations = [];
  observe(gateway.circuit, () => (result) => operations.push(result.request.operation));
  await send(`${gateway.url}/orders/17?full`);
  expect(operations).toEqual(['GET /orders/*']);
});

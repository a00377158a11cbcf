import { once } from 'node:events';
import { Readable } from 'node:stream';
import { expect, test, vi } from 'vitest';
import { begin, rawClient, send } from '../support/clients.js';
import { gatewayTo } from '../support/gateway.js';
import { scriptedService, serveRoutes } from '../support/routes.js';
import { httpService } from '../support/servers.js';

const MIB = 1024 * 1024;

test("one service's open streams are bounded, and leave another's alone", async () => {
  const [stalling, healthy] = [await scriptedService({ trip: { consecutive: 1 } }), await scriptedService()];
  const [first, second] = await serveRoutes([{ service: stalling.service }, { service: healthy.service }], {
    streams: 1,
  });
  stalling.reply = (_request, response) => response.flushHeaders();
  const { request, response } = begin(first.url);
  request.end();
  await response;

  const refused = await send(first.url, { headers: { accept: 'text/event-stream' } });
  expect(refused).toMatchObject({ status: 503, problem: { code: 'TOO_MANY_STREAMS' } });
  expect((await second.ask()).text).toBe('good');
  expect(stalling.circuit.state).toBe('closed');

  request.destroy();
  stalling.answers(204);
  await vi.waitFor(async () =>
    expect((await send(first.url, { headers: { accept: 'text/event-stream' } })).status).toBe(204),
  );
});

test('a connection over the limit is told so, until another closes', async () => {
  const gateway = await gatewayTo((await scriptedService()).url, { limits: { connections: 1 } });
  const { socket } = rawClient(gateway.url, 'GET / HTTP/1.1\r\nHost: a\r\n\r\n');
  await once(socket, 'data');

  const refusal = { status: 503, headers: { connection: 'close' }, problem: { code: 'TOO_MANY_CONNECTIONS' } };
  expect(await send(gateway.url)).toMatchObject(refusal);
  socket.destroy();
  await vi.waitFor(async () =>
    expect((await send(gateway.url, { headers: { connection: 'close' } })).status).toBe(200),
  );
});

test('a gibibyte passes each way in flat memory', { timeout: 120_000 }, async () => {
  const gateway = await gatewayTo((await httpService((request, response) => request.pipe(response))).url);
  const before = process.memoryUsage.rss();
  const { request, response } = begin(gateway.url, { method: 'PUT', headers: { 'content-length': 1024 * MIB } });
  Readable.from(Array(1024).fill(Buffer.alloc(MIB))).pipe(request);

  let bytes = 0;
  let peak = before;
  for await (const chunk of await response) {
    if (bytes % (16 * MIB) < chunk.length) peak = Math.max(peak, process.memoryUsage.rss());
    bytes += chunk.length;
  }
  expect(bytes).toBe(1024 * MIB);
  // The client and the service are in this process too, and their garbage waits for the collector.
  expect(peak - before).toBeLessThan(256 * MIB);
});

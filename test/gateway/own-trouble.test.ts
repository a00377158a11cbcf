import { once } from 'node:events';
import { expect, test, vi } from 'vitest';
import { RequestError } from '../../dist/gateway/errors.js';
import { begin, rawClient, send } from '../support/clients.js';
import { gatewayTo } from '../support/gateway.js';
import { echoService, httpService, rawService } from '../support/servers.js';

const route = { stale: 1_000, fallback: { body: 'fallback' } };

test("a bug in the gateway is a 500 that nothing stands in for, and the log's lines about it are rate-limited", async () => {
  const gateway = await gatewayTo((await echoService()).url, { route });
  await send(gateway.url);
  vi.spyOn(gateway.service, 'call').mockRejectedValue(new TypeError('a bug'));

  for (let count = 0; count < 8; count++) {
    const answer = await send(gateway.url);
    expect(answer).toMatchObject({ status: 500, problem: { code: 'GATEWAY_ERROR' } });
    expect(answer.text).not.toContain('a bug');
  }
  await gateway.close();

  const line = { code: 'GATEWAY_ERROR', err: { stack: expect.stringContaining('TypeError: a bug') } };
  expect(gateway.log).toMatchObject([...Array(5).fill(line), { more: 3 }, { msg: 'Stopped' }]);
});

test.each([
  '200 OK\r\nA B: c',
  '200 OK\r\nA : c',
  '200 OK\r\n: c',
  '200 OK\r\nA: \x01',
  '200 OK\r\nA: \x7f',
  '200 OK\r\nA: b\r\n c',
  '200 \x01',
  '1000 OK',
])("the service's malformed %j is not taken for a bug in the gateway", async (head) => {
  const gateway = await gatewayTo((await rawService(`HTTP/1.1 ${head}\r\nContent-Length: 0\r\n\r\n`)).url);

  expect([200, 502]).toContain((await send(gateway.url)).status);
  expect(gateway.log.filter(({ code }) => code === 'GATEWAY_ERROR')).toEqual([]);
});

test('a gateway that is out of a resource gives a read its stale answer or the fallback, and a write a 503', async () => {
  const gateway = await gatewayTo((await echoService()).url, { route });
  await send(gateway.url);
  vi.spyOn(gateway.service, 'call').mockRejectedValue(new RequestError('GATEWAY_BUSY'));

  expect((await send(gateway.url)).headers['recloser-source']).toBe('stale');
  expect((await send(`${gateway.url}/other`)).text).toBe('fallback');
  expect(await send(gateway.url, { method: 'POST' })).toMatchObject({ status: 503, problem: { code: 'GATEWAY_BUSY' } });
});

test('a refusal at the limit on streams is logged with its service', async () => {
  const service = await httpService((_request, response) => response.flushHeaders());
  const gateway = await gatewayTo(service.url, { name: 'orders', limits: { streams: 1 } });
  const { request, response } = begin(gateway.url);
  request.end();
  await response;

  await send(gateway.url, { headers: { accept: 'text/event-stream' } });

  expect(gateway.log).toMatchObject([{ code: 'TOO_MANY_STREAMS', msg: expect.stringContaining('orders has 1 open') }]);
});

test('a refusal at the limit on connections is logged', async () => {
  const gateway = await gatewayTo((await echoService()).url, { limits: { connections: 1 } });
  await once(rawClient(gateway.url, 'GET / HTTP/1.1\r\nHost: a\r\n\r\n').socket, 'data');

  await send(gateway.url);

  expect(gateway.log).toMatchObject([{ code: 'TOO_MANY_CONNECTIONS', msg: expect.stringContaining('1 connections') }]);
});

test('a connection that is cut for pipelining too much is logged once', async () => {
  const gateway = await gatewayTo((await httpService()).url);

  await rawClient(gateway.url, 'GET / HTTP/1.1\r\nHost: a\r\n\r\n'.repeat(1_100)).closed;

  expect(gateway.log).toMatchObject([{ code: 'TOO_MANY_PIPELINED' }]);
});

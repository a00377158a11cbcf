import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { begin, collect, rawClient, send } from '../support/clients.js';
import { gatewayTo } from '../support/gateway.js';
import { httpService, rawService } from '../support/servers.js';

const lines = (...parts) => parts.join('\r\n');

test('an answer keeps its status, phrase, headers and body, but for hop-by-hop headers', async () => {
  const body = gzipSync('orders');
  const kept = ['Set-Cookie: a=1', 'X-MiXed: caf\xe9', 'Set-Cookie: b=2', 'Content-Encoding: gzip', 'Location: /x'];
  const dropped = ['Connection: X-Hop', 'X-Hop: 1', 'Keep-Alive: timeout=9', 'Upgrade: h2', 'Trailer: X-Sum'];
  const head = lines('HTTP/1.1 302 Look There', ...kept, ...dropped, `Content-Length: ${body.length}`);
  const gateway = await gatewayTo((await rawService(lines(head, '', body.toString('latin1')))).url);

  const answer = await send(gateway.url);

  expect(answer).toMatchObject({ status: 302, statusMessage: 'Look There', body });
  expect(answer.rawHeaders.slice(0, 10)).toEqual(kept.flatMap((line) => line.split(': ')));
  expect(answer.rawHeaders.join()).not.toMatch(/X-Hop|timeout=9|Upgrade|Trailer/);
});

test.each([
  ['whole', 'ok'],
  ['still to come', ''],
])('a file name that is not ASCII keeps its bytes, when the body is %s', async (_when, body) => {
  const disposition = `Content-Disposition: attachment; filename="${Buffer.from('счёт.pdf').toString('latin1')}"`;
  const service = await rawService(lines('HTTP/1.1 200 OK', 'Content-Length: 2', disposition, '', body));
  const gateway = await gatewayTo(service.url);

  const client = rawClient(gateway.url, 'GET / HTTP/1.1\r\nHost: a\r\n\r\n');

  await expect.poll(() => client.received).toContain(disposition);
});

test('a reason phrase that is not ASCII gives way to the usual one', async () => {
  const service = await rawService(lines('HTTP/1.1 404 Introuvabl\xe9', 'Content-Length: 0', '', ''));
  const gateway = await gatewayTo(service.url);

  expect(await send(gateway.url)).toMatchObject({ status: 404, statusMessage: 'Not Found' });
});

test('early hints are not taken for the answer', async () => {
  const service = await httpService((_request, response) => {
    response.writeEarlyHints({ link: '</a.css>; rel=preload' }, () => response.end('page'));
  });

  expect(await send((await gatewayTo(service.url)).url)).toMatchObject({ status: 200, text: 'page' });
});

test.each([
  ['GET', 304],
  ['GET', 204],
  ['HEAD', 200],
])('a %s answered %i with a length and no body is complete', async (method, status) => {
  const service = await rawService(lines(`HTTP/1.1 ${status} Fine`, 'Content-Length: 120', '', ''));
  const gateway = await gatewayTo(service.url);

  const client = rawClient(gateway.url, `${method} / HTTP/1.1\r\nHost: a\r\n\r\n`.repeat(2));

  await expect.poll(() => client.received.match(/HTTP\/1.1 \d+/g)).toEqual(Array(2).fill(`HTTP/1.1 ${status}`));
  expect(client.received).toContain('Content-Length: 120');
  expect(gateway.circuit.state).toBe('closed');
});

test.each([
  ['a control character in a header', lines('HTTP/1.1 200 OK', 'X-Bad: a\x01b', 'Content-Length: 0', '', '')],
  ['a delete character in a header', lines('HTTP/1.1 204 OK', 'X-Bad: a\x7fb', '', '')],
  ["a space in a header's name", lines('HTTP/1.1 204 OK', 'X Bad: a', '', '')],
  ['no HTTP at all', 'SSH-2.0\r\n'],
])('an answer with %s gives that client a 502, and the next is served', async (_fault, bytes) => {
  const service = await httpService((request, response) =>
    request.url === '/bad' ? request.socket.write(bytes, 'latin1') : response.end('fine'),
  );
  const gateway = await gatewayTo(service.url, { trip: { consecutive: 2 } });

  expect((await send(`${gateway.url}/bad`)).problem).toMatchObject({ status: 502, code: 'SERVICE_FAILED' });
  expect(await send(gateway.url)).toMatchObject({ status: 200, text: 'fine' });
});

test.each([
  ['chunked', {}],
  ['sized', { 'content-length': 100 }],
])('a %s answer that the service cuts short is cut for the client too', async (_kind, headers) => {
  const service = await httpService((_request, response) => response.writeHead(200, headers).write('half'));
  const { request, response } = begin((await gatewayTo(service.url)).url);
  request.end();
  await response;

  service.seen[0].response.destroy();

  await expect(collect(response)).rejects.toMatchObject({ code: 'ECONNRESET' });
});

test('an answer that ends by closing its connection arrives whole', async () => {
  const body = 'x'.repeat(1_000_000);
  const service = await httpService((request) => request.socket.end(lines('HTTP/1.0 200 OK', '', body)));

  expect((await send((await gatewayTo(service.url)).url)).text).toBe(body);
});

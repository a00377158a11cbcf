import { once } from 'node:events';
import { PassThrough } from 'node:stream';
import { text } from 'node:stream/consumers';
import axios from 'axios';
import got from 'got';
import createOpenApiClient from 'openapi-fetch';
import { expect, test } from 'vitest';
import { discardResponse } from '../../src/http/discard.js';
import { setUp } from '../support/circuit.js';
import { httpService } from '../support/servers.js';
import { CLIENTS } from './clients.js';

const unfinished = (status) => httpService((_, response) => response.writeHead(status).write('start '));

async function gotStream(url) {
  const stream = got.stream(url, { throwHttpErrors: false }).on('error', () => {});
  const [response] = await once(stream, 'response');
  return { stream, response };
}

test.each([
  ...['fetch', 'undici.fetch', 'undici.request', 'node-fetch', 'node:http'].map((name) => [name, 503, CLIENTS[name]]),
  ["ky's error", 503, CLIENTS.ky],
  ["axios's stream", 200, (url) => axios(url, { responseType: 'stream', proxy: false })],
  ["axios's error with a stream", 503, (url) => axios(url, { responseType: 'stream', proxy: false })],
  ["got's stream", 503, async (url) => (await gotStream(url)).stream],
  ["got's streamed response", 503, async (url) => (await gotStream(url)).response],
  ['openapi-fetch', 200, (url) => createOpenApiClient({ baseUrl: url }).GET('/', { parseAs: 'stream' })],
])('%s: discarding an unread %i frees its connection', async (_, status, send) => {
  const { url, seen } = await unfinished(status);
  const result = await send(url).catch((error) => error);
  expect(seen[0].response.destroyed).toBe(false);
  discardResponse(result);
  await expect.poll(() => seen[0].response.destroyed).toBe(true);
});

test('a body that is fed by pipe, as in node-fetch 2, frees its source', async () => {
  const { url, seen } = await unfinished(503);
  const message = await CLIENTS['node:http'](url);
  discardResponse({ status: 503, headers: message.headers, body: message.pipe(new PassThrough()) });
  await expect.poll(() => seen[0].response.destroyed).toBe(true);
});

test.each(['node-fetch', 'undici.request'])('%s: a retry frees the answer that it replaces, only', async (name) => {
  const { url, seen } = await unfinished(503);
  const { circuit, clock } = setUp({ retry: { attempts: 2, backoff: 100 } });
  circuit.on('retry', ({ delay }) => setImmediate(() => clock.advance(delay)));
  const { body } = await circuit.run(() => CLIENTS[name](url));
  await expect.poll(() => seen[0].response.destroyed).toBe(true);
  seen[1].response.end('end');
  expect(await text(body)).toBe('start end');
});

test('a body that somebody is reading is left alone', async () => {
  const { url, seen } = await unfinished(200);
  const message = await CLIENTS['node:http'](url);
  const copy = message.pipe(new PassThrough());
  discardResponse(message);
  seen[0].response.end('end');
  expect(await text(copy)).toBe('start end');
});

test("the user's own streams are left alone", () => {
  const stream = new PassThrough();
  discardResponse(stream);
  discardResponse({ body: stream, data: stream });
  expect(stream.destroyed).toBe(false);
});

import { getDefaultHighWaterMark } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { Upload } from '../../dist/gateway/client/upload.js';
import { rawClient } from '../support/clients.js';
import { httpService } from '../support/servers.js';

test('a body that was sent in full keeps its tail when the client leaves before it is read', async () => {
  const uploads = [];
  const server = await httpService((request, response) => uploads.push(Upload.of(request, response)));
  // One chunk fills the upload's buffer, so the last stays behind in the request.
  const [bulk, tail] = ['x'.repeat(getDefaultHighWaterMark(false)), 'tail'];
  const chunks = [bulk, tail, ''].map((chunk) => `${chunk.length.toString(16)}\r\n${chunk}\r\n`).join('');

  rawClient(server.url, `POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n${chunks}`).socket.end();
  await expect.poll(() => server.seen[0]?.response.closed).toBe(true);

  expect(String(await buffer(uploads[0]))).toBe(bulk + tail);
});

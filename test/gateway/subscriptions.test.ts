// What a stop does to WebSockets, event streams and other streamed answers.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { WebSocket, WebSocketServer } from 'ws';
import { EventBoundaries, FrameBoundaries } from '../../dist/gateway/client/boundaries.js';
import { useBrowser } from '../dashboard/rig.js';
import { begin } from '../support/clients.js';
import { gatewayTo } from '../support/gateway.js';
import { httpService } from '../support/servers.js';

const EVENTS = 'text/event-stream';
/** Several of the checks that a closing server makes, for a test that expects nothing to happen. */
const A_FEW_CHECKS = 200;

const openPage = useBrowser();

/** Unless a test says otherwise, a stop that waits for its timeout fails the test. */
async function setUp({ timeoutOnStop = 600_000, handler = undefined } = {}) {
  const service = await httpService(handler);
  const gateway = await gatewayTo(service.url, { timeoutOnStop });
  const sockets = new WebSocketServer({ server: service.server });
  return {
    service,
    gateway,
    sockets,
    /** Opens a streamed answer that begins with `first`. `ended` says how it ended. */
    async stream(first, { method = 'GET', accept = EVENTS, headers = {} } = {}) {
      const count = service.seen.length;
      const { request, response } = begin(gateway.url, { method, headers: { accept } });
      request.end();
      await expect.poll(() => service.seen.length).toBe(count + 1);
      const source = service.seen[count].response.writeHead(200, { 'content-type': EVENTS, ...headers });
      source.write(first);
      const message = (await response).on('error', () => {});
      const ended = new Promise((resolve) => message.on('close', () => resolve(message.complete ? 'whole' : 'cut')));
      const stream = { source, ended, text: '' };
      await once(
        message.on('data', (chunk) => (stream.text += chunk)),
        'data',
      );
      return stream;
    },
    async webSocket() {
      const client = new WebSocket(gateway.url);
      const [[peer, { socket }]] = await Promise.all([once(sockets, 'connection'), once(client, 'open')]);
      const codeAt = (side) => once(side, 'close').then(([code]) => code);
      return { client, peer, socket, codes: Promise.all([codeAt(client), codeAt(peer)]) };
    },
  };
}

test('idle subscriptions end in good order, and count as no failure', async () => {
  const { gateway, stream, webSocket } = await setUp();
  const [events, { codes }] = [await stream('data: one\n\n'), await webSocket()];

  await gateway.close();

  expect([await events.ended, await codes]).toEqual(['whole', [1001, 1001]]);
  expect(gateway.circuit.snapshot().totals.failure).toBe(0);
});

test('an event and a frame that have begun are finished, and the next ones are not begun', async () => {
  const { gateway, stream, webSocket } = await setUp();
  const [idle, events, { client, socket, codes }] = [await stream(':\n'), await stream('data: o'), await webSocket()];
  const messages = [];
  client.on('message', (data) => messages.push(String(data)));
  socket.write('\x81\x02hi\x81\x03o', 'latin1');
  await once(client, 'message');

  const closed = gateway.close();
  await idle.ended;
  events.source.write('ne\n\ndata: tw');
  socket.write('ne\x81\x03two', 'latin1');
  await closed;

  expect([await events.ended, events.text]).toEqual(['whole', 'data: one\n\n']);
  expect([await codes, messages]).toEqual([
    [1001, 1001],
    ['hi', 'one'],
  ]);
});

test('what a client sends before it sees the close frame reaches the service', async () => {
  const { gateway, stream, webSocket } = await setUp();
  const [idle, { client, peer }] = [await stream(':\n'), await webSocket()];
  client.pause();
  const closed = gateway.close();
  await idle.ended;

  client.send('last');

  expect(String((await once(peer, 'message'))[0])).toBe('last');
  client.resume();
  await closed;
});

test('a stream that stalls within an event, a compressed one, and a client that never answers are cut', async () => {
  const { gateway, stream, webSocket } = await setUp();
  const stalled = await stream('data: o');
  const compressed = await stream(gzipSync('data: one\n\n'), { headers: { 'content-encoding': 'gzip' } });
  (await webSocket()).client.pause();

  await gateway.close();

  expect([await stalled.ended, await compressed.ended]).toEqual(['cut', 'cut']);
});

test.each([
  ["a language model's answer to a POST", { method: 'POST' }],
  ['events that a GET did not ask for', { accept: 'application/json' }],
  ['events with a stated length', { headers: { 'content-length': 22 } }],
  ['a download', { headers: { 'content-type': 'text/plain' } }],
])('%s runs to its end, and subscriptions last until then', async (_what, options) => {
  const { gateway, stream } = await setUp();
  const [finite, events] = [await stream('data: one\n\n', options), await stream(':\n')];

  const closed = gateway.close();
  await sleep(A_FEW_CHECKS);
  events.source.write('data: done\n\n');
  await expect.poll(() => events.text).toContain('done');
  finite.source.end('data: two\n\n');
  await closed;

  expect([await finite.ended, finite.text]).toEqual(['whole', 'data: one\n\ndata: two\n\n']);
});

test('an answer that outlasts the timeout is cut, and a WebSocket still gets its close frame', async () => {
  const { gateway, stream, webSocket } = await setUp({ timeoutOnStop: 500 });
  const [finite, { codes }] = [await stream('data: one\n\n', { method: 'POST' }), await webSocket()];

  await gateway.close();

  expect([await finite.ended, (await codes)[0]]).toEqual(['cut', 1001]);
});

test("Chromium's WebSocket closes cleanly, and its EventSource sets out to reconnect", async () => {
  const { gateway } = await setUp({
    handler({ url }, response) {
      if (url === '/events') response.writeHead(200, { 'content-type': EVENTS }).write('data: one\n\n');
      else response.writeHead(200, { 'content-type': 'text/html' }).end('<title>Shop</title>');
    },
  });
  const page = await openPage(gateway.url);
  await page.evaluate(`{
    const [socket, source] = [new WebSocket('ws://' + location.host), new EventSource('/events')];
    const next = (target, type) => new Promise((resolve) => target.addEventListener(type, resolve));
    window.ends = Promise.all([
      next(socket, 'close').then(({ code, wasClean }) => ({ code, wasClean })),
      next(source, 'error').then(() => source.readyState === EventSource.CONNECTING),
    ]);
    Promise.all([next(socket, 'open'), next(source, 'message')]).then(() => {});
  }`);

  await gateway.close();

  expect(await page.evaluate('ends')).toEqual([{ code: 1001, wasClean: true }, true]);
});

/** The offsets at which `bytes` ends if it is told to end at each offset in turn, without repeats. */
function endsOf(Kind, bytes, offsets = [...bytes.keys()]) {
  const ends = offsets.map((offset) => {
    const stream = new Kind();
    stream.take(bytes.subarray(0, offset));
    stream.endAtNext();
    return offset + stream.take(bytes.subarray(offset)).length;
  });
  return [...new Set(ends)];
}

test.each([
  ['data: a\ndata: b\n\nid: 1\n\n', [0, 17, 24]],
  ['data: a\r\rdata: b\r\r', [0, 9, 18]],
  ['data: a\r\nid: 1\r\n\r\n', [0, 18, 17]],
  [':ping\ndata: a\n:ping\n\n', [0, 6, 21]],
])('the event stream %j can end at %j', (text, ends) => {
  expect(endsOf(EventBoundaries, Buffer.from(text))).toEqual(ends);
});

test.each([
  [0, [0]],
  [125, [125]],
  [300, [126, 1, 44]],
  [70_000, [127, 0, 0, 0, 0, 0, 1, 17, 112]],
])('a frame of %i bytes ends after its payload, wherever its header is split', (size, length) => {
  const frame = Buffer.concat([Buffer.from([0x82, ...length]), Buffer.alloc(size, 0x88)]);
  const offsets = [...frame.subarray(0, 12).keys()];

  expect(endsOf(FrameBoundaries, Buffer.concat([frame, frame]), offsets)).toEqual([0, frame.length]);
});

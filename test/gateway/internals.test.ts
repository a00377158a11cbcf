// Each test fails if Node or undici drops something undocumented that src/gateway/internals/ relies on.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect, Socket } from 'node:net';
import { text } from 'node:stream/consumers';
import { buildConnector, Client } from 'undici';
import { describe, expect, onTestFinished, test } from 'vitest';
import {
  closeAfter,
  GatewayRequest,
  isHandshake,
  isWaitingForTurn,
  onTurn,
  replaceClose,
  responseTo,
  stopListening,
} from '../../dist/gateway/internals/node-http.js';
import { readBeforeFailing } from '../../dist/gateway/internals/node-net.js';
import { rawHeadersOf, skipContinue, startConnecting, UsedSockets } from '../../dist/gateway/internals/undici.js';
import { rawClient, send } from '../support/clients.js';
import { httpService, rawService } from '../support/servers.js';

const GET = 'GET / HTTP/1.1\r\nHost: a\r\n\r\n';
const OK = 'HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n';

describe('undici', () => {
  const ROOT = { method: 'GET', path: '/' };

  /** `onSocket` gets each socket once undici has taken it. */
  function clientOf({ url }, onSocket = (_socket) => {}) {
    const client = new Client(url, {
      connect: (target, callback) =>
        buildConnector({})(target, (error, socket) => {
          callback(error, socket);
          onSocket(socket);
        }),
    });
    onTestFinished(() => client.destroy());
    return client;
  }

  /** Resolves with the first argument of the handler's `hook`. */
  const callOf = (hook, client) =>
    new Promise((resolve, reject) => {
      client.dispatch(ROOT, { onRequestStart() {}, onResponseError: (_, error) => reject(error), [hook]: resolve });
    });

  test('is pinned to the version that these tests run on', () => {
    const read = (file) => JSON.parse(readFileSync(file, 'utf8'));

    expect(read('package.json').dependencies.undici).toBe(read('node_modules/undici/package.json').version);
  });

  test('has a parser that can be made to skip a 100, and still needs that', async () => {
    const service = await rawService(`HTTP/1.1 100 Continue\r\n\r\n${OK}`);

    expect((await clientOf(service, skipContinue).request(ROOT)).statusCode).toBe(200);
    await expect(clientOf(service).request(ROOT)).rejects.toThrow('bad response');
  });

  test('is warned of once if it has no such parser, unless it has dropped the socket', async () => {
    const codes = [];
    const listener = ({ code }) => codes.push(code);
    process.on('warning', listener);
    onTestFinished(() => void process.off('warning', listener));

    skipContinue(new Socket().destroy());
    await new Promise(setImmediate);
    expect(codes).toEqual([]);

    skipContinue(new Socket());
    skipContinue(new Socket());
    await new Promise(setImmediate);
    expect(codes).toEqual(['RECLOSER_UNKNOWN_UNDICI']);
  });

  test('returns a socket that is still connecting', async () => {
    const { port } = await rawService(OK);

    const socket = startConnecting(buildConnector({}), { protocol: 'http:', hostname: '127.0.0.1', port }, () => {});
    onTestFinished(() => void socket.destroy());

    expect(socket.connecting).toBe(true);
  });

  test("keeps an answer's headers as they were sent", async () => {
    const service = await rawService('HTTP/1.1 204 No Content\r\nX-MiXed: caf\xe9\r\n\r\n');

    const headers = rawHeadersOf(await callOf('onResponseStart', clientOf(service)));

    expect(headers).toEqual([Buffer.from('X-MiXed'), Buffer.from('caf\xe9', 'latin1')]);
  });

  test("tells of an answer's first byte", async () => {
    const service = await httpService(({ socket }) => socket.end('H'));

    await expect(callOf('onResponseStarted', clientOf(service))).resolves.toBeUndefined();
  });

  test("fails a request with its socket's own error", async () => {
    const service = await httpService(({ socket }, response) =>
      service.seen.length === 1 ? response.end() : socket.destroy(),
    );
    const used = new UsedSockets();
    const client = clientOf(service, (socket) => used.watch(socket));
    await (await client.request(ROOT)).body.dump();

    const onUsedSocket = await client.request(ROOT).catch((error) => error);
    const onNewSocket = await client.request(ROOT).catch((error) => error);

    expect([used.failedWith(onUsedSocket), used.failedWith(onNewSocket)]).toEqual([true, false]);
  });
});

describe('node:net', () => {
  test.each([
    ['one chunk', ['a']],
    ['several chunks', ['a', 'b']],
  ])('lets a failed write of %s wait for what the peer sent', async (_, chunks) => {
    const { server, port } = await rawService('');
    const socket = connect(port, '127.0.0.1');
    const [[peer]] = await Promise.all([once(server, 'connection'), once(socket, 'connect')]);
    readBeforeFailing(socket);
    let received = '';
    socket.on('data', (chunk) => (received += chunk));
    const closed = new Promise((resolve) => socket.on('error', () => {}).on('close', resolve));

    // All in one turn, so that a write fails before anything is read.
    peer.write('refused');
    peer.destroy();
    for (let i = 0; i < 4; i++) {
      socket.cork();
      for (const chunk of chunks) socket.write(chunk);
      socket.uncork();
      await new Promise(process.nextTick);
    }
    await closed;

    expect(received).toBe('refused');
  });
});

describe('node:http', () => {
  /** Answers a plain request with its body, and a handshake with a 403. */
  async function upgradingServer() {
    const server = createServer({ IncomingMessage: GatewayRequest }, async (request, response) =>
      response.end(await text(request)),
    );
    server.on('upgrade', (request, socket) =>
      responseTo(request, socket)
        .writeHead(403)
        .end(`handshake: ${isHandshake(request)}`),
    );
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close());
    return `http://127.0.0.1:${server.address().port}`;
  }

  test('asks the request whether to hand over its socket', async () => {
    const headers = { connection: 'Upgrade', upgrade: 'h2c' };

    expect((await send(await upgradingServer(), { method: 'POST', headers, body: 'order' })).text).toBe('order');
  });

  test('lets a response be made for a socket that it has handed over', async () => {
    const handshake = 'GET / HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n';
    const client = rawClient(await upgradingServer(), handshake);

    await client.closed;

    expect(client.received).toMatch(/^HTTP\/1.1 403.*Connection: close.*handshake: true/s);
  });

  test('can be told to close a connection after an answer, and lets that closing be replaced', async () => {
    const { url } = await httpService(({ socket }, response) => {
      closeAfter(response);
      response.prependListener('finish', () => replaceClose(response, () => socket.end('replaced')));
      response.end();
    });
    const client = rawClient(url, GET);

    await client.closed;

    expect(client.received).toMatch(/Connection: close.*replaced$/s);
  });

  test('can stop listening and leave an idle connection open', async () => {
    const { url, server } = await httpService((_request, response) => response.end());
    const client = rawClient(url, GET);
    await expect.poll(() => client.received).toContain('200');

    const stopped = stopListening(server);
    client.socket.write('GET / HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n');
    await Promise.all([stopped, client.closed]);

    expect(server.listening).toBe(false);
    expect(client.received.match(/HTTP\/1.1 200/g)).toHaveLength(2);
  });

  test("tells when a pipelined request's turn comes", async () => {
    const { url, seen } = await httpService();
    rawClient(url, GET + GET);
    await expect.poll(() => seen).toHaveLength(2);
    const [first, second] = seen.map(({ response }) => response);
    expect([first, second].map(isWaitingForTurn)).toEqual([false, true]);

    const turn = new Promise((resolve) => onTurn(second, resolve));
    first.end();
    await turn;

    expect(isWaitingForTurn(second)).toBe(false);
  });
});

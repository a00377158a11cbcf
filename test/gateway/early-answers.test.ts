import { once } from 'node:events';
import { connect } from 'node:net';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { expect, onTestFinished, test } from 'vitest';
import { send } from '../support/clients.js';
import { gatewayTo } from '../support/gateway.js';
import { backlogGatewayTo } from '../support/gateway-backlog.js';
import { scriptedService } from '../support/routes.js';
import { httpService, rawService } from '../support/servers.js';

const CONTINUE = 'HTTP/1.1 100 Continue\r\n\r\n';
const CREATED = 'HTTP/1.1 201 Created\r\nContent-Length: 4\r\n\r\nmade';

test.each([
  ['one 100', CONTINUE],
  ['several 100s', CONTINUE.repeat(3)],
  ['a 100 with a header', 'HTTP/1.1 100 Continue\r\nX-Interim: 1\r\n\r\n'],
  ['a 100 after a 103', `HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n${CONTINUE}`],
])('the answer is found behind %s, on a new socket and on a used one', async (_what, interim) => {
  const service = await rawService(interim + CREATED);
  const gateway = await gatewayTo(service.url);

  for (let i = 0; i < 3; i++) {
    const answer = await send(gateway.url);
    expect(answer).toMatchObject({ status: 201, text: 'made' });
    expect(answer.headers).not.toHaveProperty('x-interim');
  }
  expect(service.sockets.size).toBe(1);
});

test('a 100 that arrives a byte at a time is skipped', async () => {
  const service = await httpService(async ({ socket }) => {
    for (const byte of CONTINUE + CREATED) {
      socket.write(byte);
      await nextTurn();
    }
  });

  expect(await send((await gatewayTo(service.url)).url)).toMatchObject({ status: 201, text: 'made' });
});

test('a body that looks like a 100 is left alone', async () => {
  const service = await httpService((_request, response) => response.end(CONTINUE));

  expect((await send((await gatewayTo(service.url)).url)).text).toBe(CONTINUE);
});

test('a write that is answered after a 100 is carried out once, and not stored', async () => {
  const service = await httpService((_request, response) => {
    response.writeContinue();
    response.writeHead(201).end();
  });
  const gateway = await backlogGatewayTo(service.url);

  expect((await gateway.write('/', { body: 'order' })).status).toBe(201);
  expect(await gateway.entries.stats()).toMatchObject({ pending: 0, dead: 0 });
  expect(service.seen).toHaveLength(1);
});

test.each([
  ['keeps', ''],
  ['closes', 'Connection: close\r\n'],
])('an answer that %s its connection is read although a write has failed first', async (_how, header) => {
  const body = new Readable({ read() {} });
  body.push('first');
  const script = await scriptedService();
  script.reply = () => {};
  const call = script.service.call({ method: 'POST', path: '/', headers: [], body });
  await expect.poll(() => script.seen.length).toBe(1);

  // All in one turn, so that the gateway writes to the closed socket before it has looked for an answer.
  const { socket } = script.seen[0].request;
  socket.write(`HTTP/1.1 413 No\r\n${header}Content-Length: 3\r\n\r\nbig`);
  socket.destroy();
  for (let i = 0; i < 4; i++) {
    body.push('more');
    await new Promise(process.nextTick);
  }

  const answer = await call;
  expect(answer.status).toBe(413);
  await expect.poll(() => answer.whole()?.toString()).toBe('big');
});

/** Refuses every upload from its headers. It has a thread of its own, so that it closes while the gateway writes. */
async function refusingService() {
  const worker = new Worker(
    `const server = require('node:http').createServer((_request, response) => {
       response.writeHead(413, { connection: 'close' }).end('big');
     });
     server.listen(0, '127.0.0.1', () => require('node:worker_threads').parentPort.postMessage(server.address().port));`,
    { eval: true },
  );
  onTestFinished(() => worker.terminate());
  return `http://127.0.0.1:${await once(worker, 'message')}`;
}

test('the refusal of a large upload reaches its client on a backlog route, and nothing is stored', async () => {
  const gateway = await backlogGatewayTo(await refusingService());
  const body = Buffer.alloc(4_000_000);

  for (let i = 0; i < 8; i++) expect(await gateway.write('/', { body })).toMatchObject({ status: 413, text: 'big' });

  expect(await gateway.entries.stats()).toMatchObject({ pending: 0, dead: 0 });
});

test('an early answer reaches a client that asked to close, and reads only after it has sent everything', async () => {
  const gateway = await gatewayTo(await refusingService());
  const body = Buffer.alloc(30_000_000);
  const socket = connect({ port: Number(new URL(gateway.url).port), host: '127.0.0.1' }).pause();
  onTestFinished(() => void socket.destroy());
  const answer = new Promise((resolve, reject) => {
    socket
      .on('error', reject)
      .write(`POST / HTTP/1.1\r\nHost: a\r\nConnection: close\r\nContent-Length: ${body.length}\r\n\r\n`);
    socket.write(body, (error) => (error ? reject(error) : resolve(text(socket))));
  });

  expect(await answer).toMatch(/^HTTP\/1.1 413.*big/s);
});

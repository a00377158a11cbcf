// Real servers on free loopback ports, which end with the test that started them.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { createServer as createTcpServer } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

async function listen(server, { address = '127.0.0.1', port = 0 } = {}) {
  const sockets = new Set();
  server.on('connection', (socket) => {
    sockets.add(socket);
    socket.on('error', () => {}).on('close', () => sockets.delete(socket));
  });
  await once(server.listen(port, address), 'listening');
  const stop = () => {
    for (const socket of sockets) socket.destroy();
    return new Promise((resolve) => server.close(resolve));
  };
  onTestFinished(stop);
  const host = `${address}:${server.address().port}`;
  return { host, port: server.address().port, url: `http://${host}`, server, sockets, stop };
}

/** An HTTP service. `seen` has every request with its response, so a test without a `handler` can answer by hand. */
export async function httpService(handler = (_request, _response) => {}, place = {}) {
  const seen = [];
  const server = createServer((request, response) => {
    seen.push({ request, response });
    handler(request, response);
  });
  return { ...(await listen(server, place)), seen };
}

/** A service that answers each request with its own body. */
export function echoService() {
  return httpService((request, response) => {
    buffer(request).then(
      (body) => response.end(body),
      () => response.destroy(),
    );
  });
}

/** A service that answers with exactly these bytes, a character each, whether or not they are valid HTTP. */
export function rawService(answer) {
  return listen(createTcpServer((socket) => socket.on('data', () => socket.write(answer, 'latin1'))));
}

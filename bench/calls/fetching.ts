// Requests to a server on loopback, which the process that leads the benchmark runs.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { protectFetch } from 'recloser';
import type { Contender, Setup, Work } from './contender.js';
import { through } from './recloser.js';

const ORDER = JSON.stringify({ id: 42, status: 'paid', customer: 'customer-42', total: 19.9 });

export async function serveOrders(): Promise<{ url: string; close(): void }> {
  const server = createServer((request, response) => {
    request.resume().on('end', () => response.setHeader('content-type', 'application/json').end(ORDER));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/orders/42`, close: () => server.close() };
}

type Init = () => RequestInit | undefined;

export const get: Init = () => undefined;

export const post: Init = () => ({
  method: 'POST',
  headers: { 'content-type': 'application/json' },
  body: ORDER,
  signal: new AbortController().signal,
});

export function plainFetch(init: Init): Setup {
  return (work) => requests(fetch, init, work);
}

export function protectedFetch(init: Init): Setup {
  return through((circuit, work) => requests(protectFetch(circuit), init, work));
}

/** `work` follows each answer that has been read and found right. */
function requests(send: typeof fetch, init: Init, work: Work): Contender {
  const url = process.env.ORDER_URL as string;
  return {
    async call() {
      assert.equal(await (await send(url, init())).text(), ORDER);
      return work(undefined as never);
    },
  };
}

import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { createCircuit, createHosts, protectFetch } from 'recloser';
import { manualClock } from 'recloser/testing';
import { expect, onTestFinished, test } from 'vitest';

/** A host on loopback, which lists the requests that it gets. */
async function startHost(answer = (response) => response.end('ok')) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const { method, url, headers } = request;
    requests.push({ method, url, headers, body: await text(request) });
    answer(response);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const stop = () => void server.close().closeAllConnections();
  onTestFinished(stop);
  return { url: `http://127.0.0.1:${server.address().port}`, requests, stop };
}

function fetchFrom(urls) {
  const circuit = createCircuit({ name: 'orders', hosts: createHosts(urls), clock: manualClock(0, { seed: 1 }) });
  return { circuit, send: protectFetch(circuit) };
}

test.each([
  ['/orders/1?full=1', '/v1/orders/1?full=1'],
  ['orders/1', '/v1/orders/1'],
  ['http://orders.invalid/orders/1', '/v1/orders/1'],
  ['//other.invalid/orders/1', '/v1/orders/1'],
  ['HOST/v1/orders/1', '/v1/orders/1'],
])('%s goes to the host, after its own path', async (url, path) => {
  const host = await startHost();
  await fetchFrom([`${host.url}/v1/`]).send(url.replace('HOST', host.url));
  expect(host.requests).toMatchObject([{ url: path }]);
});

const order = { method: 'POST', body: 'one order', headers: { 'x-order': '7' } };

test.each([
  ['as options', () => ['/orders', order]],
  ['as a Request', () => [new Request('http://orders.invalid/orders', order)]],
])('a POST %s that finds a host down reaches another, once and whole', async (_, args) => {
  const [down, up] = [await startHost(), await startHost()];
  down.stop();
  const { send, circuit } = fetchFrom([down.url, up.url]);
  for (let count = 0; count < 10; count++) expect(await (await send(...args())).text()).toBe('ok');
  const headers = expect.objectContaining({ 'x-order': '7', 'content-length': '9' });
  expect(up.requests).toEqual(Array(10).fill({ method: 'POST', url: '/orders', headers, body: 'one order' }));
  expect(circuit.snapshot().hosts[0].totals.failure).toBeGreaterThan(0);
});

test('a POST whose connection breaks after it arrived is not sent to another host', async () => {
  const hosts = [await startHost((response) => response.destroy()), await startHost((response) => response.destroy())];
  await expect(fetchFrom(hosts.map(({ url }) => url)).send('/orders', order)).rejects.toThrow('fetch failed');
  expect(hosts.flatMap(({ requests }) => requests)).toHaveLength(1);
});

test('a Request with a stream for a body is sent as a stream', async () => {
  const host = await startHost();
  const body = new Blob(['one order']).stream();
  await fetchFrom([host.url]).send(new Request('http://orders.invalid/', { method: 'PUT', body, duplex: 'half' }));
  expect(host.requests).toMatchObject([{ body: 'one order', headers: { 'transfer-encoding': 'chunked' } }]);
});

test('a body that breaks off counts against its host', async () => {
  let open: { destroy(): void };
  const host = await startHost((response) => {
    open = response;
    response.write('half');
  });
  const { send, circuit } = fetchFrom([host.url]);
  const response = await send('/orders');
  open.destroy();
  await expect(response.text()).rejects.toThrow();
  expect(circuit.snapshot().hosts[0].totals).toEqual({ success: 0, failure: 1 });
});

import { once } from 'node:events';
import { createServer } from 'node:http';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import axios from 'axios';
import got from 'got';
import { createCircuit, createHosts, protectFetch } from 'recloser';
import { manualClock } from 'recloser/testing';
import { expect, onTestFinished, test } from 'vitest';

/** A host on loopback, which lists the requests that it gets. */
async function startHost(answer = (response, _request) => response.end('ok')) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const { method, url, headers } = request;
    requests.push({ method, url, headers, body: await text(request) });
    answer(response, request);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const stop = () => void server.close().closeAllConnections();
  onTestFinished(stop);
  return { url: `http://127.0.0.1:${server.address().port}`, requests, stop, server };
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
  ['http://orders/orders/1', '/v1/orders/1'],
])('%s goes to the host, after its own path', async (url, path) => {
  const host = await startHost();
  await fetchFrom([`${host.url}/v1/`]).send(url.replace('HOST', host.url));
  expect(host.requests).toMatchObject([{ url: path }]);
});

const order = { method: 'POST', body: 'one order', headers: { 'x-order': '7' } };

test.each([
  ['as options', () => ['/orders', order]],
  ['as a Request', () => [new Request('http://orders.invalid/orders', order)]],
  ['as a Request with a null body option', () => [new Request('http://orders/orders', order), { body: null }]],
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

test("a request for another service, or outside a host's path, is refused and sent nowhere", async () => {
  const [host, other] = [await startHost(), await startHost()];
  const { send } = fetchFrom([`${host.url}/v1`]);
  for (const { url } of [other, host])
    await expect(send(`${url}/token`, order)).rejects.toThrow('is under none of the hosts of circuit "orders"');
  expect([...host.requests, ...other.requests]).toEqual([]);
});

test('a base URL works however its host was spelt, and after that host is removed', async () => {
  const [old, fresh] = [await startHost(), await startHost()];
  const hosts = createHosts([`${old.url.toUpperCase()}/v1`]);
  const send = protectFetch(createCircuit({ name: 'orders', hosts }));
  hosts.update([`${fresh.url}/v2`]);
  await send(`${old.url}/v1/orders`);
  expect(fresh.requests).toMatchObject([{ url: '/v2/orders' }]);
});

test.each(['127.0.0.1:4000', 'localhost:4000', 'http://me:secret@127.0.0.1', 'http://127.0.0.1?key=secret'])(
  'the host %s is refused at once, without being quoted, and an update to it changes nothing',
  async (bad) => {
    expect(() => fetchFrom([bad])).toThrow(/^(?!.*secret).*protectFetch cannot use/);
    const host = await startHost();
    const hosts = createHosts([host.url]);
    const send = protectFetch(createCircuit({ name: 'orders', hosts }));
    expect(() => hosts.update([bad])).toThrow('protectFetch cannot use');
    expect((await send('/orders')).status).toBe(200);
  },
);

test('a POST whose host answers with a redirect and shuts down is not sent to another host', async () => {
  const startLeaving = async () => {
    const host = await startHost((response) => {
      host.server.close();
      response.writeHead(303, { location: '/orders/1', connection: 'close' }).end();
    });
    return host;
  };
  const hosts = [await startLeaving(), await startLeaving()];
  await expect(fetchFrom(hosts.map(({ url }) => url)).send('/orders', order)).rejects.toThrow('fetch failed');
  expect(hosts.flatMap(({ requests }) => requests)).toHaveLength(1);
});

test.each(
  ['POST', 'PUT'].flatMap((method) =>
    [301, 302, 303, 307, 308].flatMap((status) => ['its own', 'another'].map((origin) => [method, status, origin])),
  ),
)('a %s follows a %i to %s origin as fetch does', async (method, status, origin) => {
  const other = await startHost();
  const location = `${origin === 'another' ? other.url : ''}/done`;
  const host = await startHost((response, { url }) =>
    url === '/done' ? response.end('ok') : response.writeHead(status, { location }).end(),
  );
  const init = { method, body: '{}', headers: { authorization: 'key', cookie: 'a=1', 'content-type': 'text/json' } };
  const seenWith = async (send) => {
    const response = await send(`${host.url}/orders`, init);
    const requests = [...host.requests.splice(0), ...other.requests.splice(0)];
    return { url: response.url, redirected: response.redirected, text: await response.text(), requests };
  };
  expect(await seenWith(fetchFrom([host.url]).send)).toEqual(await seenWith(fetch));
});

const posts = [
  ['axios', (url, body) => axios.post(url, body, { proxy: false })],
  ['got', (url, body) => got.post(url, { body })],
];

test.each([...posts, ['fetch', (url, body) => fetch(url, { method: 'POST', body })]])(
  'an action that wrote with %s, and then cannot connect to somewhere else, is not run again',
  async (_, post) => {
    const [database, ...hosts] = [await startHost(), await startHost(), await startHost()];
    database.stop();
    const writing = fetchFrom(hosts.map(({ url }) => url)).circuit.run(async ({ host }) => {
      await post(host, 'one order');
      await post(database.url, 'a record');
    });
    await expect(writing).rejects.toThrow();
    expect(hosts.flatMap(({ requests }) => requests)).toHaveLength(1);
  },
);

test.each(posts)('%s takes text to another host, but not a stream that it has read', async (_, post) => {
  const [down, up] = [await startHost(), await startHost()];
  down.stop();
  const sendOnce = (body) =>
    createCircuit({ name: 'orders', hosts: createHosts([down.url], { standby: [up.url] }) }).run(({ host }) =>
      post(host, body),
    );
  await sendOnce('one order');
  await expect(sendOnce(Readable.from([Buffer.from('another')]))).rejects.toMatchObject({ code: 'ECONNREFUSED' });
  expect(up.requests).toMatchObject([{ body: 'one order' }]);
});

test('a protected function takes text to another host, but not a stream', async () => {
  const [down, up] = [await startHost(), await startHost()];
  down.stop();
  const post = (url, body) => fetch(url, { method: 'POST', body, duplex: 'half' });
  const sendOnce = (body) =>
    createCircuit({ name: 'orders', hosts: createHosts([down.url], { standby: [up.url] }) }).protect(post, {
      args: ([, body], { host }) => [host, body],
    })('', body);
  await sendOnce('one order');
  const streamed = sendOnce(Readable.from([Buffer.from('another')]));
  await expect(streamed).rejects.toMatchObject({ cause: { code: 'ECONNREFUSED' } });
  expect(up.requests).toMatchObject([{ body: 'one order' }]);
});

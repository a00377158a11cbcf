import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import nodeFetch from 'node-fetch';
import { createCircuitGroup, protectFetch } from 'recloser';
import { fetch as undiciFetch, request as undiciRequest } from 'undici';
import { describe, expect, test } from 'vitest';
import { errorOf, record, setUp, TOUCHY } from '../support/circuit.js';
import { runNode } from '../support/command.js';
import { httpService } from '../support/servers.js';

const RETRY = { retry: { attempts: 2, backoff: 100 } };
const answering = (status, headers = {}) =>
  httpService((_, response) => response.writeHead(status, headers).end('body'));
const unfinished = (status) => httpService((_, response) => response.writeHead(status).write('start '));

/** Moves the clock past each wait between attempts. */
function skipWaits({ circuit, clock }) {
  circuit.on('retry', ({ delay }) => setImmediate(() => clock.advance(delay)));
  return circuit;
}

test('a 5xx is returned as fetch would return it, and counts as a failure', async () => {
  const { url } = await answering(503);
  const fetchOrders = protectFetch(setUp(TOUCHY).circuit);
  const response = await fetchOrders(new URL('/orders', url));
  expect([response.status, response.url, await response.text()]).toEqual([503, `${url}/orders`, 'body']);
  await expect(fetchOrders(url)).rejects.toMatchObject({ code: 'CIRCUIT_OPEN', cause: { status: 503 } });
});

test('the timeout cancels a request that has no headers yet', async () => {
  const { url, seen } = await httpService();
  const { circuit, clock } = setUp();
  const error = errorOf(protectFetch(circuit)(url, { signal: new AbortController().signal }));
  await expect.poll(() => seen.length).toBe(1);
  clock.advance(10_000);
  expect(await error).toMatchObject({ code: 'CALL_TIMEOUT' });
  await expect.poll(() => seen[0].response.destroyed).toBe(true);
});

test('the response stays readable after the timeout has passed', async () => {
  const { url, seen } = await unfinished(200);
  const { circuit, clock } = setUp();
  const response = await protectFetch(circuit)(url);
  clock.advance(60_000);
  seen[0].response.end('end');
  expect(await response.text()).toBe('start end');
});

test.each([
  ['in the options', (url, signal) => [url, { signal }]],
  ['of a Request', (url, signal) => [new Request(url, { signal })]],
])('a signal %s aborts the request with its own reason and no verdict, and later the body', async (_, args) => {
  const { url, seen } = await httpService();
  const { circuit } = setUp(TOUCHY);
  const reason = new Error('never mind');

  const early = new AbortController();
  const error = errorOf(protectFetch(circuit)(...args(url, early.signal)));
  await expect.poll(() => seen.length).toBe(1);
  early.abort(reason);
  expect([await error, circuit.state]).toEqual([reason, 'closed']);

  const late = new AbortController();
  const call = args(url, late.signal);
  const pending = protectFetch(circuit)(...call);
  await expect.poll(() => seen.length).toBe(2);
  seen[1].response.write('start');
  const body = (await pending).text();
  late.abort(reason);
  await expect(body).rejects.toThrow();
});

test('a long-lived signal keeps nothing once the responses are gone', async () => {
  const { url } = await answering(200);
  const program = `
    import { getEventListeners } from 'node:events';
    import { createCircuit, protectFetch } from 'recloser';
    const { signal } = new AbortController();
    const fetchOrders = protectFetch(createCircuit({ name: 'orders' }));
    const listeners = () => getEventListeners(signal, 'abort').length;
    await (async () => {
      for (let n = 0; n < 50; n++) await (await fetchOrders('${url}', { signal })).text();
    })();
    const before = listeners();
    for (let n = 0; n < 200 && listeners() > 0; n++) await new Promise((resolve) => setTimeout(resolve, 50, gc()));
    console.log(before, listeners());`;
  const { ended } = runNode(['--expose-gc', '--input-type=module', '--eval', program]);
  expect(await ended).toEqual({ code: 0, stdout: '1 0\n', stderr: '' });
});

test.each([
  ['a GET', 2, (url) => [url]],
  ['a PUT', 2, (url) => [url, { method: 'put', body: 'order' }]],
  ['a PUT Request', 2, (url) => [new Request(url, { method: 'PUT', body: 'order' })]],
  ['a POST', 1, (url) => [url, { method: 'POST', body: 'order' }]],
  [
    'a PUT of a stream',
    1,
    (url) => [url, { method: 'PUT', body: Readable.toWeb(Readable.from([Buffer.from('order')])), duplex: 'half' }],
  ],
])('%s that fails is sent %i times, whole', async (kind, times, args) => {
  const bodies = [];
  const { url } = await httpService(async (request, response) => {
    bodies.push(await text(request));
    response.writeHead(500).end();
  });
  const response = await protectFetch(skipWaits(setUp(RETRY)))(...args(url));
  expect(response.status).toBe(500);
  expect(bodies).toEqual(Array(times).fill(kind === 'a GET' ? '' : 'order'));
});

test('a retry waits for Retry-After', async () => {
  const { url } = await answering(429, { 'retry-after': '7' });
  const circuit = skipWaits(setUp(RETRY));
  const retries = record(circuit, 'retry');
  await protectFetch(circuit)(url);
  expect(retries).toEqual([{ attempt: 2, delay: 7_000 }]);
});

test('the body of an attempt that a retry or a fallback replaces is released', async () => {
  const { url, seen } = await unfinished(503);
  const fallback = (error, input) => Response.json({ code: error.code, input });
  const response = await protectFetch(skipWaits(setUp(RETRY)), { fallback })(url);
  expect(await response.json()).toEqual({ code: 'CALL_FAILED', input: url });
  await expect.poll(() => seen.map(({ response }) => response.destroyed)).toEqual([true, true]);
});

test('a fallback may hand on the failed response', async () => {
  const { url } = await answering(503);
  const response = await protectFetch(setUp().circuit, { fallback: (error) => new Response(error.value.body) })(url);
  expect([response.status, await response.text()]).toEqual([200, 'body']);
});

const upload = (body, more = {}) => ({ method: 'POST', body, ...more });

function lockedStream() {
  const stream = new ReadableStream();
  stream.getReader();
  return stream;
}

const MISTAKES = {
  'a bad URL': () => ['orders'],
  'a URL with no scheme': (url) => [url.replace('http://127.0.0.1', 'localhost')],
  'a URL with another scheme': (url) => [url.replace('http', 'ftp')],
  'a URL with credentials': (url) => [url.replace('//', '//ann:secret@')],
  'a bad header': (url) => [url, { headers: { name: 'a\nb' } }],
  'a control character in a header': (url) => [url, { headers: { name: '\x01' } }],
  'a GET with a body': (url) => [url, { body: 'order' }],
};

const STANDARD_MISTAKES = {
  ...MISTAKES,
  'an Expect header': (url) => [url, upload('order', { headers: { expect: '100-continue' } })],
  'a Keep-Alive header': (url) => [url, { headers: { 'keep-alive': 'timeout=5' } }],
  'a Transfer-Encoding header': (url) => [url, upload('order', { headers: { 'transfer-encoding': 'chunked' } })],
  'a wrong Content-Length': (url) => [url, upload('order', { headers: { 'content-length': '50' } })],
  'a stream without duplex': (url) => [url, upload(new ReadableStream())],
  'a locked stream': (url) => [url, upload(lockedStream(), { duplex: 'half' })],
  'an unknown redirect mode': (url) => [url, { redirect: 'never' }],
};

describe.each([
  ['the global fetch', undefined, STANDARD_MISTAKES],
  ["undici's fetch", undiciFetch, STANDARD_MISTAKES],
  ['node-fetch', nodeFetch, MISTAKES],
])('with %s', (_, fetch, mistakes) => {
  test.each(Object.entries(mistakes))('%s throws, and says nothing of the service', async (_, args) => {
    const { url } = await httpService();
    const { circuit } = setUp(TOUCHY);
    const fetchOrders = protectFetch(circuit, { fetch, fallback: () => Response.json([]) });
    await expect(fetchOrders(...args(url))).rejects.toMatchObject({ name: 'TypeError' });
    expect(circuit.snapshot().totals).toMatchObject({ success: 0, failure: 0 });
  });

  test('headers given as an iterator are sent with every attempt', async () => {
    const { url, seen } = await answering(503);
    const headers = new Map([['authorization', 'ann']]).entries();
    await protectFetch(skipWaits(setUp(RETRY)), { fetch })(url, { headers });
    expect(seen.map(({ request }) => request.headers.authorization)).toEqual(['ann', 'ann']);
  });
});

test.each([
  ...['a bad URL', 'a URL with credentials', 'a bad header', 'a GET with a body', 'an unknown redirect mode'].map(
    (name) => [name, STANDARD_MISTAKES[name]],
  ),
  ['a forbidden method', (url) => [url, { method: 'TRACE' }]],
])('%s throws even while the circuit is open', async (_, args) => {
  const { url } = await httpService();
  const { circuit } = setUp();
  circuit.hold('open');
  await expect(protectFetch(circuit)(...args(url))).rejects.toMatchObject({ name: 'TypeError' });
  expect(circuit.snapshot().totals.refused).toBe(0);
});

test("undici's refusal of a request is no failure under run either", async () => {
  const { url } = await httpService();
  const { circuit } = setUp(TOUCHY);
  const call = circuit.run(() => undiciRequest(url, { headers: { 'keep-alive': 'timeout=5' } }));
  await expect(call).rejects.toMatchObject({ code: 'UND_ERR_INVALID_ARG' });
  expect(circuit.state).toBe('closed');
});

test('a network error counts, also behind a fetch that takes relative URLs', async () => {
  const { url, stop } = await httpService();
  await stop();
  const { circuit } = setUp(TOUCHY);
  await errorOf(protectFetch(circuit, { fetch: (path, init) => fetch(url + path, init) })('/orders'));
  expect(circuit.state).toBe('open');
});

test('a full group gives the fallback', async () => {
  const { url } = await answering(200);
  const group = createCircuitGroup({ name: 'hosts', max: 1 });
  group.get('another host').hold('open');
  const response = await protectFetch(group, { fallback: (error) => new Response(error.code) })(url);
  expect(await response.text()).toBe('CIRCUIT_BUSY');
});

test('a group gives each origin its own circuit, here around another fetch', async () => {
  const [dead, well] = await Promise.all([answering(500), answering(200)]);
  const fetchAny = protectFetch(createCircuitGroup({ name: 'hosts', ...TOUCHY, cooldown: 600_000 }), {
    fetch: undiciFetch,
  });
  await fetchAny(`${dead.url}/a`);
  await expect(fetchAny(`${dead.url}/b`)).rejects.toMatchObject({ circuit: `hosts:${dead.url}` });
  expect((await fetchAny(well.url)).status).toBe(200);
});

test('a Request given in place of the options lends its method, headers and body, as with fetch', async () => {
  const { url, seen } = await httpService(async (request, response) => response.end(await text(request)));
  const incoming = new Request('http://edge.invalid/', {
    method: 'POST',
    headers: { authorization: 'ann' },
    body: 'order',
  });
  const response = await protectFetch(setUp().circuit)(url, incoming);
  expect([seen[0].request.method, seen[0].request.headers.authorization, await response.text()]).toEqual([
    'POST',
    'ann',
    'order',
  ]);
});

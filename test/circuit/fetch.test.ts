import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { createCircuitGroup, protectFetch } from 'recloser';
import { fetch as undiciFetch } from 'undici';
import { expect, test } from 'vitest';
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

test.each([
  ['a bad URL', () => ['orders']],
  ['a bad header', (url) => [url, { headers: { name: 'a\nb' } }]],
  ['a GET with a body', (url) => [url, { body: 'order' }]],
])('%s throws as fetch would, and says nothing of the service', async (_, args) => {
  const { url } = await answering(200);
  const { circuit } = setUp(TOUCHY);
  await expect(protectFetch(circuit)(...args(url))).rejects.toBeInstanceOf(TypeError);
  expect(circuit.state).toBe('closed');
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

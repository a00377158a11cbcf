import nodeFetch from 'node-fetch';
import { protectFetch } from 'recloser';
import { describe, expect, test } from 'vitest';
import { errorOf, settled, setUp, TOUCHY } from '../support/circuit.js';
import { runNode } from '../support/command.js';
import { httpService } from '../support/servers.js';

const LIMITED = { limit: { concurrency: 1 } };
const unfinished = (headers = {}) => httpService((_, response) => response.writeHead(200, headers).write('start '));

describe.each([
  ['fetch', {}, undefined],
  ['fetch under a limit', LIMITED, undefined],
  ['node-fetch', {}, nodeFetch],
])('with %s', (_, options, fetch) => {
  test.each([{}, { 'content-length': 100 }])('five bodies that break off open the circuit (%o)', async (headers) => {
    const { url, seen } = await unfinished(headers);
    const { circuit } = setUp(options);
    for (let n = 0; n < 5; n++) {
      const text = (await protectFetch(circuit, { fetch })(url)).text();
      seen[n].response.destroy();
      await errorOf(text);
    }
    await expect.poll(() => circuit.snapshot()).toMatchObject({ state: 'open', totals: { success: 0, failure: 5 } });
  });

  test('a body that the caller aborts is no failure', async () => {
    const { url } = await unfinished();
    const { circuit } = setUp({ ...TOUCHY, ...options });
    const caller = new AbortController();
    const text = (await protectFetch(circuit, { fetch })(url, { signal: caller.signal })).text();
    caller.abort(new DOMException('too long', 'TimeoutError'));
    await errorOf(text);
    await expect.poll(() => circuit.snapshot()).toMatchObject({ inFlight: 0, counts: { successes: 1, failures: 0 } });
  });
});

test('without a limit, the caller gets the very response that fetch gave', async () => {
  const response = new Response('body');
  expect(await protectFetch(setUp().circuit, { fetch: async () => response })('http://orders')).toBe(response);
});

describe('under a limit that the user set', () => {
  test('a call keeps its place until its body ends or is cancelled', async () => {
    const { url, seen } = await unfinished();
    const { circuit, clock } = setUp({ ...TOUCHY, ...LIMITED });
    const call = protectFetch(circuit);
    const text = (await call(url)).text();
    clock.advance(60_000);
    await expect(call(url)).rejects.toMatchObject({ code: 'CIRCUIT_BUSY' });
    seen[0].response.end('end');
    expect(await text).toBe('start end');

    await (await call(url)).body.cancel();
    expect(circuit.snapshot()).toMatchObject({ state: 'closed', inFlight: 0 });
    await expect.poll(() => seen[1].response.destroyed).toBe(true);
  });

  test.each([0, 300_000])('a download frees its place as its caller aborts it, with %i bytes unread', async (bytes) => {
    const source = new TransformStream();
    // Like the body of some versions of Node, it does not end a read that is under way at the abort.
    const fetch = async () => new Response(source.readable);
    const { circuit } = setUp({ ...TOUCHY, ...LIMITED });
    const caller = new AbortController();
    const reader = (await protectFetch(circuit, { fetch })('http://files', { signal: caller.signal })).body.getReader();
    source.writable.getWriter().write(new Uint8Array(bytes));
    await settled();
    expect(circuit.snapshot().inFlight).toBe(1);
    caller.abort();
    expect(circuit.snapshot()).toMatchObject({ inFlight: 0, counts: { successes: 1, failures: 0 } });
    await expect(reader.read()).rejects.toBe(caller.signal.reason);
  });

  test('a small body frees its place at once, read or not', async () => {
    const { url } = await httpService((_, response) => response.end('body'));
    const call = protectFetch(setUp(LIMITED).circuit);
    for (let n = 0; n < 20; n++) expect((await call(url)).status).toBe(200);
  });

  test('a body that nobody reads frees its place after a second, and stays readable', async () => {
    const { url, seen } = await unfinished();
    const { circuit, clock } = setUp(LIMITED);
    const response = await protectFetch(circuit)(url);
    clock.advance(999);
    expect(circuit.snapshot().inFlight).toBe(1);
    clock.advance(1);
    expect(circuit.snapshot().inFlight).toBe(0);
    seen[0].response.end('end');
    expect(await response.text()).toBe('start end');
  });

  test('a body whose reader has stopped frees its place', async () => {
    const { url } = await httpService((_, response) => response.write(Buffer.alloc(1_000_000)));
    const { circuit, clock } = setUp(LIMITED);
    await (await protectFetch(circuit)(url)).body.getReader().read();
    await expect.poll(() => [clock.advance(10_000), circuit.snapshot().inFlight][1]).toBe(0);
  });

  test('the response and its clones say what those of fetch say', async () => {
    const { url } = await httpService((request, response) =>
      request.url === '/'
        ? response.writeHead(302, { location: '/moved' }).end()
        : response.writeHead(201, 'Made', { 'content-type': 'text/csv', 'set-cookie': ['a=1', 'b=2'] }).end('body'),
    );
    const facts = async (response) => {
      const { url, redirected, type, status, statusText, ok, headers } = response;
      expect(() => headers.set('a', 'b')).toThrow('immutable');
      const blob = await response.blob();
      const body = [blob.type, await blob.text(), response.bodyUsed];
      return [
        response instanceof Response,
        url,
        redirected,
        type,
        status,
        statusText,
        ok,
        headers.getSetCookie(),
        body,
      ];
    };
    const response = await protectFetch(setUp(LIMITED).circuit)(url);
    const expected = await facts(await fetch(url));
    expect([await facts(response.clone().clone()), await facts(response)]).toEqual([expected, expected]);
  });

  test("the body can be read into the caller's own buffer, to its end", async () => {
    const { url, seen } = await unfinished();
    const reader = (await protectFetch(setUp(LIMITED).circuit)(url)).body.getReader({ mode: 'byob' });
    expect(Buffer.from((await reader.read(new Uint8Array(6))).value).toString()).toBe('start ');
    const last = reader.read(new Uint8Array(6));
    seen[0].response.end();
    expect((await last).done).toBe(true);
  });

  test('an abort also fails a body that has been read ahead', async () => {
    const { url } = await httpService((_, response) => response.end('body'));
    const caller = new AbortController();
    const response = await protectFetch(setUp(LIMITED).circuit)(url, { signal: caller.signal });
    caller.abort();
    await expect(response.text()).rejects.toMatchObject({ name: 'AbortError' });
  });

  test('the connection behind a response that was dropped unread is closed', async () => {
    const { url, seen } = await httpService((_, response) => response.write(Buffer.alloc(1_000_000)));
    const program = `
      import { createCircuit, protectFetch } from 'recloser';
      const circuit = createCircuit({ name: 'orders', limit: { concurrency: 1 } });
      void protectFetch(circuit)('${url}');
      setInterval(gc, 100);`;
    runNode(['--expose-gc', '--input-type=module', '--eval', program]);
    await expect.poll(() => seen[0]?.response.destroyed, { timeout: 8_000 }).toBe(true);
  });
});

import { expect, test, vi } from 'vitest';
import { httpError, outage, record, settled, setUp, start } from '../support/circuit.js';
import { httpService } from '../support/servers.js';

const stale = { key: 'order', maxAge: 60_000 };
const down = () => Promise.reject(outage);

test('each id gets its own last answer in an outage; a new id, or an answer past maxAge, gets the error', async () => {
  const { circuit, clock } = setUp();
  const load = vi.fn(async (id) => `order ${id}`);
  const getOrder = circuit.protect(load, { stale: { key: (id) => id, maxAge: 60_000 } });
  await getOrder(1);
  clock.advance(1);
  await getOrder(2);
  load.mockImplementation(down);

  clock.advance(59_999);
  expect([await getOrder(1), await getOrder(2)]).toEqual(['order 1', 'order 2']);
  await expect(getOrder(3)).rejects.toBe(outage);
  clock.advance(1);
  await expect(getOrder(1)).rejects.toBe(outage);
  expect(await getOrder(2)).toBe('order 2');
});

test('a healthy service is always asked, and its latest answer stands in for a refusal, before the fallback', async () => {
  const { circuit, clock } = setUp();
  const events = record(circuit, 'fallback');
  const options = { stale: { ...stale, mark: (value, why) => ({ value, ...why }) }, fallback: () => 'fallback' };
  expect([await circuit.run(() => 'old', options), await circuit.run(() => 'new', options)]).toEqual(['old', 'new']);
  circuit.hold('open');
  clock.advance(250);
  expect(await circuit.run(down, options)).toMatchObject({ value: 'new', age: 250, error: { code: 'CIRCUIT_OPEN' } });
  clock.advance(60_000);
  expect(await circuit.run(down, options)).toBe('fallback');
  expect(events.map(({ source }) => source)).toEqual(['stale', 'fallback']);
});

test('at most 10,000 answers are kept, and the one refreshed longest ago goes first', async () => {
  const { circuit } = setUp();
  const call = (key, action) => circuit.run(action, { stale: { ...stale, key } });
  for (const key of [...Array(10_000).keys(), 0, 10_000]) await call(key, () => key);
  expect([await call(0, down), await call(2, down)]).toEqual([0, 2]);
  await expect(call(1, down)).rejects.toBe(outage);
});

test("a healthy service's 403 reaches the caller, and outdates the answer that was kept", async () => {
  const { circuit } = setUp();
  await circuit.run(() => 'order', { stale });
  await expect(circuit.run(() => Promise.reject(httpError(403)), { stale })).rejects.toMatchObject({ status: 403 });
  await expect(circuit.run(down, { stale })).rejects.toBe(outage);
});

test('an answer never crosses to another function, another this, or a key of another type', async () => {
  const { circuit } = setUp();
  const load = vi.fn(async (_id) => 'private');
  const [one, other] = [1, 2].map(() => circuit.protect(load, { stale: { ...stale, key: (id) => id } }));
  const [ada, bo] = [{ get: one, other }, { get: one }];
  await ada.get(1);
  load.mockImplementation(down);
  expect(await ada.get(1)).toBe('private');
  for (const call of [() => bo.get(1), () => ada.other(1), () => ada.get('1')])
    await expect(call()).rejects.toBe(outage);
});

test('a key function that gives no key is an error, not an answer shared by all', async () => {
  const getOrder = setUp().circuit.protect(() => 'order', { stale: { ...stale, key: () => undefined } });
  await expect(getOrder()).rejects.toMatchObject({ path: 'stale.key()' });
});

test('every caller can read a kept Response, and the failed one that it replaces is freed', async () => {
  const { circuit } = setUp();
  const failed = new Response('down', { status: 503 });
  for (const action of [() => new Response('order'), () => failed, down]) {
    expect(await (await circuit.run(action, { stale })).text()).toBe('order');
  }
  expect(failed.bodyUsed).toBe(true);
});

test('a Response whose body is being read is returned, but not kept', async () => {
  const { circuit } = setUp();
  const response = new Response('order');
  response.body.getReader();
  expect(await circuit.run(() => response, { stale })).toBe(response);
  await expect(circuit.run(down, { stale })).rejects.toBe(outage);
});

test('plain data in the shape of a Response is kept as it is', async () => {
  const { circuit } = setUp();
  const answer = { ok: true, status: 200, headers: new Headers(), data: 'order' };
  await circuit.run(() => answer, { stale });
  expect(await circuit.run(down, { stale })).toBe(answer);
});

test('the body of a kept Response can be cancelled, and so can that of each stale one', async () => {
  const { url } = await httpService((_, response) => response.writeHead(201, 'Made', { etag: '"7"' }).end('order'));
  const { circuit } = setUp();
  for (const action of [() => fetch(url), down, down]) await (await circuit.run(action, { stale })).body.cancel();
  const old = await circuit.run(down, { stale });
  expect([old.status, old.statusText, old.url, old.headers.get('etag')]).toEqual([201, 'Made', `${url}/`, '"7"']);
  expect(await old.text()).toBe('order');
});

test.each([
  [8 * 2 ** 20, true],
  [8 * 2 ** 20 + 1, false],
])('a Response of %i bytes reaches its caller whole; that it is kept is %s', async (size, isKept) => {
  const { circuit } = setUp();
  const response = await circuit.run(() => new Response(new Uint8Array(size)), { stale });
  expect((await response.arrayBuffer()).byteLength).toBe(size);
  await settled();
  expect((await circuit.run(down, { stale, fallback: () => 'none' })) !== 'none').toBe(isKept);
});

test('a Response whose body broke off is not kept', async () => {
  const { circuit } = setUp();
  const broken = new Response(new ReadableStream({ pull: (controller) => controller.error(new Error('cut')) }));
  await expect((await circuit.run(() => broken, { stale })).text()).rejects.toThrow('cut');
  await settled();
  await expect(circuit.run(down, { stale })).rejects.toBe(outage);
});

test('a value that throws when asked for a field it lacks is kept like any other', async () => {
  const { circuit } = setUp();
  const strict = new Proxy({}, { get: (_, name) => (name === 'then' ? undefined : expect.unreachable()) });
  await circuit.run(() => strict, { stale });
  expect((await circuit.run(down, { stale })) === strict).toBe(true);
});

test('a Response with no body is kept too', async () => {
  const { circuit } = setUp();
  await circuit.run(() => new Response(null, { status: 204 }), { stale });
  expect((await circuit.run(down, { stale })).status).toBe(204);
});

const MIB = 2 ** 20;

/** What an outage would give for a key: the text of a Response, any other value, or 'none'. */
async function kept(circuit, key = stale.key) {
  circuit.hold('open');
  const answer = await circuit.run(down, { stale: { ...stale, key }, fallback: () => 'none' });
  circuit.release();
  return answer instanceof Response ? answer.text() : answer;
}

/** A Response whose body the test writes by hand. */
function arriving(init = {}) {
  const source = { isCancelled: false };
  const body = new ReadableStream({
    start: (controller) => void Object.assign(source, { controller }),
    cancel: () => void Object.assign(source, { isCancelled: true }),
  });
  return Object.assign(source, { response: new Response(body, init) });
}

test.each([
  ...[304, 400, 409, 422, 501].map((status) => [status, 'good']),
  ...[302, 401, 403, 404, 410].map((status) => [status, 'none']),
])('after a %i, returned or thrown, an outage gives %s', async (status, expected) => {
  const { circuit } = setUp();
  const returned = [new Response(null, { status }), { status, headers: {} }, { statusCode: status, headers: {} }];
  for (const action of [...returned.map((value) => () => value), () => Promise.reject(httpError(status))]) {
    await circuit.run(() => 'good', { stale });
    await circuit.run(action, { stale }).catch(() => {});
    expect(await kept(circuit)).toBe(expected);
  }
});

test.each([
  [{ status: 206 }, 'none'],
  [{ headers: { 'content-type': 'Text/Event-Stream; charset=utf-8' } }, 'none'],
  [{ headers: { 'cache-control': 'private, no-store', 'set-cookie': 'a=1', vary: '*' } }, 'new'],
])('after a Response with %j, an outage gives %s', async (init, expected) => {
  const { circuit } = setUp();
  await circuit.run(() => 'good', { stale });
  await circuit.run(() => new Response('new', init), { stale });
  expect(await kept(circuit)).toBe(expected);
});

test("a user's record with a status of its own is kept, and an error that is no HTTP answer evicts it", async () => {
  const { circuit } = setUp({ classify: () => 'success' });
  await circuit.run(() => ({ status: 404 }), { stale });
  expect(await kept(circuit)).toEqual({ status: 404 });
  await expect(circuit.run(down, { stale })).rejects.toBe(outage);
  expect(await kept(circuit)).toBe('none');
});

test('a page behind a new redirect is not kept, until the key has had no direct answer for maxAge', async () => {
  let isRedirecting = false;
  const { url } = await httpService((request, response) => {
    if (isRedirecting && request.url === '/') response.writeHead(302, { location: '/elsewhere' });
    response.end(request.url);
  });
  const { circuit, clock } = setUp();
  const refresh = async () => {
    await (await circuit.run(() => fetch(url), { stale })).text();
    return kept(circuit);
  };
  expect(await refresh()).toBe('/');
  isRedirecting = true;
  expect([await refresh(), await refresh()]).toEqual(['none', 'none']);
  clock.advance(60_001);
  expect(await refresh()).toBe('/elsewhere');
});

test.each([
  ['403', () => Promise.reject(httpError(403)), 'none'],
  ['success', () => 'new', 'new'],
  ['400', () => Promise.reject(httpError(400)), 'old'],
  ['failure', down, 'old'],
])('a slow success ends after a newer %s', async (_, newer, expected) => {
  const { circuit } = setUp();
  const slow = start(circuit, { stale });
  await circuit.run(newer, { stale }).catch(() => {});
  await slow.succeed('old');
  expect([slow.outcome.value, await kept(circuit)]).toEqual(['old', expected]);
  await circuit.run(() => 'later', { stale });
  expect(await kept(circuit)).toBe('later');
});

test('any number of 404s for other keys neither pushes out an answer nor lets a slow success back in', async () => {
  const { circuit } = setUp();
  const notFound = (key) => circuit.run(() => ({ status: 404, headers: {} }), { stale: { ...stale, key } });
  await circuit.run(() => 'good', { stale: { ...stale, key: 'other' } });
  const slow = start(circuit, { stale });
  for (const key of [stale.key, ...Array(10_001).keys()]) await notFound(key);
  await slow.succeed('old');
  expect([await kept(circuit), await kept(circuit, 'other')]).toEqual(['none', 'good']);
});

test('a body that stalls or breaks off leaves the answer before it in place', async () => {
  const { circuit, clock } = setUp();
  await circuit.run(() => 'good', { stale });
  const source = arriving();
  await circuit.run(() => source.response, { stale });
  clock.advance(1_000);
  expect(await kept(circuit)).toBe('good');

  const cut = arriving();
  await circuit.run(() => cut.response, { stale });
  cut.controller.error(new Error('cut'));
  await settled();
  expect(await kept(circuit)).toBe('good');
});

test('an evicted body is no longer read, unless a caller has been given it', async () => {
  const { circuit } = setUp();
  const deny = () => circuit.run(() => new Response(null, { status: 403 }), { stale });
  const [unwanted, given] = [arriving(), arriving()];
  const first = await circuit.run(() => unwanted.response, { stale });
  await deny();
  await first.body.cancel();
  expect(unwanted.isCancelled).toBe(true);

  await circuit.run(() => given.response, { stale });
  const old = await circuit.run(down, { stale });
  await deny();
  given.controller.enqueue(Buffer.from('whole'));
  given.controller.close();
  expect([await old.text(), await kept(circuit)]).toEqual(['whole', 'none']);
});

const bytes = new Uint8Array(4 * MIB);
const text = 'x'.repeat(2 * MIB);

function unfinished() {
  const { controller, response } = arriving();
  controller.enqueue(bytes);
  return response;
}

test.each([
  ['strings', () => text],
  ['buffers', () => bytes],
  ['objects', () => ({ page: { rows: [{ text }] } })],
  ['Responses', () => new Response(bytes)],
  ['bodies still arriving', unfinished],
])('%s of 4 MiB are kept up to 128 MiB, and the oldest go first', async (_, make) => {
  const { circuit } = setUp();
  for (let key = 0; key < 33; key++) await circuit.run(make, { stale: { ...stale, key } });
  await settled();
  const isKept = async (key) => (await circuit.run(down, { stale: { ...stale, key }, fallback: () => 0 })) !== 0;
  expect([await isKept(1), await isKept(2), await isKept(32)]).toEqual([false, true, true]);
});

test('refreshing a key gives its bytes back, and a value over the whole limit pushes out no other', async () => {
  const { circuit } = setUp();
  await circuit.run(() => 'good', { stale: { ...stale, key: 'other' } });
  for (let call = 0; call < 40; call++) await circuit.run(() => bytes, { stale });
  await circuit.run(() => new ArrayBuffer(129 * MIB), { stale });
  expect([await kept(circuit), await kept(circuit, 'other')]).toEqual(['none', 'good']);
});

test('a stale answer or the fallback stands in when this process is out of file descriptors', async () => {
  const { circuit } = setUp({ classify: ({ error }) => (error ? 'ignore' : undefined) });
  const exhausted = () => Promise.reject(new TypeError('fetch failed', { cause: { code: 'EMFILE' } }));
  await circuit.run(() => 'good', { stale });
  expect(await circuit.run(exhausted, { stale })).toBe('good');
  expect(await circuit.run(exhausted, { fallback: () => 'fallback' })).toBe('fallback');
  await expect(circuit.run(down, { stale })).rejects.toBe(outage);
});

test("a retry's answer is newer than that of a call that began between its attempts", async () => {
  const { circuit, clock } = setUp({ retry: { attempts: 2, backoff: 40 } });
  const stale = { key: 'k', maxAge: 60_000 };
  const retried = circuit.run(({ attempt }) => (attempt === 1 ? Promise.reject(new Error('lost')) : 'new'), { stale });
  await new Promise(setImmediate);
  await circuit.run(() => 'old', { stale });
  clock.advance(40);
  await retried;
  circuit.hold('open');
  expect(await circuit.run(() => 'refused', { stale })).toBe('new');
});

test('lists with one row of 4 MiB are kept up to 128 MiB', async () => {
  const { circuit } = setUp();
  const rows = Array.from({ length: 1_000 }, (_, id) => ({ id, file: { text: id === 617 ? text : '' } }));
  const keys = [...Array(40).keys()];
  for (const key of keys) await circuit.run(() => rows, { stale: { ...stale, key } });
  const left = [];
  for (const key of keys) if ((await kept(circuit, key)) === rows) left.push(key);
  expect(left).toEqual(keys.slice(-30));
});

test.each([
  ['10,000 keys', 10_000, (id) => id, 'good'],
  ['128 MiB of keys', 32, (id) => id + text, 'none'],
])('calls that never end are remembered up to %s', async (_, count, keyOf, other) => {
  const { circuit } = setUp({ timeout: false, limit: { concurrency: 20_000 } });
  await circuit.run(() => 'good', { stale: { ...stale, key: 'other' } });
  const forgotten = start(circuit, { stale });
  const rest = Array.from({ length: count }, (_, id) => start(circuit, { stale: { ...stale, key: keyOf(id) } }));
  await forgotten.succeed('late');
  await rest.at(-1).succeed('last');
  expect([forgotten.outcome.value, await kept(circuit)]).toEqual(['late', 'none']);
  expect([await kept(circuit, keyOf(count - 1)), await kept(circuit, 'other')]).toEqual(['last', other]);
});

test('the 403 of a call that was forgotten still evicts', async () => {
  const { circuit } = setUp({ timeout: false });
  const forgotten = start(circuit, { stale });
  for (let id = 0; id < 32; id++) start(circuit, { stale: { ...stale, key: id + text } });
  await circuit.run(() => 'good', { stale });
  await forgotten.succeed({ status: 403, headers: {} });
  expect(await kept(circuit)).toBe('none');
});

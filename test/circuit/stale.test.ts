import { expect, test, vi } from 'vitest';
import { httpError, outage, record, settled, setUp } from '../support/circuit.js';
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

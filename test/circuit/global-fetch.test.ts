import { createCircuitGroup, protectFetch } from 'recloser';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { settled, setUp, setUpHalfOpen } from '../support/circuit.js';
import { seededClock } from '../support/clock.js';
import { httpService } from '../support/servers.js';

afterEach(() => vi.unstubAllGlobals());

const ONE_AT_A_TIME = { limit: { concurrency: 1 } };
const install = (wrapper) => vi.stubGlobal('fetch', wrapper);
const service = () => httpService((request, response) => response.end(request.url));
const textOf = async (response) => (await response).text();

/** Wraps the global fetch as interceptors do: a turn later, it passes on a request of its own. */
function instrument(rewrite = (url) => url) {
  const beneath = fetch;
  const wrapper = vi.fn(async (input, init) => {
    await settled();
    return beneath(new Request(rewrite(input), init));
  });
  install(wrapper);
  return wrapper;
}

describe.each([
  ['by itself', () => {}],
  ['under instrumentation', () => instrument()],
])('a protected fetch that is the global one, %s,', (_, cover) => {
  test('sends and counts each request once', async () => {
    const { url, seen } = await service();
    const group = createCircuitGroup({ name: 'outbound', clock: seededClock() });
    install(protectFetch(group));
    cover();
    expect(await Promise.all([textOf(fetch(`${url}/a`)), textOf(fetch(`${url}/a`))])).toEqual(['/a', '/a']);
    expect(await textOf(fetch(`${url}/b`))).toBe('/b');
    expect([seen.length, group.get(url).snapshot().totals.success]).toEqual([3, 3]);
  });

  test('may be on top of another', async () => {
    const { url } = await service();
    const circuits = [setUp(ONE_AT_A_TIME).circuit, setUp(ONE_AT_A_TIME).circuit];
    for (const circuit of circuits) {
      install(protectFetch(circuit));
      cover();
    }
    for (let call = 0; call < 3; call++) expect(await textOf(fetch(url))).toBe('/');
    expect(circuits.map((circuit) => circuit.snapshot().totals.success)).toEqual([3, 3]);
  });

  test('may be called by its health check', async () => {
    const { url, seen } = await service();
    const { circuit } = await setUpHalfOpen({ healthCheck: ({ signal }) => fetch(`${url}/health`, { signal }) });
    install(protectFetch(circuit));
    cover();
    await textOf(fetch(url));
    expect(seen.map(({ request }) => request.url)).toEqual(['/health', '/']);
  });

  test('may be called by its fallback', async () => {
    const { url } = await service();
    const { circuit } = setUp();
    install(protectFetch(circuit, { fallback: () => settled().then(() => fetch(`${url}/mirror`)) }));
    cover();
    await textOf(fetch(url));
    circuit.hold('open');
    expect(await textOf(fetch(url))).toBe('/mirror');
  });

  test.each([{}, { fetch }])('gives its fallback no fallback (%o)', async (options) => {
    const { url, stop } = await service();
    await stop();
    const fallback = vi.fn(() => fetch(url));
    const { circuit } = setUp();
    circuit.hold('open');
    install(protectFetch(circuit, { ...options, fallback }));
    cover();
    await expect(fetch(url)).rejects.toThrow();
    expect(fallback).toHaveBeenCalledOnce();
  });
});

test('instrumentation above it sees each request once, after the first', async () => {
  const { url } = await service();
  install(protectFetch(setUp().circuit));
  const wrapper = instrument();
  await textOf(fetch(url));
  wrapper.mockClear();
  await textOf(fetch(url));
  expect(wrapper).toHaveBeenCalledOnce();
});

test('a wrapper above it that changes every URL causes no endless loop', async () => {
  const { url } = await service();
  install(protectFetch(setUp().circuit));
  instrument((input) => `${input.url ?? input}/x`);
  await textOf(fetch(url));
  expect(await textOf(fetch(url))).toBe('/x');
});

test('a mock that is installed later gets every request, also those that it causes itself', async () => {
  const [{ url, seen }, { circuit }] = [await service(), setUp()];
  const protectedFetch = protectFetch(circuit);
  install(protectedFetch);
  await textOf(fetch(url));
  install(async (input) => (input === url ? protectedFetch(`${url}/inner`) : new Response('mocked')));
  for (let call = 0; call < 2; call++) expect(await textOf(protectedFetch(url))).toBe('mocked');
  expect([seen.length, circuit.snapshot().totals.success]).toEqual([1, 5]);
});

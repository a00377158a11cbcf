// A `deliver` that returns without knowing whether the service took the entry.
import http from 'node:http';
import axios from 'axios';
import got from 'got';
import nodeFetch from 'node-fetch';
import { defer, EMPTY, NEVER, Observable, of, throwError } from 'rxjs';
import { request } from 'undici';
import { beforeEach, describe, expect, test, vi } from 'vitest';
import { encodeRequest } from '../../dist/gateway/backlog/stored-request.js';
import { range, SECOND, setUpBacklog } from '../support/backlog.js';
import { httpError } from '../support/circuit.js';
import { httpService } from '../support/servers.js';

let warnings: unknown[];
beforeEach(() => {
  const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
  warnings = warn.mock.calls;
  return () => warn.mockRestore();
});

/** Answers with the status in its path. A redirect leads to /200. */
async function statusService() {
  const { url } = await httpService(({ url: path }, response) => {
    response.writeHead(Number(path.slice(1)), { location: '/200', 'retry-after': '20', note: 'caf\xe9' }).end();
  });
  return url;
}

const post = (url) => fetch(url, { method: 'POST', body: 'x' });

const CLIENTS = {
  fetch: post,
  undici: async (url) => (await request(url, { method: 'POST', body: 'x' })).body.dump(),
  axios: (url) => axios.post(url, 'x', { validateStatus: () => true, proxy: false }),
  got: (url) => got.post(url, { body: 'x', throwHttpErrors: false }),
  'node-fetch': (url) => nodeFetch(url, { method: 'POST', body: 'x' }),
  'node:http': (url) =>
    new Promise((resolve, reject) => {
      http
        .request(url, { method: 'PUT' }, (response) => resolve(response.resume()))
        .on('error', reject)
        .end('x');
    }),
};

const outcomeOf = (sending) =>
  sending.then(
    ({ status }) => status,
    ({ code }) => code,
  );

describe('one that returns nothing', () => {
  const returningNothing = (action, options = {}) =>
    setUpBacklog({
      circuitOptions: { trip: { consecutive: 1_000 } },
      deliver: async (payload) => void (await action(payload)),
      ...options,
    });

  test.each(Object.keys(CLIENTS))('is judged by the answer that %s got, among other deliveries', async (client) => {
    const url = await statusService();
    const { backlog } = returningNothing((status) => CLIENTS[client](`${url}/${status}`));
    const expected = { 200: 'delivered', 500: 'queued', 404: 'queued', 400: 'ENTRY_REJECTED' };
    // The second round goes over the connections of the first.
    for (const _ of range(2)) {
      const statuses = range(3).flatMap(() => Object.keys(expected));
      const outcomes = await Promise.all(statuses.map((status) => outcomeOf(backlog.send(status))));
      expect(outcomes).toEqual(statuses.map((status) => expected[status]));
    }
    expect(warnings).toEqual([[expect.stringContaining('deliver returned nothing')]]);
  });

  test.each(Object.keys(CLIENTS))('has not delivered if it swallowed the error of %s', async (client) => {
    const { url, stop } = await httpService();
    await stop();
    const { backlog } = returningNothing(() => CLIENTS[client](url).catch(() => {}));
    const { id, status } = await backlog.send('a');
    expect([status, (await backlog.get(id)).cause]).toEqual(['queued', 'ECONNREFUSED']);
  });

  test.each(['fetch', 'axios'].flatMap((client) => [302, 307].map((status) => [client, status])))(
    'has not delivered if %s followed a %i to a 200',
    async (client, status) => {
      const url = await statusService();
      const { backlog } = returningNothing(() => CLIENTS[client](`${url}/${status}`));
      expect(await outcomeOf(backlog.send('a'))).toBe('ENTRY_REJECTED');
    },
  );

  test('waits for a request that it did not await', async () => {
    const url = await statusService();
    const { backlog } = returningNothing((status) => void post(`${url}/${status}`));
    expect([(await backlog.send(500)).status, (await backlog.send(200)).status]).toEqual(['queued', 'delivered']);
  });

  test('has delivered if any write was taken, or if it made none', async () => {
    const url = await statusService();
    const { backlog } = returningNothing(async (statuses) => {
      await fetch(`${url}/404`);
      for (const status of statuses) await post(`${url}/${status}`);
    });
    for (const statuses of [[], [503, 200], [200, 503]])
      expect((await backlog.send(statuses)).status).toBe('delivered');
    expect(warnings).toEqual([]);
  });

  test("hears the answer's Retry-After", async () => {
    const url = await statusService();
    const action = vi.fn(() => post(`${url}/409`));
    const { backlog, pass } = returningNothing(action);
    await backlog.send('a');
    await pass(19 * SECOND, { step: SECOND });
    expect(action).toHaveBeenCalledOnce();
  });
});

test('a value that it returns decides by itself', async () => {
  const url = await statusService();
  const { backlog } = setUpBacklog({ deliver: () => post(`${url}/409`).then(() => 'it was there already') });
  expect((await backlog.send('a')).status).toBe('delivered');
});

describe('an Observable', () => {
  test('is subscribed to once, and its last value is the result', async () => {
    const subscribed = vi.fn(() => of('first', 'last'));
    const { backlog } = setUpBacklog({ deliver: async () => defer(subscribed) });
    expect(await backlog.send('a')).toMatchObject({ status: 'delivered', value: 'last' });
    expect(subscribed).toHaveBeenCalledOnce();
  });

  test.each([
    ['a failing last value', of('ok', new Response(null, { status: 503 })), 'queued'],
    ['an error', throwError(() => httpError(503)), 'queued'],
    ['no value', EMPTY, 'delivered'],
  ])('with %s is judged by that', async (_, observable, expected) => {
    const { backlog } = setUpBacklog({ deliver: () => observable });
    expect((await backlog.send('a')).status).toBe(expected);
  });

  test('that never ends is unsubscribed from at the timeout', async () => {
    const unsubscribed = vi.fn();
    const deliver = () => new Observable((subscriber) => NEVER.subscribe(subscriber).add(unsubscribed));
    const { backlog, pass } = setUpBacklog({ deliver });
    const sending = backlog.send('a');
    await pass(10 * SECOND, { step: 100 });
    expect([(await sending).status, unsubscribed.mock.calls.length]).toEqual(['queued', 1]);
  });
});

test.each([
  ['a generator', function* () {}],
  ['a generator', async function* () {}],
])('%s is refused with the reason, and its entry is kept', async (kind, generate) => {
  expect(() => setUpBacklog({ deliver: generate })).toThrow('deliver is a generator function');
  const { backlog } = setUpBacklog({ deliver: () => generate() });
  const { id } = await backlog.send('a');
  expect((await backlog.get(id)).lastError).toContain(`deliver returned ${kind}, which has not run`);
  expect(warnings).toHaveLength(1);
});

test("a program's Buffer that begins like a gateway's request is delivered like any other", async () => {
  const { circuit, service, stock, pass } = setUpBacklog();
  const payload = encodeRequest({ method: 'POST', path: '/', headers: [] });
  await stock([payload], () => ({ key: 'k' }));
  circuit.release();
  await pass(SECOND);
  expect(service.received).toEqual([payload]);
});

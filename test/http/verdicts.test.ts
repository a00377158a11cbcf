import { of } from 'rxjs';
import { describe, expect, test } from 'vitest';
import { setUpBacklog } from '../support/backlog.js';
import { errorOf, outage, record, setUp } from '../support/circuit.js';

async function verdictOf(action, options = {}) {
  const { circuit } = setUp(options);
  const calls = record(circuit, 'call');
  await circuit.run(action).catch(() => {});
  return calls[0].verdict;
}

describe.each([
  ['a Response', (status) => new Response(null, { status })],
  ['error.status', (status) => Promise.reject({ status })],
  ['error.statusCode', (statusCode) => Promise.reject({ statusCode })],
  ['error.response.status', (status) => Promise.reject({ response: { status } })],
  ['error.response.statusCode', (statusCode) => Promise.reject({ response: { statusCode } })],
])('by %s', (_, answer) => {
  test('5xx but 501 is a failure, 429 is throttled, and the rest are successes', async () => {
    const expected = {
      304: 'success',
      404: 'success',
      429: 'throttled',
      499: 'success',
      500: 'failure',
      501: 'success',
      503: 'failure',
      599: 'failure',
    };
    for (const [status, verdict] of Object.entries(expected)) {
      expect(await verdictOf(() => answer(Number(status))), status).toBe(verdict);
    }
  });

  test('failureStatuses replaces the statuses that are failures', async () => {
    for (const [status, verdict] of Object.entries({
      408: 'failure',
      429: 'throttled',
      500: 'success',
      503: 'failure',
    })) {
      expect(await verdictOf(() => answer(Number(status)), { failureStatuses: [408, 503] }), status).toBe(verdict);
    }
  });
});

test('a network error is a failure whatever failureStatuses says', async () => {
  expect(await verdictOf(() => Promise.reject(new TypeError('fetch failed')), { failureStatuses: [] })).toBe('failure');
});

test('returned data that has a status is no HTTP answer', async () => {
  expect(await verdictOf(() => ({ status: 500, ok: false }))).toBe('success');
});

test.each([
  ['a body that broke off after a 200', { code: 'ECONNRESET', response: { status: 200 } }],
  ["a child process's exit code", { status: 137 }],
  ['a status that is text', { status: 'UNAVAILABLE' }],
  ['nothing at all', undefined],
  [
    'a getter that throws',
    {
      get status() {
        throw outage;
      },
    },
  ],
])('an error with %s is a failure', async (_, error) => {
  expect(await verdictOf(() => Promise.reject(error))).toBe('failure');
});

const withDigest = (digest) => Object.assign(new Error('Next.js'), { digest });

describe.each([
  ["Next.js's dynamic usage", withDigest('DYNAMIC_SERVER_USAGE')],
  ["Next.js's redirect", withDigest('NEXT_REDIRECT;replace;/login;307;')],
  ["Next.js's notFound", withDigest('NEXT_HTTP_ERROR_FALLBACK;404')],
  ["Next.js's bail-out to the client", withDigest('BAILOUT_TO_CLIENT_SIDE_RENDERING')],
  ["Next.js's end of a prerender", withDigest('HANGING_PROMISE_REJECTION')],
  ["Next.js's static bail-out", Object.assign(new Error('Next.js'), { code: 'NEXT_STATIC_GEN_BAILOUT' })],
  ["React's postpone", Object.assign(new Error('React'), { $$typeof: Symbol.for('react.postpone') })],
  ["an SDK's wrapper of a signal", new Error('Connection error', { cause: withDigest('DYNAMIC_SERVER_USAGE') })],
  ["SvelteKit's redirect", { status: 303, location: '/login' }],
  ["React Router's redirect", new Response(null, { status: 302, headers: { location: '/login' } })],
  ["TanStack Router's notFound", { isNotFound: true }],
])('%s', (_, signal) => {
  test('reaches the framework with no retry or fallback, whatever classify says', async () => {
    const { circuit } = setUp({ retry: {}, classify: () => 'failure' });
    const calls = record(circuit, 'call');
    expect(await errorOf(circuit.run(() => Promise.reject(signal), { fallback: () => 'fallback' }))).toBe(signal);
    expect(calls).toMatchObject([{ verdict: 'ignore' }]);
  });
});

test('a real error, to which Next.js gives a digest too, is a failure', async () => {
  expect(await verdictOf(() => Promise.reject(withDigest('2338785109')))).toBe('failure');
});

test("a framework's signal from deliver keeps the entry", async () => {
  const { backlog } = setUpBacklog({ deliver: () => Promise.reject(withDigest('DYNAMIC_SERVER_USAGE')) });
  expect(await backlog.send('order')).toMatchObject({ status: 'queued' });
});

test.each([
  ['an Observable', () => of(1)],
  ['a generator', function* () {}],
  ['an async generator', async function* () {}],
])('%s has not run, so it passes unchanged and is ignored', async (_, make) => {
  const { circuit } = setUp({ retry: {} });
  const calls = record(circuit, 'call');
  const value = make();
  expect(await circuit.run(() => value, { fallback: () => 'fallback' })).toBe(value);
  expect(await circuit.proxy({ get: () => value }).get()).toBe(value);
  expect(calls).toMatchObject([{ verdict: 'ignore' }, { verdict: 'ignore' }]);
});

test('a generator that circuit.stream reads is a success', async () => {
  const { circuit } = setUp();
  const calls = record(circuit, 'call');
  const items = [];
  const source = async function* () {
    yield* [1, 2];
  };
  for await (const item of circuit.stream(source)) items.push(item);
  expect([items, calls]).toMatchObject([[1, 2], [{ verdict: 'success' }]]);
});

test.each([
  ['a client with a subscribe method', { subscribe() {} }],
  ["an array's iterator", [1].values()],
  ['a strict proxy', new Proxy({}, { get: (_, name) => (name === 'then' ? undefined : expect.unreachable()) })],
])('%s is an ordinary value', async (_, value) => {
  expect(await verdictOf(() => value)).toBe('success');
});

import { afterEach, expect, test, vi } from 'vitest';
import { parseRetryAfter, retryAfterOf } from '../../dist/http/retry-after.js';
import { judgeStatus } from '../../dist/http/verdict.js';
import { setUpBacklog } from '../support/backlog.js';
import { fail, httpError, setUp, TOUCHY } from '../support/circuit.js';

const wallTime = Date.UTC(2030, 0, 6, 8, 0, 0);

afterEach(() => vi.unstubAllEnvs());

test.each([
  ['5', 5_000],
  [' 120 ', 120_000],
  ['0', 0],
  ['1.5', 1_500],
  ['Sun, 06 Jan 2030 08:00:30 GMT', 30_000],
  ['Sunday, 06-Jan-30 08:00:30 GMT', 30_000],
  ['Sun Jan  6 08:00:30 2030', 30_000],
  ['Sun, 06 Jan 2030 07:00:00 GMT', 0],
])('Retry-After "%s" means %d ms in any time zone', (header, ms) => {
  vi.stubEnv('TZ', 'Asia/Tokyo');
  expect(parseRetryAfter(header, wallTime)).toBe(ms);
});

test.each(['', '-1', 'soon', '5s', '1e3', null, undefined])('Retry-After %j is ignored', (header) => {
  expect(parseRetryAfter(header, wallTime)).toBeUndefined();
});

test.each([
  ['a Response', () => new Response(null, { status: 503, headers: { 'Retry-After': '7' } })],
  ['an error', () => Promise.reject(httpError(503, { 'retry-after': '7' }))],
  [
    "an error's response",
    () => Promise.reject({ response: { status: 503, headers: new Headers({ 'retry-after': '7' }) } }),
  ],
])('Retry-After on %s lengthens the cooldown', async (_, action) => {
  const { circuit } = setUp(TOUCHY);
  await circuit.run(action).catch(() => {});
  expect(circuit.snapshot().retryAfter).toBe(7_000);
});

test.each([
  ['0', 1_000],
  ['86400', 300_000],
])('Retry-After %s neither shortens the cooldown nor takes it past five minutes', async (header, cooldown) => {
  const { circuit } = setUp(TOUCHY);
  await fail(circuit, 1, httpError(503, { 'retry-after': header }));
  expect(circuit.snapshot().retryAfter).toBe(cooldown);
});

const SPENT = { 'x-ratelimit-remaining': '0' };
const inHalfAMinute = wallTime + 30_000;

test.each([
  [403, {}, 'success', undefined],
  [403, { 'retry-after': '7' }, 'throttled', 7_000],
  [403, SPENT, 'throttled', undefined],
  [403, { ...SPENT, 'x-ratelimit-reset': `${inHalfAMinute / 1_000}` }, 'throttled', 30_000],
  [403, { ...SPENT, 'x-ratelimit-reset': `${inHalfAMinute - 1}` }, 'throttled', 30_000],
  [403, { ...SPENT, 'x-ratelimit-reset': new Date(inHalfAMinute).toISOString() }, 'throttled', 30_000],
  [403, { ...SPENT, 'x-ratelimit-reset': '9'.repeat(30) }, 'throttled', undefined],
  [403, { ...SPENT, 'x-ratelimit-reset': '30', 'retry-after': '7' }, 'throttled', 7_000],
  [403, { 'ratelimit-remaining': '0', 'ratelimit-reset': '30' }, 'throttled', 30_000],
  [403, { 'x-ratelimit-remaining': '12', 'x-ratelimit-reset': '30' }, 'success', undefined],
  [403, { 'x-ratelimit-remaining': '' }, 'success', undefined],
  [429, { 'x-ratelimit-reset': '30' }, 'throttled', 30_000],
  [429, { 'retry-after-ms': '250', 'retry-after': '1' }, 'throttled', 250],
  [429, { 'retry-after-ms': 'soon', 'retry-after': '1' }, 'throttled', 1_000],
  [503, { 'retry-after-ms': '250' }, 'failure', 250],
  [500, { 'x-ratelimit-remaining': '12', 'x-ratelimit-reset': '30' }, 'failure', undefined],
  [200, { ...SPENT, 'x-ratelimit-reset': '30' }, 'success', undefined],
])('a %i with %j is judged %s, with a wait of %s ms', (status, headers, verdict, retryAfter) => {
  const header = retryAfterOf(status, (name) => headers[name]);
  expect(judgeStatus(status, header, undefined, wallTime)).toEqual({ verdict, retryAfter });
});

test('a 403 for the rate limit gets the stale answer, and leaves it in place', async () => {
  const { circuit, clock } = setUp();
  const get = (action) => circuit.run(action, { stale: { key: 'repo', maxAge: 60_000 } });
  await get(() => 'good');
  expect(await get(() => Promise.reject(httpError(403, SPENT)))).toBe('good');
  clock.advance(10_000);
  expect(await get(() => Promise.reject(httpError(503)))).toBe('good');
});

test('a backlog waits for the reset after a 403, and does not take it for a denial', async () => {
  const { backlog, service, pass } = setUpBacklog();
  service.answer = () => Promise.reject(httpError(403, { ...SPENT, 'x-ratelimit-reset': '30' }));
  await backlog.send('order');
  service.start();
  await pass(29_000);
  expect(service.attempts).toHaveLength(1);
  await pass(30_000, { until: () => service.received.length > 0 });
  expect(service.received).toEqual(['order']);
});

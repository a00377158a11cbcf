import { afterEach, expect, test, vi } from 'vitest';
import { parseRetryAfter } from '../../dist/http/retry-after.js';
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

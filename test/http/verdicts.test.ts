import { describe, expect, test } from 'vitest';
import { outage, record, setUp } from '../support/circuit.js';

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

import axios from 'axios';
import got from 'got';
import nodeFetch from 'node-fetch';
import superagent from 'superagent';
import { describe, expect, test } from 'vitest';
import { answerOf } from '../../src/http/answer.js';
import { outcomeOf } from '../../src/http/outcome.js';
import { record, setUp, TOUCHY } from '../support/circuit.js';
import { answering, CLIENTS, clientsBut, redirecting, stopped } from './clients.js';

async function verdictOf(action, options = {}) {
  const { circuit } = setUp(options);
  const calls = record(circuit, 'call');
  await outcomeOf(circuit.run(action));
  return calls[0].verdict;
}

describe.each(clientsBut())('%s', (_, post) => {
  test.each([
    [200, 'success'],
    [404, 'success'],
    [429, 'throttled'],
    [503, 'failure'],
  ])('a %i is judged %s', async (status, verdict) => {
    const { url } = await answering(status);
    expect(await verdictOf(() => post(url))).toBe(verdict);
  });

  test('a refused connection is a failure whatever failureStatuses says, and is named', async () => {
    const { url } = await stopped();
    const { circuit } = setUp({ ...TOUCHY, failureStatuses: [] });
    await outcomeOf(circuit.run(() => post(url)));
    await expect(circuit.run(() => post(url))).rejects.toMatchObject({
      cause: { code: expect.stringMatching(/^(ECONNREFUSED|ERR_NETWORK)$/) },
    });
  });
});

// Supabase keeps no headers.
test.each(clientsBut('Supabase'))('%s: Retry-After is read, and a direct answer is not redirected', async (_, post) => {
  const { url } = await answering(429, { 'retry-after': '7' });
  expect(answerOf(await outcomeOf(post(url)))).toEqual({ status: 429, retryAfter: '7', isRedirected: false });
});

// Stripe follows no redirect, and keeps no status of an answer that is not JSON.
test.each(clientsBut('Stripe'))('%s: endless redirects are no outage', async (_, post) => {
  const { url } = await redirecting(302);
  expect(await verdictOf(() => post(url))).toBe('success');
});

test.each([
  'fetch',
  'undici.fetch',
  'node-fetch',
  'axios',
  'axios that returns its errors',
  'got',
  'got that returns its errors',
  'ky',
  'superagent',
  'openapi-fetch',
])('%s: an error that was reached by a redirect says so', async (name) => {
  const { url } = await redirecting(503);
  expect(answerOf(await outcomeOf(CLIENTS[name](url)))).toMatchObject({ status: 503, isRedirected: true });
});

test('a page that was reached by a redirect and cannot be parsed is no valid answer', async () => {
  const { url } = await redirecting(200);
  const outcome = await outcomeOf(got.post(url, { responseType: 'json' }));
  expect(answerOf(outcome)).toMatchObject({ status: 0, isRedirected: true });
});

test.each([
  ['fetch', (url) => fetch(url, { redirect: 'error' })],
  ['node-fetch', (url) => nodeFetch(url, { redirect: 'error' })],
  ['axios', (url) => axios(url, { maxRedirects: 0, proxy: false })],
  ['superagent', (url) => superagent(url).redirects(0)],
])('%s: a redirect that it may not follow is read as one', async (_, get) => {
  const { url } = await redirecting(200);
  expect(answerOf(await outcomeOf(get(url)))?.status).toBe(302);
});

test("an AWS service's 400 for going too fast is throttling, and its other 400s are not", async () => {
  const verdicts = [];
  for (const type of ['ThrottlingException', 'ProvisionedThroughputExceededException', 'ValidationException']) {
    const { url } = await answering(400, {}, { __type: type });
    verdicts.push(await verdictOf(() => CLIENTS['the AWS SDK'](url)));
  }
  expect(verdicts).toEqual(['throttled', 'throttled', 'success']);
});

test('a 503 that Stripe returns as a result, since its body names no error, is a failure', async () => {
  const { url } = await answering(503, {}, { message: 'No healthy upstream' });
  expect(await verdictOf(() => CLIENTS.Stripe(url))).toBe('failure');
});

test("a service's own EMFILE, which an SDK copies from the body, is the service's failure", async () => {
  const { url } = await answering(500, {}, { error: { code: 'EMFILE' } });
  expect(await verdictOf(() => CLIENTS.OpenAI(url))).toBe('failure');
});

test.each([
  ['a record with a status', { id: 1, status: 503 }],
  ['a record with a status of 0', { status: 0, error: null, data: {} }],
  ['a job that failed', { status: 500, error: 'out of stock', data: {} }],
  ['a logged exchange', { response: { status: 503, headers: {} } }],
  ['a list of records', [{ statusCode: 503 }, undefined]],
  ['a failed validation', { data: null, error: new Error('too short') }],
])('%s is no HTTP answer', (_, value) => {
  expect(answerOf({ value })).toBeUndefined();
});

test("a database's numeric code is no HTTP status", async () => {
  const error = Object.assign(new Error('ExceededTimeLimit'), { code: 404 });
  expect(await verdictOf(() => Promise.reject(error))).toBe('failure');
});

test.each([
  [503, { status: 503 }],
  [0, { status: 0 }],
  [0, { originalError: new TypeError('fetch failed') }],
])('an error that is returned beside the data is read as status %i from %o', (status, fields) => {
  const value = { data: null, error: Object.assign(new Error('No'), fields) };
  expect(answerOf({ value })?.status).toBe(status);
});

import axios from 'axios';
import got from 'got';
import nodeFetch from 'node-fetch';
import superagent from 'superagent';
import { describe, expect, test } from 'vitest';
import { answerOf } from '../../src/http/answer.js';
import { record, setUp, TOUCHY } from '../support/circuit.js';
import { answering, CLIENTS, clientsBut, redirecting, stopped } from './clients.js';

function outcomeOf(call) {
  return call.then(
    (value) => ({ value }),
    (error) => ({ error }),
  );
}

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

test.each(clientsBut('Supabase'))('%s: a 403 with no quota left is throttled until the reset', async (_, post) => {
  const { url } = await answering(403, { 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': '7' });
  expect(answerOf(await outcomeOf(post(url)))).toMatchObject({ status: 403, retryAfter: '7' });
  expect(await verdictOf(() => post(url))).toBe('throttled');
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
  ['a returned error of its own', new Error('too short')],
  ['a pair with an error of its own', [new Error('too short'), undefined]],
  ['a record of a failure', { id: 1, data: null, error: { statusCode: 500, message: 'No' } }],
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

test.each([
  ["axios's URL with no scheme", (url) => axios(`localhost:${new URL(url).port}`)],
  ["got's URL with no scheme", (url) => got(`localhost:${new URL(url).port}`)],
  ["a body over axios's maxBodyLength", (url) => axios.post(url, 'too long', { maxBodyLength: 3, proxy: false })],
  ['a line break in a header', (url) => fetch(url, { headers: { name: 'a\nb' } })],
  ['a header that is not Latin-1', (url) => fetch(url, { headers: { name: 'Łukasz' } })],
  ['a GET with a body', (url) => fetch(url, { body: 'order' })],
  ['a password in the URL', (url) => fetch(url.replace('//', '//ann:secret@'))],
])("%s is the caller's mistake, and no failure", async (_, call) => {
  const { url } = await answering(200);
  expect(await verdictOf(() => call(url))).toBe('ignore');
});

test.each([
  [true, 'a fragment of HTML', { data: '<h1>Back soon</h1>' }],
  [true, 'XHTML', { data: '<?xml version="1.0"?>\n<html></html>' }],
  [false, 'an XML document', { data: '<?xml version="1.0"?><created/>' }],
  [false, 'HTML from a client that says it followed none', { data: '<p>Thanks</p>', redirected: false }],
])('a redirect is assumed (%s) for %s', (isRedirected, _, fields) => {
  const value = { status: 200, headers: {}, url: 'http://orders/', ...fields };
  expect(answerOf({ value })).toMatchObject({ status: 200, isRedirected });
});

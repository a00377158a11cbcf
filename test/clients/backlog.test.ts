import { request as octokit } from '@octokit/request';
import { PostgrestClient } from '@supabase/postgrest-js';
import axios from 'axios';
import createOpenApiClient from 'openapi-fetch';
import { describe, expect, test } from 'vitest';
import { setUpBacklog } from '../support/backlog.js';
import { answering, CLIENTS, clientsBut, redirecting, stopped } from './clients.js';

/** Sends one entry, and says what became of it. */
async function sendThrough(post, { url }, options = {}) {
  const { backlog, quiet } = setUpBacklog({ deliver: () => post(url), ...options });
  const result = await backlog.send('order').then(
    ({ status }) => status,
    () => 'rejected',
  );
  await quiet();
  const { pending, dead } = await backlog.stats();
  return { result, pending, dead };
}

const KEPT = { result: 'queued', pending: 1, dead: 0 };

describe.each(clientsBut())('%s', (_, post) => {
  test('a 200 is a delivery', async () => {
    expect(await sendThrough(post, await answering(200))).toEqual({ result: 'delivered', pending: 0, dead: 0 });
  });

  test.each([404, 429, 503])('a %i keeps the entry', async (status) => {
    expect(await sendThrough(post, await answering(status, { 'retry-after': '7' }))).toEqual(KEPT);
  });

  test('a refused connection keeps even an entry that may not be sent twice', async () => {
    expect(
      await sendThrough(post, await stopped(), { resend: false, circuitOptions: { healthCheck: () => true } }),
    ).toEqual(KEPT);
  });
});

// These two leave no trace of a redirect. docs/options.md gives the setting that makes each safe.
test.each(clientsBut('axios on fetch', 'OpenAI'))('%s: a redirect to a page is no delivery', async (_, post) => {
  const { result } = await sendThrough(post, await redirecting(200));
  expect(result).not.toBe('delivered');
});

const manual = (input, init) => fetch(input, { ...init, redirect: 'manual' });

test.each([
  ['axios on fetch', (url) => axios.post(url, {}, { adapter: 'fetch', maxRedirects: 0 })],
  ['openapi-fetch', (baseUrl) => createOpenApiClient({ baseUrl, redirect: 'manual' }).POST('/orders')],
  ['OpenAI', (url) => CLIENTS.OpenAI(url, { fetchOptions: { redirect: 'manual' } })],
  ['Octokit', (baseUrl) => octokit('POST /orders', { baseUrl, request: { redirect: 'manual' } })],
  ['SendGrid', (url) => CLIENTS.SendGrid(url, { maxRedirects: 0 })],
  ['Supabase', (url) => new PostgrestClient(url, { fetch: manual }).from('orders').insert({})],
])('%s: with the setting from the docs, a redirect is neither followed nor a delivery', async (_, post) => {
  const service = await redirecting(200);
  const { result } = await sendThrough(post, service);
  expect([result, service.seen.length]).toEqual(['rejected', 1]);
});

describe.each([
  ['the error itself', (data, error) => error ?? data],
  ['[error, data]', (data, error) => [error, data]],
  ['{ data, error }', (data, error) => ({ data, error })],
  ['{ error } with no data', (data, error) => (error ? { error } : { data, error })],
])('a wrapper that catches, and returns %s', (_, wrap) => {
  const caught = (post) => (url) =>
    post(url).then(
      (data) => wrap(data, null),
      (error) => wrap(null, error),
    );

  test.each(['fetch', 'axios', 'got'])('around %s, only a 200 is a delivery', async (name) => {
    const post = caught(CLIENTS[name]);
    expect(await sendThrough(post, await answering(200))).toMatchObject({ result: 'delivered' });
    expect(await sendThrough(post, await answering(503))).toEqual(KEPT);
    expect(await sendThrough(post, await stopped())).toEqual(KEPT);
  });

  test("the client's own timeout keeps the entry", async () => {
    const post = caught((url) => fetch(url, { signal: AbortSignal.abort(new DOMException('Late', 'TimeoutError')) }));
    expect(await sendThrough(post, await answering(200))).toEqual(KEPT);
  });
});

test.each([500, null])(
  'an error of plain data with the status %s, as Resend returns it, keeps the entry',
  async (statusCode) => {
    const post = async () => ({
      data: null,
      error: { name: 'application_error', statusCode, message: 'No' },
      headers: null,
    });
    expect(await sendThrough(post, {})).toEqual(KEPT);
  },
);

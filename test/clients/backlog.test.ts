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

// These two leave no trace of a redirect. docs/failures.md gives the setting that makes each safe.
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

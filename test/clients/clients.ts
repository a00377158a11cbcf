import http from 'node:http';
import https from 'node:https';
import { SendMessageCommand, SQSClient } from '@aws-sdk/client-sqs';
import { request as octokit } from '@octokit/request';
import sendgrid from '@sendgrid/mail';
import { PostgrestClient } from '@supabase/postgrest-js';
import axios from 'axios';
import got from 'got';
import ky from 'ky';
import nodeFetch from 'node-fetch';
import OpenAI from 'openai';
import createOpenApiClient from 'openapi-fetch';
import Stripe from 'stripe';
import superagent from 'superagent';
import * as undici from 'undici';
import { httpService } from '../support/servers.js';

// The AWS SDK otherwise warns of its plans for older versions of Node.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';

const POST = { method: 'POST', body: '{}' };

/** Each makes one POST to `url`, with dummy credentials and none of the client's own retries. */
export const CLIENTS = {
  fetch: (url) => fetch(url, POST),
  'undici.fetch': (url) => undici.fetch(url, POST),
  'undici.request': (url) => undici.request(url, POST),
  'undici.request with interceptors': (url) => {
    const dispatcher = new undici.Agent().compose(
      undici.interceptors.redirect({ maxRedirections: 3 }),
      undici.interceptors.responseError(),
    );
    return undici.request(url, { ...POST, dispatcher });
  },
  'node-fetch': (url) => nodeFetch(url, POST),
  'node:http': (url) =>
    new Promise((resolve, reject) => {
      const { request } = url.startsWith('https') ? https : http;
      request(url, { method: 'POST' }, resolve).on('error', reject).end();
    }),
  axios: (url) => axios.post(url, {}, { proxy: false }),
  'axios that returns its errors': (url) => axios.post(url, {}, { proxy: false, validateStatus: null }),
  'axios on fetch': (url) => axios.post(url, {}, { adapter: 'fetch' }),
  got: (url) => got.post(url),
  'got that returns its errors': (url) => got.post(url, { throwHttpErrors: false }),
  ky: (url) => ky.post(url),
  superagent: (url) => superagent.post(url).send({}),
  'openapi-fetch': (url) => createOpenApiClient({ baseUrl: url }).POST('/orders', { body: {} }),
  Supabase: (url) => new PostgrestClient(url).from('orders').insert({}),
  'the AWS SDK': (url, maxAttempts = 1) =>
    new SQSClient(awsOptions(url, maxAttempts)).send(new SendMessageCommand({ MessageBody: 'hello' })),
  SendGrid: (url, defaults = {}) => {
    const mail = new sendgrid.MailService();
    mail.setApiKey('SG.dummy');
    mail.client.setDefaultRequest({ baseUrl: url, ...defaults });
    return mail.send({ to: 'to@example.com', from: 'from@example.com', subject: 'Hello', text: 'Hello' });
  },
  Stripe: (url) => {
    const { hostname: host, port, protocol } = new URL(url);
    const options = { host, port, protocol: protocol.slice(0, -1), maxNetworkRetries: 0, telemetry: false };
    return new Stripe('sk_test_dummy', options).customers.create({});
  },
  OpenAI: openai,
  'OpenAI withResponse': (url) => openai(url).withResponse(),
  Octokit: (url) => octokit('POST /orders', { baseUrl: url }),
};

export function awsOptions(url, maxAttempts = 1) {
  return {
    endpoint: url,
    region: 'us-east-1',
    credentials: { accessKeyId: 'dummy', secretAccessKey: 'dummy' },
    defaultsMode: 'standard',
    maxAttempts,
    retryMode: 'standard',
    useDualstackEndpoint: false,
    useFipsEndpoint: false,
    md5: false,
  };
}

function openai(baseURL, options = {}) {
  return new OpenAI({ baseURL, apiKey: 'dummy', maxRetries: 0, ...options }).chat.completions.create({
    model: 'm',
    messages: [],
  });
}

export const clientsBut = (...names) => Object.entries(CLIENTS).filter(([name]) => !names.includes(name));

/** A service that gives every request this status, with a body that each client accepts. */
export function answering(status, headers = {}, body = status < 300 ? { id: '1' } : { error: { message: 'No' } }) {
  return httpService((request, response) => {
    request.resume();
    response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body));
  });
}

/** A service that sends every request on to a page with this status. With 302, the page redirects to itself. */
export function redirecting(status) {
  return httpService((request, response) => {
    request.resume();
    const headers = { 'content-type': 'text/html', location: '/page' };
    response.writeHead(request.url === '/page' ? status : 302, headers).end('<h1>Back soon</h1>');
  });
}

export async function stopped() {
  const service = await httpService();
  await service.stop();
  return service;
}

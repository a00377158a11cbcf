// Compiled, never run: `proxy` with the types of real clients.
import { SendMessageCommand, type SendMessageCommandOutput, type SQSClient } from '@aws-sdk/client-sqs';
import type { Redis } from 'ioredis';
import type OpenAI from 'openai';
import type { Pool, PoolClient } from 'pg';
import { createCircuit, type ProxyOptions } from 'recloser';
import type Stripe from 'stripe';
import { typeOf } from './type-of.js';

declare const real: { pool: Pool; sqs: SQSClient; redis: Redis; openai: OpenAI; stripe: Stripe };
const circuit = createCircuit({ name: 'clients' });

const pool = circuit.proxy(real.pool);
typeOf((await pool.query<{ id: number }>('SELECT $1', [1])).rows).is<{ id: number }[]>();
typeOf(await pool.connect()).is<PoolClient>();
const lenient = circuit.proxy(real.pool, { query: { fallback: () => null } });
typeOf((await lenient.query('SELECT 1'))?.command).is<string | undefined>();

const message = new SendMessageCommand({ QueueUrl: '', MessageBody: '' });
typeOf(await circuit.proxy(real.sqs).send(message)).is<SendMessageCommandOutput>();
circuit.proxy(real.sqs, { send: { args: ([command], { signal }) => [command, { abortSignal: signal }] } });

const redis = circuit.proxy(real.redis, { pipeline: false });
typeOf(await redis.set('key', 'value', 'EX', 1)).is<'OK'>();
redis.pipeline().incr('key');
// @ts-expect-error A protected `multi` returns a promise.
redis.multi().incr('key');

const request = { model: '', messages: [] };
const { completions } = circuit.proxy(real.openai, { 'chat.completions': { stream: false } }).chat;
typeOf(await completions.create(request).withResponse()).is<Awaited<ReturnType<typeof unguarded>>>();
const unguarded = () => real.openai.chat.completions.create(request).withResponse();
for await (const chunk of await completions.create({ ...request, stream: true }))
  typeOf(chunk).is<OpenAI.ChatCompletionChunk>();
typeOf(completions.stream).is<OpenAI['chat']['completions']['stream']>();
const withFallback = circuit.proxy(real.openai, {
  'chat.completions.create': { fallback: (_, body) => body.messages.length },
});
const answer = await withFallback.chat.completions.create(request);
if (typeof answer !== 'number') typeOf(answer.choices).is<OpenAI.ChatCompletion.Choice[]>();
// @ts-expect-error The fallback's number has no choices.
answer.choices;
// @ts-expect-error There is no such path.
circuit.proxy(real.openai, { 'chat.complete': {} });

const stripe = circuit.proxy(real.stripe, { customers: {}, 'checkout.sessions': {} });
typeOf(stripe.webhooks).is<Stripe['webhooks']>();
typeOf(stripe.checkout.sessions.create).is<Stripe['checkout']['sessions']['create']>();
for await (const customer of stripe.customers.list()) typeOf(customer).is<Stripe.Customer>();

declare const table: { delete(): Promise<number> & { where(id: number): Promise<number> } };
// @ts-expect-error A query builder would run before its condition was added.
circuit.proxy(table).delete().where(1);

declare const shop: { list<T = string>(): Promise<T[]>; get(id: string): Promise<{ tags: string[] }> };
const options: ProxyOptions<typeof shop> = { get: { timeout: 1 } };
circuit.proxy(shop, options);
const fitting = circuit.proxy(shop, { list: { fallback: () => [] }, get: { fallback: () => ({ tags: [] }) } });
typeOf(fitting.list<number>()).is<Promise<number[]>>();
typeOf(fitting.get).is<typeof shop.get>();

import { SendMessageCommand, SQSClient } from '@aws-sdk/client-sqs';
import { Redis } from 'ioredis';
import OpenAI from 'openai';
import Stripe from 'stripe';
import { expect, onTestFinished, test } from 'vitest';
import { awsOptions } from '../clients/clients.js';
import { setUp } from '../support/circuit.js';
import { scratchPool } from '../support/postgres.js';
import { httpService } from '../support/servers.js';
import { redisUrl } from '../support/stores.js';

class OrderClient {
  #prefix = 'order';
  region = 'eu';

  get prefix() {
    return this.#prefix;
  }

  async getOrder(id) {
    return `${this.#prefix} ${id}`;
  }

  getOrders(ids) {
    return Promise.all(ids.map((id) => this.getOrder(id)));
  }

  close() {
    return `${this.#prefix}s closed`;
  }
}

test('a method may use private fields and its siblings, and counts as one call', async () => {
  const { circuit } = setUp({ limit: { concurrency: 1 } });
  expect(await circuit.proxy(new OrderClient()).getOrders([1, 2])).toEqual(['order 1', 'order 2']);
  expect(circuit.snapshot().totals.success).toBe(1);
});

test('each method has its own options, and false leaves it unprotected', async () => {
  const { circuit } = setUp();
  const client = circuit.proxy(new OrderClient(), { getOrder: { fallback: (_, id) => `empty ${id}` }, close: false });
  circuit.hold('open');
  expect(await client.getOrder(1)).toBe('empty 1');
  await expect(client.getOrders([1])).rejects.toMatchObject({ code: 'CIRCUIT_OPEN' });
  expect(client.close()).toBe('orders closed');
});

test('in all else the proxy is its target', async () => {
  const target = new OrderClient();
  const client = setUp().circuit.proxy(target);
  client.region = 'us';
  expect([target.region, client.prefix, String(client)]).toEqual(['us', 'order', '[object Object]']);
  expect(client).toBeInstanceOf(OrderClient);
  expect(client.getOrder).toBe(client.getOrder);
  expect(await client).toBe(client);
});

test('a method that is replaced later is the one that is called', async () => {
  const target = { get: () => 'old' };
  const client = setUp().circuit.proxy(target);
  await client.get();
  target.get = () => 'new';
  expect(await client.get()).toBe('new');
});

test('a frozen client can be proxied', async () => {
  await expect(
    setUp()
      .circuit.proxy(Object.freeze({ get: () => 'order' }))
      .get(),
  ).resolves.toBe('order');
});

test('a client that is a function is protected however it is called', async () => {
  const { circuit } = setUp();
  const client = circuit.proxy(Object.assign((id) => id, { get: (id) => id }));
  expect(await Promise.all([client(1), client.get(2), client.call(null, 3), client.bind(null)(4)])).toEqual([
    1, 2, 3, 4,
  ]);
  expect(circuit.snapshot().totals.success).toBe(4);
});

test('a frozen function, and a client with a read-only method, can be proxied', async () => {
  const { circuit } = setUp();
  const frozen = circuit.proxy(Object.freeze(Object.assign(() => 'called', { get: () => 'got' })));
  const fixed = circuit.proxy(Object.defineProperty({}, 'get', { value: () => 'fixed' }));
  expect([await frozen(), await frozen.get(), await fixed.get()]).toEqual(['called', 'got', 'fixed']);
  expect(circuit.snapshot().totals.success).toBe(3);
});

const REFUSED = { code: 'CIRCUIT_OPEN' };

const jsonService = (answer) =>
  httpService((request, response) =>
    response.setHeader('content-type', 'application/json').end(JSON.stringify(answer(request))),
  );

test("OpenAI's nested methods are protected once they are named, and keep their helpers", async () => {
  const { circuit } = setUp();
  const service = await jsonService(() => ({ id: 'answer' }));
  const openai = new OpenAI({ apiKey: 'key', baseURL: service.url, maxRetries: 0 });
  const create = () =>
    circuit.proxy(openai, { 'chat.completions': {} }).chat.completions.create({ model: 'm', messages: [] });
  expect(await create()).toEqual({ id: 'answer' });
  expect(await create().withResponse()).toMatchObject({ data: { id: 'answer' }, response: { status: 200 } });
  expect(circuit.snapshot().totals.success).toBe(2);

  circuit.hold('open');
  await expect(create()).rejects.toMatchObject(REFUSED);
  await expect(create().withResponse()).rejects.toMatchObject(REFUSED);
  expect(service.seen).toHaveLength(2);
});

test("Stripe's lists are paged, and its webhooks are checked at once in an outage", async () => {
  const { circuit } = setUp();
  const service = await jsonService(({ url }) => {
    const isFirst = !url.includes('starting_after');
    return { object: 'list', data: [{ id: isFirst ? 'a' : 'b' }], has_more: isFirst };
  });
  const { hostname: host, port } = new URL(service.url);
  const stripe = circuit.proxy(new Stripe('sk_test', { host, port, protocol: 'http', telemetry: false }), {
    customers: {},
  });
  const ids = [];
  for await (const { id } of stripe.customers.list()) ids.push(id);
  expect(ids).toEqual(['a', 'b']);
  expect(await stripe.customers.list().autoPagingToArray({ limit: 5 })).toHaveLength(2);
  expect(service.seen).toHaveLength(4);

  circuit.hold('open');
  await expect(stripe.customers.create({})).rejects.toMatchObject(REFUSED);
  const header = stripe.webhooks.generateTestHeaderString({ payload: '{"id":"event"}', secret: 'secret' });
  expect(stripe.webhooks.constructEvent('{"id":"event"}', header, 'secret')).toEqual({ id: 'event' });
  expect(() => stripe.webhooks.constructEvent('{"id":"forged"}', header, 'secret')).toThrow('No signatures found');
});

test("pg's query and AWS's send are protected", async () => {
  const { circuit } = setUp();
  const { url: endpoint } = await jsonService(() => ({ MessageId: 'sent' }));
  const sqs = circuit.proxy(new SQSClient(awsOptions(endpoint)));
  expect(await sqs.send(new SendMessageCommand({ QueueUrl: endpoint, MessageBody: 'a' }))).toMatchObject({
    MessageId: 'sent',
  });
  expect((await circuit.proxy(scratchPool()).query('SELECT 1 AS id')).rows).toEqual([{ id: 1 }]);
  expect(circuit.snapshot().totals.success).toBe(2);
});

test('a chain on a protected method throws an error that names the way out, which works', async () => {
  const { circuit } = setUp();
  const client = new Redis(redisUrl());
  onTestFinished(() => client.disconnect());
  const key = crypto.randomUUID();
  const guarded = circuit.proxy(client);
  expect(() => guarded.multi().incr(key)).toThrow("{ 'multi': false }");
  const redis = circuit.proxy(client, { multi: false });
  expect(await circuit.run(() => redis.multi().incr(key).del(key).exec())).toEqual([
    [null, 1],
    [null, 1],
  ]);
  circuit.hold('open');
  expect(() => guarded.multi().incr(key)).toThrow("{ 'multi': false }");
});

test('a path to a method protects that method alone, also in a frozen client', async () => {
  const { circuit } = setUp();
  const target = Object.freeze({ shop: Object.freeze({ orders: new OrderClient() }), 'users.list': () => [] });
  const client = circuit.proxy(target, { 'shop.orders.getOrder': { fallback: () => 'empty' }, 'users.list': false });
  circuit.hold('open');
  expect(await client.shop.orders.getOrder(1)).toBe('empty');
  expect([client.shop.orders.close(), client['users.list']()]).toEqual(['orders closed', []]);
  expect(client.shop.orders).toBe(client.shop.orders);
});

test.each([
  [{ 'shop.order': {} }, 'shop.order is not a method'],
  [{ shop: {} }, 'shop has no methods'],
  [{ 'shop.orders': { getOrder: { timeout: -1 } } }, 'shop.orders.getOrder.timeout'],
])('the options %j are refused', (options, message) => {
  expect(() => setUp().circuit.proxy({ shop: { orders: new OrderClient() } }, options)).toThrow(message);
});

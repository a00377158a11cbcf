import { expect, test } from 'vitest';
import { setUp } from '../support/circuit.js';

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

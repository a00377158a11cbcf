import { protectFetch } from 'recloser';
import { expect, test } from 'vitest';
import { observe } from '../../dist/circuit/contract.js';
import { setUp } from '../support/circuit.js';

test('each way to call names its operation to the attempt', async () => {
  const { circuit } = setUp();
  const operations = [];
  observe(circuit, () => (result) => operations.push(result.request.operation));
  const fetch = async () => new Response();

  await circuit.run(() => {});
  await circuit.run(() => {}, { operation: 'run' });
  await circuit.protect(() => {}, { operation: 'protect' })();
  (await circuit.acquire({ operation: 'acquire' })).done('success');
  await circuit.stream(async function* () {}, { operation: 'stream' }).next();
  const client = circuit.proxy({ getOrder() {}, find() {} }, { find: { operation: 'search' } });
  await client.getOrder();
  await client.find();
  await protectFetch(circuit, { fetch })('http://orders/orders/17?full', { method: 'put' });
  await protectFetch(circuit, { fetch, operation: 'fetch' })('http://orders');

  const named = ['run', 'protect', 'acquire', 'stream', 'getOrder', 'search', 'PUT /orders/*', 'fetch'];
  expect(operations).toEqual([undefined, ...named]);
});

test('an operation has at most 200 characters', async () => {
  const call = setUp().circuit.run(() => {}, { operation: 'x'.repeat(201) });
  await expect(call).rejects.toThrow('give text of 1 to 200 characters');
});

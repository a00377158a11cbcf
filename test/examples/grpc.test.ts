import { promisify } from 'node:util';
import { credentials, Server, ServerCredentials, status } from '@grpc/grpc-js';
import { expect, onTestFinished, test } from 'vitest';
import { OrdersClient } from '../../examples/grpc/client.js';
import { OrdersStub } from '../../examples/grpc/stub.js';
import { seededClock } from '../support/clock.js';

/** `get` fails with the status that its id names. `export` sends one order, and leaves the rest to the test. */
async function start() {
  const streams = [];
  const server = new Server();
  server.addService(OrdersStub.service, {
    get: ({ request: { id } }, answer) => (id in status ? answer({ code: status[id] }) : answer(null, { id })),
    export: (stream) => streams.push(stream) && stream.write({ id: '1' }),
  });
  const port = await promisify(server.bindAsync).call(server, '127.0.0.1:0', ServerCredentials.createInsecure());
  const stub = new OrdersStub(`127.0.0.1:${port}`, credentials.createInsecure());
  onTestFinished(() => {
    stub.close();
    server.forceShutdown();
  });
  const clock = seededClock();
  return { clock, streams, client: new OrdersClient(stub, { name: 'orders', clock, trip: { consecutive: 1 } }) };
}

test('of the status codes, only those of an outage open the circuit', async () => {
  const { client } = await start();
  expect(await client.get('42')).toEqual({ id: '42', items: [] });
  for (const name of ['NOT_FOUND', 'RESOURCE_EXHAUSTED', 'CANCELLED', 'UNAVAILABLE']) {
    await expect(client.get(name)).rejects.toMatchObject({ code: status[name] });
  }
  expect(client.circuit.snapshot().totals).toMatchObject({ success: 2, throttled: 1, ignore: 1, failure: 1 });
  await expect(client.export().next()).rejects.toMatchObject({ code: 'CIRCUIT_OPEN' });
});

test('a stream is one call, and a slow reader does not time it out', async () => {
  const { client, clock, streams } = await start();
  const orders = client.export();
  expect((await orders.next()).value.id).toBe('1');
  clock.advance(60_000);
  streams[0].end();
  expect((await orders.next()).done).toBe(true);
  expect(client.circuit.snapshot()).toMatchObject({ inFlight: 0, totals: { success: 1, failure: 0 } });
});

test('a stream that falls silent times out, and is cancelled', async () => {
  const { client, clock, streams } = await start();
  const orders = client.export();
  await orders.next();
  const second = orders.next();
  await new Promise(setImmediate);
  clock.advance(10_000);
  await expect(second).rejects.toMatchObject({ code: 'CALL_TIMEOUT' });
  expect(client.circuit.state).toBe('open');
  await expect.poll(() => streams[0].cancelled).toBe(true);
});

test('a reader that leaves early frees its place, and cancels the stream', async () => {
  const { client, streams } = await start();
  for await (const _ of client.export()) break;
  expect(client.circuit.snapshot()).toMatchObject({ state: 'closed', inFlight: 0, totals: { ignore: 1 } });
  await expect.poll(() => streams[0].cancelled).toBe(true);
});

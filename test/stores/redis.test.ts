import { Redis } from 'ioredis';
import { createCircuit, OptionError } from 'recloser';
import { redisStore } from 'recloser/redis';
import { describe, expect, onTestFinished, test } from 'vitest';
import { redisStorage } from '../../dist/stores/redis/storage.js';
import { runNode } from '../support/command.js';
import { ownRedis, redisUrl } from '../support/stores.js';
import { announce, fleetStorageContract, watching } from './fleet-contract.js';

const RECORD = { version: '1', document: '{}' };

function connect(url, options = {}) {
  const client = new Redis(url, { retryStrategy: () => 20, ...options }).on('error', () => {});
  onTestFinished(() => client.disconnect());
  return client;
}

function circuitOn(store, name = 'orders') {
  const circuit = createCircuit({ name, store });
  onTestFinished(() => circuit.dispose());
  return circuit;
}

const subscribersOn = async (client) => (await client.client('LIST')).match(/ sub=1 /g)?.length ?? 0;
const scriptsRunOn = async (client) =>
  Number(/cmdstat_eval:calls=(\d+)/.exec(await client.info('commandstats'))?.[1] ?? 0);

describe.each([
  ['a plain client', {}],
  ['RESP2 and a keyPrefix', { protocol: 2, keyPrefix: 'app:' }],
  ['a lazy client with no offline queue', { lazyConnect: true, enableOfflineQueue: false }],
  [
    'automatic pipelines and native replies',
    { enableAutoPipelining: true, replyMapping: 'resp3', stringNumbers: true },
  ],
])('with %s', (_kind, options) => {
  fleetStorageContract(
    () => {
      const prefix = `recloser-test:${crypto.randomUUID()}:`;
      const cleaner = connect(redisUrl(), { keyPrefix: options.keyPrefix ?? '' });
      onTestFinished(async () => void (await cleaner.del(`${prefix}circuits`)));
      return () => redisStorage(connect(redisUrl(), options), prefix);
    },
    { watches: true },
  );
});

test.each([
  ['database', { db: 1 }],
  ['keyPrefix', { keyPrefix: 'other:' }],
])('a store with another %s neither sees nor hears this one', async (_kind, options) => {
  const { url } = await ownRedis();
  const [here, there] = [redisStorage(connect(url), 'p:'), redisStorage(connect(url, options), 'p:')];
  const { heard, caughtUp } = await watching(there, there);
  await announce(here, 'orders');
  await caughtUp();

  expect(heard).toEqual([]);
  expect((await there.read(['orders'])).records).toEqual([undefined]);
});

test('a hundred circuits share one read and one subscriber, which goes with the last and leaves the client as it was', async () => {
  const client = connect((await ownRedis()).url);
  await client.ping();
  const shape = () => [Object.keys(client), client.eventNames().map((name) => [name, client.listenerCount(name)])];
  const before = shape();
  const store = redisStore(client);
  const circuits = Array.from({ length: 100 }, (_, index) => circuitOn(store, `service-${index}`));
  await Promise.all(circuits.map((circuit) => circuit.ready()));

  expect(await scriptsRunOn(client)).toBeOneOf([1, 2, 3, 4, 5]);
  await expect.poll(() => subscribersOn(client)).toBe(1);
  expect(shape()).toEqual(before);

  await Promise.all(circuits.map((circuit) => circuit.dispose()));
  await expect.poll(() => subscribersOn(client)).toBe(0);
  expect(client.status).toBe('ready');
});

test("the subscriber ends with the user's client, and comes back with it", async () => {
  const { url } = await ownRedis();
  const [client, observer] = [connect(url), connect(url)];
  const circuit = circuitOn(redisStore(client));
  await expect.poll(() => subscribersOn(observer)).toBe(1);

  await client.quit();
  await expect.poll(() => subscribersOn(observer)).toBe(0);
  await expect.poll(() => circuit.snapshot().fleet.problem).toBe('the Redis client has been closed');

  await client.connect();
  await expect.poll(() => subscribersOn(observer)).toBe(1);
});

test('a lazy client may still be connected by its owner, right after the circuit is made', async () => {
  const client = connect((await ownRedis()).url, { lazyConnect: true });
  const circuit = circuitOn(redisStore(client));
  await Promise.resolve();
  await client.connect();

  await expect.poll(() => circuit.ready()).toBe(true);
});

test('what is asked while Redis is down is refused, and never runs later', async () => {
  const server = await ownRedis();
  const client = connect(server.url, { maxRetriesPerRequest: null });
  const storage = redisStorage(client, 'p:');
  await storage.read(['orders']);
  await server.kill();
  await expect.poll(() => client.status).not.toBe('ready');

  await expect(storage.compareAndSet([{ name: 'orders', next: RECORD, announce: true }])).rejects.toThrow(
    'Redis is not connected',
  );
  await server.restart();
  await client.ping();
  expect(await scriptsRunOn(client)).toBe(0);
});

test('a first connection that is never answered is given up on, with nothing queued', async () => {
  const server = await ownRedis();
  server.freeze();
  const client = connect(server.url);

  await expect(redisStorage(client, 'p:').read(['orders'])).rejects.toThrow('Redis is not connected');
  server.thaw();
  await client.ping();
  expect(await scriptsRunOn(client)).toBe(0);
});

test('writes and announcements work again after a restart, and after the subscriber alone is cut', async () => {
  const server = await ownRedis();
  const client = connect(server.url);
  const storage = redisStorage(client, 'p:');
  const { heard, caughtUp } = await watching(storage, storage);

  await server.wipe();
  await caughtUp();
  expect(await client.client('KILL', 'TYPE', 'pubsub')).toBe(1);
  await caughtUp();
  await client.publish('p:circuits@0', 'a stray message');
  await announce(storage, 'orders');
  await caughtUp();
  expect(heard).toEqual(['orders']);
});

test('a user who may use no channel shares a circuit by the poll alone', async () => {
  const { url } = await ownRedis();
  await connect(url).acl('SETUSER', 'app', 'on', '>secret', '~recloser:*', 'resetchannels', '+@all');
  const [a, b] = [1, 2].map(() => circuitOn(redisStore(connect(url.replace('//', '//app:secret@')))));
  const errors = [];
  a.on('error', (error) => errors.push(error));
  await b.ready();
  a.hold('open');

  await expect.poll(() => b.state).toBe('open');
  expect(errors).toEqual([]);
});

test.each(['up', 'frozen', 'down'])(
  'with Redis %s, a process exits in silence once its own client is closed',
  async (state) => {
    const server = await ownRedis();
    const program = `
    import { once } from 'node:events';
    import { Redis } from 'ioredis';
    import { createCircuit } from 'recloser';
    import { redisStore } from 'recloser/redis';
    const client = new Redis('${server.url}', { disconnectTimeout: 0 }).on('error', () => {});
    const circuit = createCircuit({ name: 'orders', store: redisStore(client) });
    await once(process.stdin.resume(), 'end');
    await circuit.flush();
    client.disconnect();`;
    const { child, ended } = runNode(['--input-type=module', '--eval', program]);
    const observer = connect(server.url);
    await expect.poll(() => subscribersOn(observer)).toBe(1);
    if (state === 'frozen') server.freeze();
    if (state === 'down') await server.kill();
    child.stdin.end();

    expect(await ended).toEqual({ code: 0, stdout: '', stderr: '' });
  },
);

test('importing the store does not load ioredis', async () => {
  const program = `
    const loaded = () => Object.keys(require.cache).some((path) => path.includes('ioredis'));
    import('recloser/redis').then(loaded).then((before) => import('ioredis').then(() => console.log(before, loaded())));`;
  expect((await runNode(['--eval', program], { env: {} }).ended).stdout).toBe('false true\n');
});

test.each([
  ['redis://:secret@127.0.0.1', 'a URL'],
  [{ isOpen: false, duplicate() {}, eval() {} }, 'a client of node-redis'],
  [{ host: '127.0.0.1', password: 'secret' }, 'not an ioredis client'],
  [undefined, 'missing'],
])('%j is refused as a client, without being quoted', (client, what) => {
  const problem = `is ${what}; give an ioredis client, as in redisStore(new Redis(url))`;
  expect(() => redisStore(client)).toThrow(new OptionError('client', problem));
});

test('an unknown option or an empty prefix is refused', () => {
  const client = connect(redisUrl(), { lazyConnect: true });
  expect(() => redisStore(client, { keyPrefix: 'a' })).toThrow('keyPrefix is not an option; there are prefix');
  expect(() => redisStore(client, { prefix: '' })).toThrow('prefix is ""');
});

import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster, Redis } from 'ioredis';
import { isObject, OptionError } from '../../support/readers.js';

/** A `Redis` or a `Cluster` of ioredis 5 or 6. It is known by its shape, since each copy of ioredis has its own types. */
export interface RedisClient {
  /** The state of its connection, such as `ready`. */
  readonly status: string;
  /** Called for a client with `lazyConnect`. */
  connect(): Promise<unknown>;
  /** Makes the connection that listens for changes. */
  duplicate(): unknown;
  /** Runs the store's scripts. */
  eval(script: string, keyCount: number, ...args: string[]): Promise<unknown>;
}

export type Client = Redis | Cluster;

/** Under the fleet's own deadline, so that nothing is sent after it has been given up on. */
const CONNECTION_WAIT = 1_500;
const LOOK_EVERY = 5;

/** The refusal quotes nothing, since a URL may hold a password. */
export function readClient(value: unknown): Client {
  if (isObject(value) && typeof value.status === 'string' && typeof value.duplicate === 'function') {
    return value as unknown as Client;
  }
  throw new OptionError('client', `is ${describe(value)}; give an ioredis client, as in redisStore(new Redis(url))`);
}

function describe(value: unknown): string {
  if (typeof value === 'string' || value instanceof URL) return 'a URL';
  if (isObject(value) && 'isOpen' in value) return 'a client of node-redis';
  return value === undefined ? 'missing' : 'not an ioredis client';
}

/**
 * Waits for a connection that is being made, or has yet to be. It looks rather than listens,
 * since Node warns of a leak when a client has more than ten listeners, and any number of stores may share one.
 */
export async function whileConnecting(client: Client): Promise<void> {
  // With `lazyConnect`, any command would connect it. The user goes first, since a second `connect()` rejects.
  if (client.status === 'wait') await sleep(0);
  if (client.status === 'wait') client.connect().catch(() => {});
  const deadline = performance.now() + CONNECTION_WAIT;
  while ((client.status === 'connecting' || client.status === 'connect') && performance.now() < deadline) {
    await sleep(LOOK_EVERY, undefined, { ref: false });
  }
}

/**
 * Runs a script, but only on a live connection: ioredis would queue it, and run it long after it mattered.
 * The text goes with every call. It is short, and a server that restarted or took over then has nothing to be taught.
 */
export async function runScript(client: Client, script: string, key: string, args: string[]): Promise<unknown> {
  await whileConnecting(client);
  if (client.status === 'end') throw new Error('the Redis client has been closed');
  if (client.status !== 'ready') throw new Error('Redis is not connected');
  return client.eval(script, 1, key, ...args);
}

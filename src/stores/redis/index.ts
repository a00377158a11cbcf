import { fleetStore } from '../../fleet/fleet-store.js';
import type { FleetStore } from '../../fleet/link.js';
import { defaulted, object, text } from '../../support/readers.js';
import { type RedisClient, readClient } from './client.js';
import { redisStorage } from './storage.js';

export type { RedisClient };

/** The options of `redisStore`. */
export interface RedisStoreOptions {
  /** Starts the name of the store's one key and its channel, after the client's `keyPrefix`. `recloser:` by default. */
  prefix?: string | undefined;
}

const readOptions = object({ prefix: defaulted(text(512), 'recloser:') });

/**
 * Shares circuits through Redis. The client stays yours to close; one with `lazyConnect` is connected by the first circuit.
 * Give all your circuits the same store: they then share one poll, and one more connection that listens for changes.
 */
export function redisStore(client: RedisClient, options: RedisStoreOptions = {}): FleetStore {
  return fleetStore(redisStorage(readClient(client), readOptions(options, '').prefix));
}

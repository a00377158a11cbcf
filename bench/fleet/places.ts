// The real stores that the fleet's benchmarks run on.
import { join } from 'node:path';
import { Redis } from 'ioredis';
import pg from 'pg';
import type { FleetStore } from 'recloser';
import { postgresStore } from 'recloser/postgres';
import { redisStore } from 'recloser/redis';
import { sqliteStore } from 'recloser/sqlite';
import { Channel } from '../../dist/stores/sqlite/channel.js';
import { startPostgres, startRedis } from '../../tools/store-servers.js';
import { scratchFolder } from '../scratch.js';

/** Calls `measure` with each store's name and address in turn. */
export async function onEachStore(measure: (label: string, address: string) => Promise<void>): Promise<void> {
  for (const [label, start] of [
    ['Redis', startRedis],
    ['PostgreSQL', startPostgres],
  ] as const) {
    const server = await start();
    try {
      await measure(label, server.url);
    } finally {
      await server.stop();
    }
  }
  await measure('SQLite', join(scratchFolder(), 'fleet.db'));
}

/** `onRequest` hears of each request that the store makes of its driver. */
export function connect(address: string, onRequest = (): void => {}): FleetStore {
  if (address.startsWith('redis:')) {
    const client = new Redis(address);
    spyOn(client, 'sendCommand', onRequest);
    return redisStore(client);
  }
  if (address.startsWith('postgres:')) {
    spyOn(pg.Client.prototype, 'query', onRequest);
    return postgresStore(new pg.Pool({ connectionString: address, max: 2 }));
  }
  spyOn(Channel.prototype, 'ask', onRequest);
  return sqliteStore(address);
}

function spyOn<Owner>(owner: Owner, method: keyof Owner, onCall: () => void): void {
  owner[method] = new Proxy(owner[method] as () => unknown, {
    apply(original, self, args) {
      onCall();
      return Reflect.apply(original, self, args);
    },
  }) as Owner[keyof Owner];
}

// The real stores that the fleet's benchmarks run on.
import { join } from 'node:path';
import { Redis } from 'ioredis';
import pg from 'pg';
import type { FleetStore } from 'recloser';
import { postgresStore } from 'recloser/postgres';
import { redisStore } from 'recloser/redis';
import { sqliteStore } from 'recloser/sqlite';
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

export function connect(address: string): FleetStore {
  if (address.startsWith('redis:')) return redisStore(new Redis(address));
  if (address.startsWith('postgres:')) return postgresStore(new pg.Pool({ connectionString: address, max: 2 }));
  return sqliteStore(address);
}

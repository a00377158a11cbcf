// Real Redis and PostgreSQL servers: one of each for the whole run, and others for a test to break.
import { inject, onTestFinished } from 'vitest';
import { startPostgres, startRedis } from '../../tools/store-servers.js';

const shared = await (await fetch(inject('sharedServers'))).json();
if (shared.problem) throw new Error(shared.problem);

/** Shared by the whole run, and perhaps somebody's own: use a schema of your own, and never wipe it. */
export const postgresUrl = (): string => shared.postgres;

/** Shared by the whole run, and perhaps somebody's own: use a prefix of your own, and never wipe it. */
export const redisUrl = (): string => shared.redis;

/** A PostgreSQL that ends with the test. A concurrent test passes its own `onTestFinished`. */
export const ownPostgres = (atEnd = onTestFinished) => own(startPostgres(), atEnd);

/** A Redis that ends with the test. A concurrent test passes its own `onTestFinished`. */
export const ownRedis = (atEnd = onTestFinished) => own(startRedis(), atEnd);

async function own(starting, atEnd) {
  atEnd(async () => (await starting).stop());
  const server = await starting;
  return {
    url: server.url,
    kill: () => server.kill(),
    freeze: () => server.freeze(),
    thaw: () => server.thaw(),
    wipe: () => server.wipe(),
    restart: () => server.restart(),
  };
}

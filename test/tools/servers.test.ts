import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { connect } from 'node:net';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import pg from 'pg';
import { describe, expect, test } from 'vitest';
import { runNode } from '../support/command.js';
import { scratchFile } from '../support/scratch.js';
import { ownPostgres, ownRedis } from '../support/stores.js';

/** Each connects, counts one more visit, and gives the count. */
async function visitRedis(url) {
  const redis = new Redis(url, { retryStrategy: null }).on('error', () => {});
  return redis.incr('visits').finally(() => redis.disconnect());
}

async function visitPostgres(url) {
  const client = new pg.Client(url);
  await client.connect();
  const results = await client.query('CREATE TABLE IF NOT EXISTS v (); INSERT INTO v DEFAULT VALUES; SELECT FROM v');
  await client.end();
  return results[2].rowCount;
}

describe.each([
  ['Redis', ownRedis, visitRedis],
  ['PostgreSQL', ownPostgres, visitPostgres],
])('a throwaway %s', (_name, own, visit) => {
  test('is silent while frozen, gone when killed, whole after a restart and empty after a wipe', async () => {
    const server = await own();
    expect(await visit(server.url)).toBe(1);

    server.freeze();
    const held = visit(server.url);
    expect(await Promise.race([held, sleep(200, 'silent')])).toBe('silent');
    server.thaw();
    expect(await held).toBe(2);

    await server.kill();
    await expect(visit(server.url)).rejects.toThrow();
    await server.restart();
    expect(await visit(server.url)).toBe(3);

    await server.wipe();
    expect(await visit(server.url)).toBe(1);
  });
});

test('servers and their files go when their owner is killed, also frozen ones', async () => {
  const folder = dirname(scratchFile());
  const program = `
    import { chmodSync } from 'node:fs';
    import { startPostgres, startRedis } from './tools/store-servers.ts';
    chmodSync(process.env.TMPDIR, 0o755);
    const servers = await Promise.all([startRedis(), startPostgres()]);
    for (const server of servers) server.freeze();
    console.log(JSON.stringify(servers.map(({ url }) => new URL(url).port)));`;
  const env = { ...process.env, TMPDIR: folder };
  const { child } = runNode(['--import', 'tsx', '--input-type=module', '--eval', program], { env });
  const ports = JSON.parse((await once(child.stdout, 'data'))[0]);
  const left = () => readdirSync(folder).filter((name) => name.startsWith('recloser-server-'));
  expect(left()).toHaveLength(2);

  child.kill('SIGKILL');

  await expect.poll(left).toEqual([]);
  for (const port of ports) await expect(once(connect(port, '127.0.0.1'), 'connect')).rejects.toThrow('ECONNREFUSED');
});

// What `backlogStore.keys` costs a stored write: the gateway's CPU time for each 202, with SQLite's thread.
import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Pool } from 'undici';
import { alternate } from '../rounds.js';
import { ratios, withSpread } from '../statistics.js';

const CLIENTS = 32;
const WRITES = 1_000;
const WARM_UP_ROUNDS = 4;
const ROUNDS = 11;
const body = Buffer.alloc(2_000, 'x');

const CASES = {
  POST: () => ({ method: 'POST', path: '/orders', body }),
  'PUT with an Idempotency-Key': () => {
    return { method: 'PUT', path: `/orders/${randomUUID()}`, headers: { 'idempotency-key': randomUUID() }, body };
  },
};

type Write = (typeof CASES)[keyof typeof CASES];

async function start(keyCount: number, upstream: string) {
  const child = fork(new URL('encryption-gateway.ts', import.meta.url), [String(keyCount), upstream]);
  const [url] = await once(child, 'message');
  const pool = new Pool(url, { connections: CLIENTS });
  async function cpuTime(): Promise<number> {
    child.send('cpu');
    const [{ user, system }] = await once(child, 'message');
    return user + system;
  }
  return {
    /** Microseconds for each write. */
    async measure(write: Write): Promise<number> {
      const before = await cpuTime();
      let left = WRITES;
      const client = async (): Promise<void> => {
        while (left-- > 0) {
          const answer = await pool.request(write());
          assert.equal(answer.statusCode, 202);
          await answer.body.dump();
        }
      };
      await Promise.all(Array.from({ length: CLIENTS }, client));
      return ((await cpuTime()) - before) / WRITES;
    },
    stop: () => pool.close().then(() => child.disconnect()),
  };
}

export async function run(): Promise<void> {
  const service = createServer(() => assert.fail('a held circuit sent a request'));
  await once(service.listen(0, '127.0.0.1'), 'listening');
  const upstream = `http://127.0.0.1:${(service.address() as AddressInfo).port}`;
  const rows: Record<string, object> = {};
  for (const [name, write] of Object.entries(CASES)) {
    const [plain, encrypted] = await Promise.all([start(0, upstream), start(1, upstream)]);
    const gateways = { plain, encrypted };
    const measure = (rounds: number) =>
      alternate(['plain', 'encrypted'] as const, rounds, (which) => gateways[which].measure(write));
    await measure(WARM_UP_ROUNDS);
    const times = await measure(ROUNDS);
    rows[name] = {
      'plain, µs': withSpread(times.plain),
      'encrypted, µs': withSpread(times.encrypted),
      'encrypted ÷ plain': withSpread(ratios(times.encrypted, times.plain), 2),
    };
    await Promise.all([plain.stop(), encrypted.stop()]);
  }
  service.close();
  console.table(rows);
}

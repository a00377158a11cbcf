import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, request } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { startPostgres } from '../../tools/store-servers.js';
import { startGateway } from '../real-servers/gateway.js';
import { mebibytes } from '../resident-memory.js';
import { scratchFolder } from '../scratch.js';

const UPLOADS = 100;
const BODY = randomBytes(10_000_000);

/** A service that answered at once would never let bodies pile up in the gateway. */
const SERVICE_LATENCY = 500;

interface Case {
  readonly isDown?: boolean;
  readonly isChunked?: boolean;
  readonly store?: string;
}

/** How far the memory of `recloser serve` grows under a hundred 10 MB uploads at once, with 256 MiB for bodies. */
export async function run(): Promise<void> {
  const postgres = await startPostgres();
  try {
    const cases: Record<string, Case> = {
      healthy: {},
      chunked: { isChunked: true },
      'down, SQLite': { isDown: true },
      'down, PostgreSQL': { isDown: true, store: postgres.url },
    };
    const rows: Record<string, object> = {};
    for (const [name, each] of Object.entries(cases)) {
      if (name.includes(process.env.CASE ?? '')) rows[name] = await measure(each);
    }
    console.table(rows);
  } finally {
    await postgres.stop();
  }
}

async function measure({ isDown = false, isChunked = false, store }: Case): Promise<object> {
  let status = isDown ? 503 : 200;
  const delivered = new Set<unknown>();
  const service = createServer(async (incoming, response) => {
    let size = 0;
    incoming.on('data', (chunk) => (size += chunk.length));
    await once(incoming, 'end');
    if (status === 200 && size === BODY.length) delivered.add(incoming.headers['idempotency-key']);
    response.statusCode = status;
    await sleep(SERVICE_LATENCY);
    response.end();
  });
  await once(service.listen(0, '127.0.0.1'), 'listening');
  const upstream = `http://127.0.0.1:${(service.address() as AddressInfo).port}`;
  const gateway = await startGateway(upstream, scratchFolder(), store ? ['--backlog-store', store] : []);
  try {
    const idle = mebibytes(gateway.pid, 'VmRSS');
    const growth = (): number => mebibytes(gateway.pid, 'VmHWM') - idle;
    const start = performance.now();
    const statuses = await Promise.all(Array.from({ length: UPLOADS }, () => upload(gateway.url, isChunked)));
    const taken = statuses.filter((each) => each === (isDown ? 202 : 200)).length;
    const burst = { taken, seconds: Math.round((performance.now() - start) / 100) / 10, 'growth, MiB': growth() };

    status = 200;
    while ((await gateway.pending()) > 0) await sleep(250);
    assert.equal(delivered.size, taken, 'an upload that was taken did not arrive whole');
    return isDown ? { ...burst, 'with the replay, MiB': growth() } : burst;
  } finally {
    await gateway.stop();
    service.close();
  }
}

async function upload(url: string, isChunked: boolean): Promise<number> {
  const headers = isChunked ? { 'transfer-encoding': 'chunked' } : {};
  const [response] = await once(request(url, { method: 'POST', headers }).end(BODY), 'response');
  return response.resume().statusCode;
}

// One mixed outage, on real sockets and SQLite. The gateway has its defaults, but for a `deadAfter` of seconds.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { pino } from 'pino';
import { Gateway } from '../../dist/gateway/gateway.js';
import { parseUpstream } from '../../dist/gateway/service/upstream.js';
import { openBacklogStore } from '../../dist/gateway/stores/open.js';
import { parseBacklogStoreUrl } from '../../dist/gateway/stores/url.js';
import { scratchFolder } from '../scratch.js';

export interface OutageResult {
  'reads ok, from the restart': string;
  'reads ok, from closing': string;
  'seconds to replay': number;
  dead: number;
}

const KEYS = 50;
const OUTAGE_WRITES = 1_000;
const WRITES_A_SECOND = 80;
const READS_A_SECOND = 40;
// 250 requests a second, so about half is left for the replay.
const WORKERS = 10;
const WORK_MS = 40;

const isPoison = (write: number): boolean => write < OUTAGE_WRITES && write % 101 === 7;

let isDown = true;
let held = 0;
const line: (() => void)[] = [];
const processed = new Set<number>();

const server = createServer(async (request, response) => {
  const body = await text(request);
  if (isDown) return void response.writeHead(503).end();
  if (++held > WORKERS) await new Promise<void>((resolve) => line.push(resolve));
  await sleep(WORK_MS);
  line.shift()?.();
  held--;
  if (request.method === 'PUT' && isPoison(Number(body))) response.statusCode = 500;
  else if (request.method === 'PUT') processed.add(Number(body));
  response.end();
});
await once(server.listen(0, '127.0.0.1'), 'listening');

const upstream = parseUpstream(`http://127.0.0.1:${(server.address() as AddressInfo).port}`);
const store = await openBacklogStore(parseBacklogStoreUrl(`sqlite:${scratchFolder()}/backlog.db`, 'the store'));
const gateway = await Gateway.start({
  services: [{ name: 'orders', upstreams: [upstream] }],
  routes: [{ path: '/', service: 'orders', backlog: { deadAfter: { failures: 3, over: 1_000 } } }],
  backlogStore: store,
  listen: { host: '127.0.0.1', port: 0 },
  log: pino({ level: 'silent' }),
});

async function call(path: string, init?: RequestInit): Promise<number> {
  const response = await fetch(gateway.url + path, init);
  await response.arrayBuffer();
  return response.status;
}

let written = 0;
let closedAt = Infinity;
const reads: Promise<{ at: number; isOk: boolean }>[] = [];
const writes: Promise<number>[] = [];
gateway.services[0]?.circuit.on('state', ({ to }) => {
  if (to === 'closed') closedAt = Math.min(closedAt, performance.now());
});
const timers = [
  setInterval(() => {
    writes.push(call(`/orders/${written % KEYS}`, { method: 'PUT', body: String(written++) }));
  }, 1_000 / WRITES_A_SECOND),
  setInterval(() => {
    const at = performance.now();
    reads.push(call('/orders').then((status) => ({ at, isOk: status === 200 })));
  }, 1_000 / READS_A_SECOND),
];

while (written < OUTAGE_WRITES) await sleep(10);
isDown = false;
const restartedAt = performance.now();
const good = (count: number): number[] => [...Array(count).keys()].filter((write) => !isPoison(write));
while (good(OUTAGE_WRITES).some((write) => !processed.has(write))) {
  assert(performance.now() - restartedAt < 120_000, 'the replay did not catch up');
  await sleep(50);
}
const replayedAt = performance.now();
// The writes go on, since an entry is blamed only while others are delivered.
while (((await gateway.backlogs[0]?.entries.stats())?.oldestAge ?? 0) > performance.now() - restartedAt)
  await sleep(100);
for (const timer of timers) clearInterval(timer);
assert((await Promise.all(writes)).every((status) => status === 200 || status === 202));
const answers = await Promise.all(reads);
await gateway.backlogs[0]?.entries.drained();
const dead = (await gateway.backlogs[0]?.entries.stats())?.dead ?? 0;
await gateway.close();
server.close();

for (let key = 0; key < KEYS; key++) {
  const ofKey = (write: number): boolean => write % KEYS === key;
  assert.deepEqual([...processed].filter(ofKey), good(written).filter(ofKey));
}
assert.equal(dead, written - good(written).length);

function readsOkSince(start: number): string {
  const during = answers.filter(({ at }) => at >= start && at <= replayedAt);
  return `${((100 * during.filter(({ isOk }) => isOk).length) / during.length).toFixed(1)}% of ${during.length}`;
}

const result: OutageResult = {
  'reads ok, from the restart': readsOkSince(restartedAt),
  'reads ok, from closing': readsOkSince(closedAt),
  'seconds to replay': Math.round((replayedAt - restartedAt) / 100) / 10,
  dead,
};
console.log(JSON.stringify(result));

// Stores so many entries, replays them, and prints what that took: measure-scale.ts ENTRIES no-keys|hot-key
import assert from 'node:assert/strict';
import { createBacklog, createCircuit } from 'recloser';
import { sqliteStore } from 'recloser/sqlite';
import { scratchFolder } from '../scratch.js';
import { type OrderEvent, orderEvent } from './event.js';
import { OrderWatch, skewedKey } from './keys.js';

export interface ScaleResult {
  /** Microseconds for each entry. */
  readonly storing: number;
  readonly replaying: number;
  /** The most resident memory, in MiB. */
  readonly memory: number;
}

const CALLERS = 64;
const entries = Number(process.argv[2]);
const hasKeys = process.argv[3] === 'hot-key';

const order = new OrderWatch();
let delivered = 0;
const circuit = createCircuit({ name: 'bench' });
const backlog = createBacklog({
  name: 'bench',
  circuit,
  store: sqliteStore(`${scratchFolder()}/scale.db`),
  deliver({ n }: OrderEvent, { key }) {
    delivered++;
    order.see(n, key);
  },
});

async function perEntry(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return ((performance.now() - start) * 1_000) / entries;
}

let sent = 0;
async function caller(): Promise<void> {
  for (let n = sent++; n < entries; n = sent++)
    await backlog.send(orderEvent(n), { key: hasKeys ? skewedKey(n) : undefined });
}

circuit.hold('open');
const storing = await perEntry(() => Promise.all(Array.from({ length: CALLERS }, caller)));
circuit.release();
const replaying = await perEntry(() => backlog.drained());

assert.deepEqual({ delivered, outOfOrder: order.outOfOrder }, { delivered: entries, outOfOrder: 0 });
console.log(
  JSON.stringify({ storing, replaying, memory: process.resourceUsage().maxRSS / 1_024 } satisfies ScaleResult),
);

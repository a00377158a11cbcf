// Prints what successful calls cost: measure-calls.ts ADDRESS|none CALLS_A_SECOND|Infinity
import assert from 'node:assert/strict';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { createCircuit } from 'recloser';
import { connect } from './places.js';

export interface CallCost {
  readonly nanoseconds: number;
  readonly callsASecond: number;
  readonly requestsASecond: number;
}

const BATCH = 2_000;
const address = process.argv[2] as string;
const rate = Number(process.argv[3]);
let requests = 0;
let reached = 0;

const store = address === 'none' ? undefined : connect(address, () => requests++);
const circuit = createCircuit({ name: crypto.randomUUID(), store });
const work = async (): Promise<number> => ++reached;
while (!(await circuit.ready())) await sleep(100);

async function callFor(ms: number): Promise<CallCost> {
  requests = reached = 0;
  const start = performance.now();
  const seconds = (): number => (performance.now() - start) / 1_000;
  while (seconds() < ms / 1_000) {
    const due = Math.min(rate * seconds() - reached, BATCH);
    for (let n = 0; n < due; n++) await circuit.run(work);
    // The store's traffic is part of the cost.
    await (due < BATCH ? sleep(1) : nextTurn());
  }
  const elapsed = seconds();
  return {
    nanoseconds: (elapsed * 1e9) / reached,
    callsASecond: reached / elapsed,
    requestsASecond: requests / elapsed,
  };
}

await callFor(500);
const cost = await callFor(rate === Infinity ? 1_000 : 4_000);
assert.equal(circuit.snapshot().fleet?.store, store && 'connected');
console.log(JSON.stringify(cost));
process.exit();

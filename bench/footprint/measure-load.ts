// Prints the nanoseconds of a call under a load: measure-load.ts in-flight|window SIZE
import assert from 'node:assert/strict';
import { createCircuit } from 'recloser';

const size = Number(process.argv[3]);
const inFlight = process.argv[2] === 'in-flight' ? size : 1;
const trip = process.argv[2] === 'window' ? { rate: { ratio: 0.5, minCalls: 10, lastCalls: size } } : undefined;
const circuit = createCircuit({ name: 'bench', timeout: 600_000, limit: { concurrency: 100_000 }, trip });

// The others hang, so that what is measured is the circuit's bookkeeping, and not the collector's work on live promises.
for (let n = 1; n < inFlight; n++) void circuit.run(() => new Promise(() => {}));

let reached = 0;
const work = async (): Promise<number> => ++reached;
async function time(calls: number): Promise<number> {
  const start = performance.now();
  for (let n = 0; n < calls; n++) await circuit.run(work);
  return ((performance.now() - start) * 1e6) / calls;
}

await time(200_000);
const nanoseconds = await time(500_000);
assert.deepEqual([reached, circuit.snapshot().inFlight], [700_000, inFlight - 1]);
console.log(nanoseconds);
process.exit();

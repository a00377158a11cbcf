// Prints the nanoseconds that one contender takes for a call: measure.ts CONTENDER CASE
import assert from 'node:assert/strict';
import { CASES, type Case } from './cases.js';
import { CONTENDERS, type Contender, type Work } from './contenders.js';

const BATCH = 2_000;
const chosen = CASES[Number(process.argv[3])] as Case;
let reached = 0;
let answered = 0;
let refused = 0;

const WORK: Record<Case['work'], Work> = {
  succeed: async () => ++reached,
  fail: () => Promise.reject(new Error(`failure ${++reached}`)),
  'read the signal': async (context) => (context?.signal.aborted === false ? ++reached : 0),
};

const call = await CONTENDERS[process.argv[2] as Contender](WORK[chosen.work], chosen.protection);
const onAnswer = (): number => answered++;
const onRefusal = (): number => refused++;

async function callFor(ms: number): Promise<{ calls: number; elapsed: number }> {
  const start = performance.now();
  let calls = 0;
  for (; performance.now() - start < ms; calls += BATCH) {
    for (let n = 0; n < BATCH; n++) await call().then(onAnswer, onRefusal);
    // Timers and other deferred work are part of the cost.
    await new Promise(setImmediate);
  }
  return { calls, elapsed: performance.now() - start };
}

await callFor(400);
reached = answered = refused = 0;
const { calls, elapsed } = await callFor(800);

const expected = chosen.work === 'fail' ? [0, 0, calls] : [calls, calls, 0];
assert.deepEqual([reached, answered, refused], expected, 'the contender did not do the work');
console.log((elapsed * 1e6) / calls);
process.exit();

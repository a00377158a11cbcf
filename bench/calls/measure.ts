// Prints the nanoseconds that one contender takes for a call: measure.ts CONTENDER CASE
import assert from 'node:assert/strict';
import { CASES, type Case } from './cases.js';
import { CONCURRENCY, CONTENDERS, type Contender, type Work } from './contenders.js';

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

const guard = (work: Work) => CONTENDERS[process.argv[2] as Contender](work, chosen.protection);
const call = await guard(WORK[chosen.work]);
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

// Last, so that these calls do not shape the code that is timed.
reached = 0;
const failing = await guard(WORK.fail);
for (let n = 0; n < 100; n++) await failing().catch(() => {});
assert.ok(reached < 100, 'the contender has no breaker');
reached = 0;
const hanging = await guard(() => new Promise(() => reached++));
for (let n = 0; n <= CONCURRENCY; n++) hanging().catch(() => {});
await new Promise(setImmediate);
assert.ok(chosen.protection === 'bare' || reached === CONCURRENCY, 'the contender has no limit');

console.log((elapsed * 1e6) / calls);
process.exit();

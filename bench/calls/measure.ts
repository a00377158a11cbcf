// One contender of one case, in a process of its own: measure.ts CASE CONTENDER
// Given a number, it calls for so many milliseconds and answers with the nanoseconds that a call took. Given 'check', it checks its work.
import assert from 'node:assert/strict';
import { CASES, type Case } from './cases.js';
import { fail, service } from './work.js';

/** The event loop takes a turn after about this many milliseconds of calls. */
const BATCH_TIME = 2;

const [title = '', name = ''] = process.argv.slice(2);
const { recloser, peers, work } = CASES[title] as Case;
const contender = await (peers[name] ?? recloser)(work);
let batch = 1;
let answered = 0;
let rejected = 0;
const onAnswer = (): number => answered++;
const onRejection = (): number => rejected++;

async function callFor(ms: number): Promise<number> {
  const until = performance.now() + ms;
  let calls = 0;
  let elapsed = 0;
  while (performance.now() < until) {
    contender.prepare?.(batch);
    const start = performance.now();
    await callBatch(batch);
    elapsed += performance.now() - start;
    calls += batch;
    batch = Math.ceil((BATCH_TIME * calls) / elapsed);
  }
  return (elapsed * 1e6) / calls;
}

async function callBatch(calls: number): Promise<void> {
  for (let n = 0; n < calls; n++) await contender.call().then(onAnswer, onRejection);
  // Timers and other deferred work are part of the cost.
  await new Promise(setImmediate);
}

async function check(): Promise<'checked'> {
  if (work === fail) assert.ok(answered === 0 && service.reached < 100, 'the contender did not refuse the calls');
  // A hedge may do the work a second time, if this process is held up.
  else assert.ok(rejected === 0 && service.reached >= answered, 'the contender did not do the work');
  await contender.check?.(answered);
  return 'checked';
}

process.on('message', async (order) => process.send?.(await (order === 'check' ? check() : callFor(Number(order)))));
process.on('disconnect', () => process.exit());
process.send?.('ready');

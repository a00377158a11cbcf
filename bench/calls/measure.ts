// One contender of one case, in a process of its own: measure.ts CASE CONTENDER
// It first warms up. Then it answers 'time' with the nanoseconds that a call takes, and 'check' once it has checked its work.
import assert from 'node:assert/strict';
import { CASES, type Case } from './cases.js';
import { fail, service } from './work.js';

/** The event loop takes a turn after about this many milliseconds of calls. */
const BATCH_TIME = 2;

/** The milliseconds for which each timing lasts. */
const TURN = 40;

/** It is processor time, so that the compiler gets as far on a busy machine as on an idle one. */
const WARM_UP = 400;

const [title = '', name = ''] = process.argv.slice(2);
const { recloser, peers, work, stretch = 1 } = CASES[title] as Case;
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

async function warmUp(): Promise<void> {
  const start = process.cpuUsage();
  while (process.cpuUsage(start).user < 1_000 * WARM_UP * stretch) await callFor(TURN);
}

await warmUp();
process.on('message', async (order) => process.send?.(await (order === 'check' ? check() : callFor(TURN * stretch))));
process.on('disconnect', () => process.exit());
process.send?.('ready');

// Prints the heap that each of many idle circuits takes, in bytes: measure-heap.ts recloser|opossum|opossum-tuned
import assert from 'node:assert/strict';
import { EventEmitter } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import CircuitBreaker from 'opossum';
import { createCircuitGroup } from 'recloser';

// Each of opossum's breakers has a timer that fires every second, so 100,000 would keep a core busy.
const CIRCUITS = process.argv[2] === 'recloser' ? 100_000 : 10_000;
let calls = 0;
const work = async (): Promise<number> => ++calls;

function heap(): number {
  assert.ok(globalThis.gc, 'run this with --expose-gc');
  globalThis.gc();
  return process.memoryUsage().heapUsed;
}

const group = createCircuitGroup({ name: 'hosts', max: CIRCUITS });
const breakers = new Map<string, CircuitBreaker>();
// What opossum offers for many breakers: one timer for all, and no snapshots.
const rotateBucketController = new EventEmitter().setMaxListeners(0);
setInterval(() => rotateBucketController.emit('rotate'), 1_000);
const tuning = process.argv[2] === 'opossum-tuned' ? { enableSnapshots: false, rotateBucketController } : {};
const before = heap();

// Each has made a call, since a group makes a circuit only for one.
for (let n = 0; n < CIRCUITS; n++) {
  const key = `host-${n}`;
  if (process.argv[2] === 'recloser') await group.get(key).run(work);
  else
    await breakers
      .set(key, new CircuitBreaker(work, { name: key, ...tuning }))
      .get(key)
      ?.fire();
}
// Past the timeout, so that nothing is left of the calls; it also lets opossum fill its ten-second window.
await sleep(11_000);

const bytes = (heap() - before) / CIRCUITS;
assert.deepEqual([calls, group.size + breakers.size], [CIRCUITS, CIRCUITS]);
console.log(bytes);
process.exit();

// Leaves a fleet's state of each kind in a store, and is killed. `write.ts` runs it with the build of a release.
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { createCircuit } from 'recloser';
import { redisStore } from 'recloser/redis';

const [, url, version] = process.argv;
const store = redisStore(new Redis(url));
const FOR_EVER = 1e12;

async function join(name, options = {}) {
  const circuit = createCircuit({ name, store, trip: { consecutive: 2 }, ...options });
  await circuit.ready();
  return circuit;
}
const reset = Object.assign(new Error('socket hang up'), { code: 'ECONNRESET' });
const fail = (circuit) => circuit.run(() => Promise.reject(reset)).catch(() => {});

const held = await join('held');
held.hold('open', { reason: 'planned work', for: FOR_EVER });
await held.flush();

const released = await join('released');
released.hold('open');
await released.flush();
released.release();
await released.flush();

// It has had healthy calls, a trip and a failed probe, and a caller is waiting.
const down = await join('down', { cooldown: { initial: 200, factor: FOR_EVER, max: FOR_EVER, jitter: 0 } });
const call = version === '0.1.0' ? {} : { operation: 'list' };
await Promise.all(Array.from({ length: 20 }, () => down.run(() => sleep(20), call)));
await down.flush();
while (down.snapshot().reason !== 'a probe failed') await fail(down).then(() => sleep(50));
await down.flush();
down.run(() => {}, { wait: true });
await sleep(100);

// One process has tripped just after another's success, so the fleet has yet to open.
const [healthy, cutOff] = [await join('tripping'), await join('tripping', { cooldown: FOR_EVER })];
await healthy.run(() => {});
await healthy.flush();
await fail(cutOff);
await fail(cutOff);
await cutOff.flush();
process.kill(process.pid, 'SIGKILL');

// Preloaded into a gateway, with --expose-gc. It appends a sample to the file SOAK_SAMPLES every few seconds.
import { createHook } from 'node:async_hooks';
import { appendFileSync, readdirSync } from 'node:fs';

export interface Sample {
  readonly at: number;
  /** Bytes of heap and buffers, after a full collection. */
  readonly memory: number;
  readonly resident: number;
  /** Open descriptors, so that a socket counts even if Node has lost track of it. */
  readonly sockets: number;
  readonly timers: number;
}

const SAMPLE_EVERY = 4_000;

// `process.getActiveResourcesInfo()` leaves out unref'd timers, which are the ones that leak unseen.
const timers = new Set<number>();
createHook({
  init(id: number, type: string): void {
    if (type === 'Timeout') timers.add(id);
  },
  destroy(id: number): void {
    timers.delete(id);
  },
}).enable();

function takeSample(): Sample {
  (gc as NodeJS.GCFunction)();
  const { heapUsed, external, rss } = process.memoryUsage();
  const sockets = readdirSync('/dev/fd').length;
  return { at: Date.now(), memory: heapUsed + external, resident: rss, sockets, timers: timers.size };
}

const file = process.env.SOAK_SAMPLES as string;
setInterval(() => appendFileSync(file, `${JSON.stringify(takeSample())}\n`), SAMPLE_EVERY).unref();
process.on('uncaughtExceptionMonitor', (error) =>
  appendFileSync(`${file}.crashes`, `${JSON.stringify(error.stack)}\n`),
);

import { existsSync, readFileSync } from 'node:fs';

/** Milliseconds on the machine's monotonic clock, which all processes share. */
export function machineTime(): number {
  return Number(process.hrtime.bigint()) / 1e6;
}

/** Starts to watch a virtual machine's host. The result gives the share of processor time that it has withheld since. */
export function watchSteal(): (() => number) | undefined {
  if (!existsSync('/proc/stat')) return undefined;
  const start = ticks();
  return () => {
    const { stolen, all } = ticks();
    return (stolen - start.stolen) / (all - start.all);
  };
}

function ticks(): { stolen: number; all: number } {
  // The first line counts eight kinds of time, and the last of them is steal.
  const kinds = readFileSync('/proc/stat', 'utf8').split(/\s+/).slice(1, 9).map(Number);
  return { stolen: kinds[7] as number, all: kinds.reduce((sum, count) => sum + count) };
}

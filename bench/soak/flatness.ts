// Judges the probe's samples of the gateway that lives through the run. Each check gives its breaches.
import { format, median } from '../statistics.js';
import type { Sample } from './probe.js';

/** Memory grows at first, as code is compiled and the dashboard's history fills. */
const WARMING = 180_000;
const MEMORY_ALLOWANCE = 1_000_000;
/** A pool of PostgreSQL connections may be at any size up to this, with a timer for each. */
const HANDLE_ALLOWANCE = 4;

/** The median of each third of the run, which a burst of waiting requests does not move. */
export function byThirds(samples: readonly Sample[], measure: keyof Sample): number[] {
  const values = samples.map((sample) => sample[measure]);
  const third = values.length / 3;
  return [0, 1, 2].map((index) => median(values.slice(index * third, (index + 1) * third)));
}

/** Whether the first third, which `memoryGrowth` leaves out, covers the warming up. */
export function isLongEnough(samples: readonly Sample[]): boolean {
  return (samples.at(-1)?.at ?? 0) - (samples[0]?.at ?? 0) >= 3 * WARMING;
}

export function memoryGrowth(samples: readonly Sample[]): string[] {
  const [, middle = Number.NaN, last = Number.NaN] = byThirds(samples, 'memory');
  return last - middle <= MEMORY_ALLOWANCE ? [] : [`memory grew by ${format(last - middle)} bytes in the last third`];
}

/** Both samples are taken at rest, where one handle left by each fault stands out. */
export function leftHandles(before: Sample, after: Sample): string[] {
  return (['sockets', 'timers'] as const)
    .filter((measure) => after[measure] > before[measure] + HANDLE_ALLOWANCE)
    .map((measure) => `${measure} went from ${before[measure]} to ${after[measure]}`);
}

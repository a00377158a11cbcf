import { alternate, inOwnProcess } from '../rounds.js';
import { ratios, withSpread } from '../statistics.js';
import { timeToLoad } from './startup.js';

const LOADS = [
  ['in-flight', '10', '10000'],
  ['window', '10', '100000'],
] as const;

/** How long the package takes to load, what an idle circuit keeps, and whether a call costs more in a large one. */
export async function run(): Promise<void> {
  const rows: Record<string, string> = {};
  for (const loader of ['require', 'import'] as const) {
    const { recloser, opossum } = await alternate(['recloser', 'opossum'], 15, (name) => timeToLoad(name, loader));
    const ratio = withSpread(ratios(recloser, opossum), 1);
    rows[`time to ${loader}`] = `${withSpread(recloser, 1)} ms, which is ${ratio} times opossum's`;
  }

  for (const [load, small, large] of LOADS) {
    const times = await alternate([small, large], 5, (size) =>
      inOwnProcess<number>(new URL('measure-load.ts', import.meta.url), [load, size]),
    );
    rows[`cost of a call, ${load} ${large} over ${small}`] = withSpread(ratios(times[large], times[small]), 2);
  }

  const heaps = await alternate(['recloser', 'opossum', 'opossum-tuned'], 3, (name) =>
    inOwnProcess<number>(new URL('measure-heap.ts', import.meta.url), [name]),
  );
  for (const [name, bytes] of Object.entries(heaps)) {
    const share = name === 'recloser' ? '' : `; recloser takes ${withSpread(ratios(heaps.recloser, bytes), 3)} of it`;
    rows[`heap of an idle circuit, ${name}`] = `${withSpread(bytes)} bytes${share}`;
  }
  console.table(rows);
}

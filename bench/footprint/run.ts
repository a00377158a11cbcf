import { alternate, inOwnProcess } from '../rounds.js';
import { format, ratios, withSpread } from '../statistics.js';
import { bundleSizes } from './bundle.js';
import { gatewayFootprints } from './gateway.js';
import { timeToLoad } from './startup.js';

const LOADS = [
  ['in-flight', '10', '10000'],
  ['window', '10', '100000'],
] as const;

/**
 * How long the package takes to load, whether a call costs more in a large circuit, and what an idle one keeps. Then
 * the size of a user's bundle, and the gateway's start-up time and memory.
 */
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

  // A heap's size does not depend on what else runs, so the three are measured at once.
  const heapOf = (name: string) => inOwnProcess<number>(new URL('measure-heap.ts', import.meta.url), [name]);
  const [own, opossum, tuned] = await Promise.all([heapOf('recloser'), heapOf('opossum'), heapOf('opossum-tuned')]);
  rows['heap of an idle circuit, recloser'] = `${format(own)} bytes`;
  for (const [name, bytes] of Object.entries({ opossum, 'opossum-tuned': tuned })) {
    rows[`heap of an idle circuit, ${name}`] = `${format(bytes)} bytes; recloser takes ${format(own / bytes, 2)} of it`;
  }
  console.table(rows);
  console.table(await bundleSizes());
  console.table(await gatewayFootprints());
}

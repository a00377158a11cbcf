import { alternate, inOwnProcess } from '../rounds.js';
import { format, ratios, withSpread } from '../statistics.js';

const LOADS = [
  ['in-flight', '10', '10000'],
  ['window', '10', '100000'],
] as const;

/** What an idle circuit keeps, and whether a call costs more in a large one. */
export async function run(): Promise<void> {
  const rows: Record<string, string> = {};
  for (const [load, small, large] of LOADS) {
    const times = await alternate([small, large], 5, (size) =>
      inOwnProcess<number>(new URL('measure-load.ts', import.meta.url), [load, size]),
    );
    rows[`cost of a call, ${load} ${large} over ${small}`] = withSpread(ratios(times[large], times[small]), 2);
  }

  const heapOf = (name: string): Promise<number> => inOwnProcess(new URL('measure-heap.ts', import.meta.url), [name]);
  const [ours, theirs] = await Promise.all([heapOf('recloser'), heapOf('opossum')]);
  rows['heap of an idle circuit'] =
    `${format(ours)} bytes; opossum ${format(theirs)}; ${format(ours / theirs, 2)} of it`;
  console.table(rows);
}

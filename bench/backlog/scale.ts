import { inOwnProcess } from '../rounds.js';
import { format } from '../statistics.js';
import type { ScaleResult } from './measure-scale.js';

/** Whether an entry costs the same in a backlog of a million as in one of a hundred thousand. */
export async function run(): Promise<void> {
  const rows: Record<string, Record<string, string>> = {};
  for (const keys of ['no-keys', 'hot-key']) {
    const measure = (entries: number): Promise<ScaleResult> =>
      inOwnProcess(new URL('measure-scale.ts', import.meta.url), [String(entries), keys]);
    const small = await measure(100_000);
    const large = await measure(1_000_000);
    for (const [figure, unit] of Object.entries({ storing: 'µs', replaying: 'µs', memory: 'MiB' })) {
      const [few, many] = [small, large].map((result) => result[figure as keyof ScaleResult]) as [number, number];
      rows[`${keys}: ${figure}`] = {
        '100,000': `${format(few)} ${unit}`,
        '1,000,000': `${format(many)} ${unit}`,
        ratio: format(many / few, 2),
      };
    }
  }
  console.table(rows);
}

import { alternate, inOwnProcess } from '../rounds.js';
import { ratios, withSpread } from '../statistics.js';

/** Durable sends a second while the circuit is open, beside a plain loop of synced inserts. */
export async function run(): Promise<void> {
  const { recloser, plain } = await alternate(['recloser', 'plain'], 3, (name) =>
    inOwnProcess<number>(new URL('measure-sends.ts', import.meta.url), [name]),
  );
  console.table({
    'sends a second, 64 callers': withSpread(recloser),
    'plain synced inserts a second': withSpread(plain),
    ratio: withSpread(ratios(recloser, plain), 2),
  });
}

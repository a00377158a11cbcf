import { alternate, inOwnProcess } from '../rounds.js';
import { format, median, ratios, withSpread } from '../statistics.js';
import { CASES } from './cases.js';

const ROUNDS = 9;

/** The cost of one call, beside the peers'. */
export async function run(): Promise<void> {
  const rows: Record<string, Record<string, string>> = {};
  for (const [index, { title, protection, work, peers }] of CASES.entries()) {
    // The tuning is of its timeout.
    const tuned = protection !== 'bare' && work !== 'fail' ? (['cockatiel, tuned'] as const) : [];
    const times = await alternate(['recloser', ...peers, ...tuned], ROUNDS, (name) =>
      inOwnProcess<number>(new URL('measure.ts', import.meta.url), [name, String(index)]),
    );
    const [fastestPeer = []] = peers.map((peer) => times[peer]).sort((a, b) => median(a) - median(b));
    rows[title] = {
      ...Object.fromEntries(Object.entries(times).map(([name, ns]) => [name, `${format(median(ns))} ns`])),
      'times as fast as the faster peer': withSpread(ratios(fastestPeer, times.recloser), 2),
      ...Object.fromEntries(tuned.map((name) => [`as ${name}`, withSpread(ratios(times[name], times.recloser), 2)])),
    };
  }
  console.table(rows);
}

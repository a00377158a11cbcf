// What hedging does to the 99th percentile, and what it costs in extra calls.
import { ratios, withSpread } from '../statistics.js';
import { simulateTail } from './tail.js';

const SEEDS = [1, 2, 3, 4, 5];

export async function run(): Promise<void> {
  console.log('| slow attempts | p99 without, ms | p99 with, ms | times lower | extra calls, % |');
  console.log('| --- | --- | --- | --- | --- |');
  for (const slowShare of [0, 0.02, 0.04, 0.1]) {
    const simulate = (hedge: boolean) =>
      Promise.all(SEEDS.map((seed) => simulateTail({ hedge, seed, slowShare, calls: 10_000 })));
    const plain = (await simulate(false)).map(({ p99 }) => p99);
    const runs = await simulate(true);
    const hedged = runs.map(({ p99 }) => p99);
    const extra = runs.map((each) => 100 * each.extra);
    const cells = [withSpread(plain), withSpread(hedged), withSpread(ratios(plain, hedged), 1), withSpread(extra, 1)];
    console.log(`| ${100 * slowShare}% | ${cells.join(' | ')} |`);
  }
}

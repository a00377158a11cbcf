import { writeFileSync } from 'node:fs';
import { format, withSpread } from '../statistics.js';
import { catchUpTime, idealTime } from './catch-up.js';
import { plot } from './plot.js';
import type { Run } from './results.js';

const PLOT = new URL('../../docs/recovery.svg', import.meta.url);

export function printTable(runs: readonly Run[]): void {
  console.table(runs.map(summarize));
  const loads = runs.map(({ load }) => load);
  console.log(`Load average: ${withSpread(loads, 1)}`);
}

export function drawPlot(runs: readonly Run[]): void {
  writeFileSync(PLOT, plot(runs));
  console.log('Drew docs/recovery.svg.');
}

function summarize(run: Run): object {
  const time = catchUpTime(run);
  const ideal = idealTime(run.service);
  return {
    contender: run.contender,
    service: run.service,
    crashes: run.crashedAt.length,
    lost: run.lost,
    'caught up, s': time === undefined ? `no: ${format(run.owed.at(-1) ?? 0)} owed` : format(time / 1_000, 1),
    'ideal, s': format(ideal / 1_000, 1),
    'over the ideal': time === undefined ? '' : format(time / ideal, 2),
  };
}

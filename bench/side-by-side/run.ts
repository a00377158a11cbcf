import assert from 'node:assert/strict';
import { inOwnProcess } from '../rounds.js';
import type { Scope } from '../scope.js';
import { drawPlot, printTable } from './report.js';
import { type Run, saveRuns } from './results.js';
import { CONTENDERS, PLOTTED, SERVICES } from './scenario.js';

const MEASURE = new URL('./measure.ts', import.meta.url);

export async function run(scope: Scope): Promise<void> {
  const runs: Run[] = [];
  for (const contender of scope === 'all' ? CONTENDERS : PLOTTED) {
    console.log(`A minute for ${contender === 'recloser' ? 'Recloser' : `cockatiel + BullMQ at ${contender}`}…`);
    const measuring = Object.keys(SERVICES).map((service) => inOwnProcess<Run>(MEASURE, [service, String(contender)]));
    runs.push(...(await Promise.all(measuring)));
  }
  printTable(runs);
  if (scope === 'all') {
    saveRuns(runs);
    drawPlot(runs);
  }
  assert.ok(
    runs.every(({ contender, lost }) => contender !== 'recloser' || lost === 0),
    'Recloser lost events',
  );
}

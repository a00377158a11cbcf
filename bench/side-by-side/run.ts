import assert from 'node:assert/strict';
import { inOwnProcess } from '../rounds.js';
import { report } from './report.js';
import { type Run, saveRuns } from './results.js';
import { CONTENDERS, SERVICES } from './scenario.js';

const MEASURE = new URL('./measure.ts', import.meta.url);

export async function run(): Promise<void> {
  const runs: Run[] = [];
  for (const contender of CONTENDERS) {
    console.log(`A minute for ${contender === 'recloser' ? 'Recloser' : `cockatiel + BullMQ at ${contender}`}…`);
    const measuring = Object.keys(SERVICES).map((service) => inOwnProcess<Run>(MEASURE, [service, String(contender)]));
    runs.push(...(await Promise.all(measuring)));
  }
  saveRuns(runs);
  report(runs);
  assert.ok(
    runs.every(({ contender, lost }) => contender !== 'recloser' || lost === 0),
    'Recloser lost events',
  );
}

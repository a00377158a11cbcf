import { format, median, quantile } from '../statistics.js';
import { recover } from './recovery.js';
import { fleetScenario } from './scenarios.js';

const FIRST_SEED = Number(process.env.SEED ?? 101);
const SERVICES = 30;
const SIZES = [1, 3, 8, 30];

export async function run(): Promise<void> {
  console.log('\nRecovery of a fleet: live traffic spread evenly, and one process replaying the backlog.');
  const rows = [];
  for (const processes of SIZES) {
    const results = [];
    for (let seed = FIRST_SEED; seed < FIRST_SEED + SERVICES; seed++)
      results.push(await recover(fleetScenario(seed, processes)));
    const times = results.map(({ vsIdeal }) => vsIdeal);
    rows.push({
      processes,
      crashed: results.filter(({ crashes }) => crashes > 0).length,
      crashes: results.reduce((sum, { crashes }) => sum + crashes, 0),
      'never caught up': times.filter((time) => time === Infinity).length,
      median: format(median(times), 2),
      'nine in ten': format(quantile(times, 0.9), 2),
    });
  }
  console.table(rows);
}

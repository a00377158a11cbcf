import { format, median } from '../statistics.js';
import { harm, TRAFFIC } from './fleet-harm.js';
import { recover } from './recovery.js';
import { FLEET_KINDS, fleetScenario } from './scenarios.js';
import { isChosen, printRecoveries, type Row, seeds } from './table.js';

const FIRST_SEED = 101;
const SERVICES = 30;
const RESTARTS = 9;
const SIZES = [1, 3, 8, 30];
const SIZE_OF_A_KIND = 8;

export const FLEET_ROWS: Row[] = [
  ...SIZES.map((size) => ({
    name: `fleet of ${size}`,
    services: SERVICES,
    run: (seed: number) => recover(fleetScenario(seed, size)),
  })),
  ...Object.entries(FLEET_KINDS).map(([name, kind]) => ({
    name: `fleet of ${SIZE_OF_A_KIND}, ${name}`,
    services: SERVICES,
    run: (seed: number) => recover(fleetScenario(seed, SIZE_OF_A_KIND, kind)),
  })),
];

export async function run(): Promise<void> {
  console.log('\nRecovery of a fleet: live traffic spread evenly, and one process replaying the backlog.');
  await printRecoveries(FLEET_ROWS, FIRST_SEED);
  if (isChosen('harm')) await printHarm();
}

async function printHarm(): Promise<void> {
  console.log(
    "\nCalls lost after a restart at full strength, in seconds' worth or in batches: the median, and the worst.",
  );
  const table: Record<string, Record<string, string>> = {};
  for (const [name, traffic] of Object.entries(TRAFFIC)) {
    const row: Record<string, string> = {};
    for (const size of [1, SIZE_OF_A_KIND]) {
      const losses = [];
      for (const seed of seeds(FIRST_SEED, RESTARTS)) losses.push(await harm(seed, size, traffic));
      row[`fleet of ${size}`] = `${format(median(losses), 1)}, ${format(Math.max(...losses), 1)}`;
    }
    table[name] = row;
  }
  console.table(table);
}

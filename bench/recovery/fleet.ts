import { format, median } from '../statistics.js';
import { harm, TRAFFIC } from './fleet-harm.js';
import type { Mishap } from './fleet-processes.js';
import { recover } from './recovery.js';
import { FLEET_KINDS, fleetScenario, type Kind, TINY } from './scenarios.js';
import { isChosen, printRecoveries, type Row, seeds } from './table.js';

const FIRST_SEED = 101;
const RESTARTS = 9;
const SIZE_OF_A_KIND = 8;

const MISHAPS: Mishap[] = [
  'the leader is killed',
  'the leader is frozen',
  'the leader is cut off',
  'the store is lost',
];

const KINDS: Record<string, Kind> = {
  ...FLEET_KINDS,
  'one process makes 70% of the calls': () => ({ busiest: 0.7 }),
  ...Object.fromEntries(MISHAPS.map((mishap) => [mishap, () => ({ mishap })])),
};

function row(name: string, services: number, size: number, kind?: Kind): Row {
  return { name, services, run: (seed) => recover(fleetScenario(seed, size, kind)) };
}

export const FLEET_ROWS: Row[] = [
  row('fleet of 1', 30, 1),
  row('fleet of 3', 30, 3),
  row('fleet of 8', 200, 8),
  row('fleet of 30', 200, 30),
  row('fleet of 30, tiny services', 100, 30, TINY),
  ...Object.entries(KINDS).map(([name, kind]) => row(`fleet of ${SIZE_OF_A_KIND}, ${name}`, 30, SIZE_OF_A_KIND, kind)),
];

export async function run(): Promise<void> {
  console.log('\nRecovery of a fleet: live traffic from every process, and one process replaying the backlog.');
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

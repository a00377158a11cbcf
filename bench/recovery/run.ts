import type { Scope } from '../scope.js';
import { format, percent, quantile } from '../statistics.js';
import { overload } from './overload.js';
import { RANDOM_SERVICES, ROWS } from './rows.js';
import { randomScenario } from './scenarios.js';
import { isChosen, printRecoveries, seeds } from './table.js';
import { rampOntoWarm } from './warm-ramp.js';

const FIRST_SEED = 1;
const SERVICES_OF_A_KIND = 60;
const HOUR = 3_600_000;

export async function run(scope: Scope): Promise<void> {
  console.log('\nRecovery from an outage, with a backlog.');
  await printRecoveries(scope === 'all' ? ROWS : [RANDOM_SERVICES], FIRST_SEED);
  if (scope === 'headline') return;
  if (isChosen('warm ramp')) await printWarmRamps();
  if (isChosen('overload')) await printOverload();
}

async function printWarmRamps(): Promise<void> {
  console.log('\nThe ramp onto a warm service, with no backlog.');
  console.table({ 'at 20–60% load': await rampMany(), 'at one call a second': await rampMany(1 / 1_000) });
}

async function printOverload(): Promise<void> {
  console.log("\nconcurrency: 'auto', offered three times the capacity of 20 workers at 200 ms.");
  const traits = { workers: 20, latency: 200, spread: 0.5, coldShare: 1, coldSlowdown: 1, warmUp: 1 };
  const phases = {
    'for three hours': { length: 3 * HOUR, slowdown: 1 },
    'then three times slower': { length: HOUR / 6, slowdown: 3 },
    'then twice as fast as at first': { length: HOUR / 6, slowdown: 0.5 },
  };
  const [seed = FIRST_SEED] = seeds(FIRST_SEED, 1);
  const { crashes, phases: results } = await overload(seed, traits, Object.values(phases));
  const names = Object.keys(phases);
  const table = results.map(({ use, latency }, index) => [
    names[index],
    { 'capacity used': percent(use), 'latency over unqueued': format(latency, 2) },
  ]);
  console.table(Object.fromEntries(table));
  console.log(`Crashes: ${crashes}`);
}

/** `perMs` replaces each service's own load. */
async function rampMany(perMs?: number): Promise<object> {
  const results = [];
  for (const seed of seeds(FIRST_SEED, SERVICES_OF_A_KIND)) {
    const service = randomScenario(seed);
    results.push(await rampOntoWarm(seed, service, perMs ? (perMs * service.latency) / service.workers : service.load));
  }
  const seconds = (samples: number[]): string =>
    [0.5, 0.9].map((share) => format(quantile(samples, share) / 1_000, 1)).join(', ');
  return {
    'seconds it lasts (median, nine in ten)': seconds(results.map(({ length }) => length)),
    "seconds' worth of calls refused": seconds(results.map(({ refused }) => refused)),
  };
}

import { format, median, quantile } from '../statistics.js';
import { overload } from './overload.js';
import { type Recovery, recover } from './recovery.js';
import { KINDS, type Kind, randomScenario } from './scenarios.js';
import { rampOntoWarm } from './warm-ramp.js';

/** `SEED=2000 npm run bench -- simulation` meets other services. */
const FIRST_SEED = Number(process.env.SEED ?? 1);
const SERVICES = 500;
const SERVICES_OF_A_KIND = 60;
const HOUR = 3_600_000;

export async function run(): Promise<void> {
  console.log('\nRecovery from an outage, with a backlog. Times are over those of an ideal sender.');
  const rows: Record<string, object> = { 'random services': summarize(await recoverMany(SERVICES)) };
  for (const [name, kind] of Object.entries(KINDS)) rows[name] = summarize(await recoverMany(SERVICES_OF_A_KIND, kind));
  console.table(rows);

  console.log('\nThe ramp onto a warm service, with no backlog.');
  console.table({ 'at 20–60% load': await rampMany(), 'at one call a second': await rampMany(1 / 1_000) });

  console.log("\nconcurrency: 'auto', offered three times the capacity of 20 workers at 200 ms.");
  const traits = { workers: 20, latency: 200, spread: 0.5, coldShare: 1, coldSlowdown: 1, warmUp: 1 };
  const phases = {
    'for three hours': { length: 3 * HOUR, slowdown: 1 },
    'then three times slower': { length: HOUR / 6, slowdown: 3 },
    'then twice as fast as at first': { length: HOUR / 6, slowdown: 0.5 },
  };
  const { crashes, phases: results } = await overload(FIRST_SEED, traits, Object.values(phases));
  const names = Object.keys(phases);
  const table = results.map(({ use, latency }, index) => [
    names[index],
    { 'capacity used': percent(use), 'latency over unqueued': format(latency, 2) },
  ]);
  console.table(Object.fromEntries(table));
  console.log(`Crashes: ${crashes}`);
}

async function recoverMany(count: number, kind?: Kind): Promise<Recovery[]> {
  const results = [];
  for (let seed = FIRST_SEED; seed < FIRST_SEED + count; seed++)
    results.push(await recover(randomScenario(seed, kind)));
  return results;
}

function summarize(results: readonly Recovery[]): object {
  const times = results.map(({ vsIdeal }) => vsIdeal);
  const reads = results.filter(({ reads }) => reads.made > 0).map(({ reads }) => reads.served / reads.made);
  return {
    services: results.length,
    crashed: results.filter(({ crashes }) => crashes > 0).length,
    twice: results.filter(({ crashes }) => crashes > 1).length,
    'never caught up': times.filter((time) => time === Infinity).length,
    median: format(median(times), 2),
    'nine in ten': format(quantile(times, 0.9), 2),
    ...(reads.length > 0 && { 'reads served, median': percent(median(reads)) }),
  };
}

/** `perMs` replaces each service's own load. */
async function rampMany(perMs?: number): Promise<object> {
  const results = [];
  for (let seed = FIRST_SEED; seed < FIRST_SEED + SERVICES_OF_A_KIND; seed++) {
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

function percent(share: number): string {
  return `${format(100 * share)}%`;
}

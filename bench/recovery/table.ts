// KIND=substring, SERVICES=n and SEED=n choose a part of a table, or other services: KIND=bucket npm run bench -- simulation
import { format, median, percent, quantile } from '../statistics.js';
import { type Recovery, recover, type Scenario } from './recovery.js';
import type { Share } from './tally.js';

export interface Row {
  name: string;
  services: number;
  scenario(seed: number): Scenario;
}

export function isChosen(name: string): boolean {
  return name.toLowerCase().includes(process.env.KIND?.toLowerCase() ?? '');
}

export function seeds(first: number, count: number): number[] {
  const { SEED = first, SERVICES = count } = process.env;
  return Array.from({ length: Number(SERVICES) }, (_, index) => Number(SEED) + index);
}

const LEGEND = `
Times are over those of an ideal sender. "Turned away" is the share of calls that the service did not take after its return.
"Reopened" counts the services whose circuit opened again, and the times. "Live" is the share of reads served from a second after
the circuit closed; with no reads, it is that of new events. "With room" counts reads once the service has the capacity for all
live traffic. Of two shares, the first is the median service's, and the second that of the worst in ten.`;

export async function printRecoveries(rows: readonly Row[], firstSeed: number): Promise<void> {
  const table: Record<string, object> = {};
  for (const { name, services, scenario } of rows.filter(({ name }) => isChosen(name))) {
    const results = [];
    for (const seed of seeds(firstSeed, services)) results.push(await recover(scenario(seed)));
    table[name] = summarize(results);
  }
  if (Object.keys(table).length === 0) return console.log(`No kind of recovery has "${process.env.KIND}" in its name.`);
  console.log(LEGEND);
  console.table(table);
}

function summarize(results: readonly Recovery[]): object {
  const count = (holds: (result: Recovery) => boolean): number => results.filter(holds).length;
  const times = results.map(({ vsIdeal }) => vsIdeal);
  const turnedAway = results.map(({ turnedAway }) => turnedAway);
  const reopenings = results.reduce((sum, { reopenings }) => sum + reopenings, 0);
  return {
    services: results.length,
    crashed: count(({ crashes }) => crashes > 0),
    twice: count(({ crashes }) => crashes > 1),
    'never caught up': count(({ vsIdeal }) => vsIdeal === Infinity),
    median: format(median(times), 2),
    'nine in ten': format(quantile(times, 0.9), 2),
    'turned away': medianAnd(0.9, turnedAway),
    reopened: `${count(({ reopenings }) => reopenings > 0)}, ${reopenings}×`,
    live: served(results.map(({ live }) => live)),
    'with room': served(results.map(({ reads }) => reads)),
  };
}

function served(calls: readonly Share[]): string {
  const shares = calls.filter(({ made }) => made > 0).map(({ made, served }) => served / made);
  return shares.length > 0 ? medianAnd(0.1, shares) : '';
}

function medianAnd(tail: number, shares: readonly number[]): string {
  return `${percent(median(shares), 1)}, ${percent(quantile(shares, tail), 1)}`;
}

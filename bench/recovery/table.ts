// KIND=substring, SERVICES=n and SEED=n choose a part of a table, or other services: KIND=bucket npm run bench -- simulation
import { format, median, percent, quantile } from '../statistics.js';
import type { Share } from './tally.js';

/** How one simulated service fared. `Recovery` explains the fields. */
export interface Score {
  crashes: number;
  vsIdeal: number;
  turnedAway: number;
  reopenings?: number;
  live?: Share;
  reads?: Share;
}

export interface Row {
  name: string;
  services: number;
  run(seed: number): Promise<Score>;
}

export function isChosen(name: string): boolean {
  return name.toLowerCase().includes(process.env.KIND?.toLowerCase() ?? '');
}

export function seeds(first: number, count: number): number[] {
  const { SEED = first, SERVICES = count } = process.env;
  return range(Number(SEED), Number(SERVICES));
}

export function range(first: number, length: number): number[] {
  return Array.from({ length }, (_, index) => first + index);
}

const LEGEND = `
Times are over those of an ideal sender. "Turned away" is the share of calls that the service did not take after its return.
"Reopened" counts the services whose circuit opened again, and the times. "Live" is the share of reads served from a second after
the circuit closed; with no reads, it is that of new events. "With room" counts reads once the service has the capacity for all
live traffic. Of two shares, the first is the median service's, and the second that of the worst in ten.`;

/** Prints the rows and the seeds that the environment chooses. */
export function printRecoveries(rows: readonly Row[], firstSeed: number): Promise<void> {
  const chosen = rows.filter(({ name }) => isChosen(name));
  return printScores(chosen, ({ services }) => seeds(firstSeed, services));
}

export async function printScores(rows: readonly Row[], seedsOf: (row: Row) => number[]): Promise<void> {
  if (rows.length === 0) return console.log('No row has such a name.');
  const table: Record<string, object> = {};
  for (const row of rows) {
    const results = [];
    for (const seed of seedsOf(row)) results.push(await row.run(seed));
    table[row.name] = summarize(results);
  }
  console.log(LEGEND);
  console.table(table);
}

function summarize(results: readonly Score[]): object {
  const count = (holds: (result: Score) => boolean): number => results.filter(holds).length;
  const times = results.map(({ vsIdeal }) => vsIdeal);
  const turnedAway = results.map(({ turnedAway }) => turnedAway);
  const reopenings = results.reduce((sum, { reopenings = 0 }) => sum + reopenings, 0);
  return {
    services: results.length,
    crashed: count(({ crashes }) => crashes > 0),
    twice: count(({ crashes }) => crashes > 1),
    'never caught up': count(({ vsIdeal }) => vsIdeal === Infinity),
    median: format(median(times), 2),
    'nine in ten': format(quantile(times, 0.9), 2),
    'turned away': medianAnd(0.9, turnedAway),
    reopened: `${count(({ reopenings = 0 }) => reopenings > 0)}, ${reopenings}×`,
    live: served(results.map(({ live }) => live)),
    'with room': served(results.map(({ reads }) => reads)),
  };
}

function served(calls: readonly (Share | undefined)[]): string {
  const shares = calls.flatMap((share) => (share?.made ? [share.served / share.made] : []));
  return shares.length > 0 ? medianAnd(0.1, shares) : '';
}

function medianAnd(tail: number, shares: readonly number[]): string {
  return `${percent(median(shares), 1)}, ${percent(quantile(shares, tail), 1)}`;
}

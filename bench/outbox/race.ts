import type pg from 'pg';
import { alternate } from '../rounds.js';
import { format, median, ratios, withSpread } from '../statistics.js';
import { type Name, POOL } from './contenders.js';
import { DELAYS, type Rig, type Table, withPool } from './rig.js';

const ROUNDS = 3;

export interface Race {
  readonly peers: readonly Name[];
  /** Fills the database of which each measurement gets a copy. */
  prepare(name: Name, pool: pg.Pool): Promise<unknown>;
  /** Gives a rate. */
  measure(name: Name, pool: pg.Pool, url: string): Promise<number>;
}

/** Compares Recloser's rate with that of the faster peer, at each distance. */
export async function race(rig: Rig, { peers, prepare, measure }: Race): Promise<Table> {
  const names: Name[] = ['Recloser', ...peers];
  const templates = {} as Record<Name, string>;
  for (const name of names) templates[name] = await rig.template((url) => withPool(url, (pool) => prepare(name, pool)));

  const table: Table = {};
  for (const delay of DELAYS) {
    const rates = await alternate(names, ROUNDS, (name) =>
      rig.onCopy(templates[name], delay, (url) => withPool(url, (pool) => measure(name, pool, url), POOL)),
    );
    const faster = peers.map((name) => rates[name]).reduce((a, b) => (median(b) > median(a) ? b : a));
    table[`+${delay} ms`] = {
      ...Object.fromEntries(names.map((name) => [name, format(median(rates[name]))])),
      'times the faster peer': withSpread(ratios(rates.Recloser, faster), 2),
    };
  }
  return table;
}

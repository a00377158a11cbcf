import type { Registry } from 'prom-client';
import type { Backlog, BacklogStats } from '../backlog/backlog.js';
import { OptionError } from '../input/readers.js';
import { registerFamily, type Series } from './family.js';
import { StatsReader } from './stats-reader.js';

type Stats = Pick<BacklogStats, 'pending' | 'dead' | 'oldestAge'> & { readonly bytes?: number };

/** A backlog, whatever its payloads are. */
export interface MeasuredBacklog extends Partial<Pick<Backlog, 'on'>> {
  readonly name: string;
  stats(): Promise<Stats>;
}

const COUNTERS = {
  queued: { name: 'recloser_backlog_queued_total', help: 'Entries that this process stored for later.' },
  replayed: { name: 'recloser_backlog_replayed_total', help: 'Stored entries that this process delivered.' },
  dead: { name: 'recloser_backlog_deaths_total', help: 'Entries that became dead in this process.' },
};

type Counted = keyof typeof COUNTERS;
const COUNTED = Object.keys(COUNTERS) as Counted[];

/** While the store cannot be read, its figures are absent: a 0 or an old value would pass for the truth. */
const GAUGES: Record<string, { readonly help: string; read(stats: Stats | undefined): number | undefined }> = {
  recloser_backlog_pending_entries: { help: 'Entries waiting to be delivered.', read: (stats) => stats?.pending },
  recloser_backlog_dead_entries: { help: 'Entries waiting for a person.', read: (stats) => stats?.dead },
  recloser_backlog_size_bytes: { help: 'The size of all stored payloads.', read: (stats) => stats?.bytes },
  recloser_backlog_oldest_age_seconds: {
    help: 'The age of the oldest pending entry, or 0 if there is none.',
    read: (stats) => stats && (stats.oldestAge ?? 0) / 1_000,
  },
  recloser_backlog_store_up: { help: "1 if the backlog's store answered in time.", read: (stats) => (stats ? 1 : 0) },
};

/** The metrics of all the backlogs on one registry. */
export class BacklogMetrics {
  readonly #watched = new Map<string, { reader: StatsReader<Stats>; counts: Record<Counted, number> }>();

  constructor(registry: Registry) {
    const labelNames = ['backlog'];
    for (const [name, { help, read }] of Object.entries(GAUGES)) {
      registerFamily(registry, { name, help, labelNames }, () => this.#readAll(read));
    }
    for (const event of COUNTED) {
      registerFamily(registry, { ...COUNTERS[event], labelNames }, () =>
        [...this.#watched].map(([backlog, { counts }]) => [{ backlog }, counts[event]]),
      );
    }
  }

  /** Returns the function that removes it. */
  add(backlog: MeasuredBacklog): () => void {
    const { name } = backlog;
    if (this.#watched.has(name)) {
      throw new OptionError(
        'registry',
        `already has a backlog ${JSON.stringify(name)}; stop that, or use another name`,
      );
    }
    const counts = { queued: 0, replayed: 0, dead: 0 };
    const stops = COUNTED.map((event) => backlog.on?.(event, () => counts[event]++));
    this.#watched.set(name, { reader: new StatsReader(() => backlog.stats()), counts });
    return () => {
      for (const stop of stops) stop?.();
      this.#watched.delete(name);
    };
  }

  /** The gauges of one scrape ask together, and so share one read of each store. */
  async #readAll(read: (stats: Stats | undefined) => number | undefined): Promise<Series[]> {
    const series = [...this.#watched].map(async ([backlog, { reader }]): Promise<Series[]> => {
      const value = read((await reader.read()).stats);
      return value === undefined ? [] : [[{ backlog }, value]];
    });
    return (await Promise.all(series)).flat();
  }
}

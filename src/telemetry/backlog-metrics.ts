import type { Registry } from 'prom-client';
import { OptionError } from '../input/readers.js';
import { COUNTED, COUNTERS, type Counted, GAUGES, type MeasuredBacklog, type Stats } from './backlog-families.js';
import type { Series } from './circuit-families.js';
import { registerFamily } from './family.js';
import { StatsReader } from './stats-reader.js';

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

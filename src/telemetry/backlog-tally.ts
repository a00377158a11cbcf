import type { BacklogFamily, MeasuredBacklog, Stats } from './backlog-families.js';
import type { Series } from './circuit-families.js';
import { StatsReader } from './stats-reader.js';

/** Counts the events of a backlog, and asks its store for the rest. */
export class BacklogTally {
  readonly #name: string;
  readonly #counts = { queued: 0, replayed: 0, dead: 0 };
  readonly #reader: StatsReader<Stats>;
  readonly #stops: ((() => void) | undefined)[];

  constructor(backlog: MeasuredBacklog) {
    const events = ['queued', 'replayed', 'dead'] as const;
    this.#name = backlog.name;
    this.#reader = new StatsReader(() => backlog.stats());
    this.#stops = events.map((event) => backlog.on?.(event, () => this.#counts[event]++));
  }

  /** Never rejects. Those who ask together share one read of the store. */
  async seriesOf({ read }: BacklogFamily): Promise<Series[]> {
    const { stats } = await this.#reader.read();
    const value = read({ counts: this.#counts, stats });
    return value === undefined ? [] : [[{ backlog: this.#name }, value]];
  }

  stop(): void {
    for (const stop of this.#stops) stop?.();
  }
}

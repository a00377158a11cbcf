import type { BacklogFigures, MeasuredBacklog, Stats } from './backlog-families.js';
import { StatsReader } from './stats-reader.js';

/** Counts the events of a backlog, and asks its store for the rest. */
export class BacklogTally {
  readonly #counts = { queued: 0, replayed: 0, dead: 0 };
  readonly #reader: StatsReader<Stats>;
  readonly #stops: ((() => void) | undefined)[];

  constructor(backlog: MeasuredBacklog) {
    const events = ['queued', 'replayed', 'dead'] as const;
    this.#reader = new StatsReader(() => backlog.stats());
    this.#stops = events.map((event) => backlog.on?.(event, () => this.#counts[event]++));
  }

  /** Never rejects. Those who ask together share one read of the store. */
  async read(): Promise<BacklogFigures> {
    const { stats } = await this.#reader.read();
    return { counts: this.#counts, stats };
  }

  stop(): void {
    for (const stop of this.#stops) stop?.();
  }
}

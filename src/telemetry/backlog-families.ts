// A backlog's metrics, defined once for Prometheus and OpenTelemetry, and the tally that they are read from.
import type { Backlog, BacklogStats } from '../backlog/backlog.js';
import type { Aggregator, Series } from './circuit-families.js';
import { StatsReader } from './stats-reader.js';

export type Stats = Pick<BacklogStats, 'pending' | 'dead' | 'oldestAge'> &
  Partial<Pick<BacklogStats, 'bytes' | 'scheduled' | 'paused'>>;

/** A backlog, whatever its payloads are. */
export interface MeasuredBacklog extends Partial<Pick<Backlog, 'on'>> {
  readonly name: string;
  stats(): Promise<Stats>;
}

/** What this process has counted of a backlog, and what the store holds, if it answered. */
export interface BacklogFigures {
  readonly counts: Readonly<Record<'queued' | 'replayed' | 'dead', number>>;
  readonly stats: Stats | undefined;
}

export interface BacklogFamily {
  readonly help: string;
  readonly aggregator?: Aggregator;
  read(figures: BacklogFigures): number | undefined;
}

/** While the store cannot be read, its figures are absent: a 0 or an old value would pass for the truth. */
export const BACKLOG_FAMILIES: Record<string, BacklogFamily> = {
  recloser_backlog_pending_entries: {
    help: 'Entries waiting to be delivered.',
    aggregator: 'max',
    read: ({ stats }) => stats?.pending,
  },
  recloser_backlog_dead_entries: {
    help: 'Entries waiting for a person.',
    aggregator: 'max',
    read: ({ stats }) => stats?.dead,
  },
  recloser_backlog_scheduled_entries: {
    help: 'Entries whose delay has not ended.',
    aggregator: 'max',
    read: ({ stats }) => stats?.scheduled,
  },
  recloser_backlog_paused: {
    help: '1 if the whole backlog is paused.',
    aggregator: 'max',
    read: ({ stats }) => stats && Number(stats.paused ?? false),
  },
  recloser_backlog_size_bytes: {
    help: 'The size of all stored payloads.',
    aggregator: 'max',
    read: ({ stats }) => stats?.bytes,
  },
  recloser_backlog_oldest_age_seconds: {
    help: 'The age of the oldest pending entry, or 0 if there is none.',
    aggregator: 'max',
    read: ({ stats }) => stats && (stats.oldestAge ?? 0) / 1_000,
  },
  recloser_backlog_store_up: {
    help: "1 if the backlog's store answered in time.",
    aggregator: 'min',
    read: ({ stats }) => (stats ? 1 : 0),
  },
  recloser_backlog_queued_total: {
    help: 'Entries that this process stored for later.',
    read: ({ counts }) => counts.queued,
  },
  recloser_backlog_replayed_total: {
    help: 'Stored entries that this process delivered.',
    read: ({ counts }) => counts.replayed,
  },
  recloser_backlog_deaths_total: {
    help: 'Entries that became dead in this process.',
    read: ({ counts }) => counts.dead,
  },
};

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

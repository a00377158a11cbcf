import type {
  Backlog,
  BacklogStore,
  Circuit,
  CircuitGroup,
  Entry,
  EntrySelector,
  EntrySummary,
  ListOptions,
} from '../index.js';
import { monotonicClock } from '../support/clock.js';
import { within } from '../support/within.js';
import { StatsReader } from '../telemetry/stats-reader.js';
import type { BacklogFigures, BacklogView, EntriesView, EntryView } from './backlog-views.js';
import { AdminProblem } from './problem.js';
import { UnusedBacklog } from './unused-backlog.js';

/** A backlog that a route uses, and the circuit that it delivers through. */
export interface BacklogInUse {
  readonly entries: Pick<Backlog, 'name' | 'stats' | 'list' | 'get' | 'retry' | 'drop' | 'on'>;
  readonly circuit: Circuit | CircuitGroup;
}

/** Backlogs that the store holds, and that no route uses any more. */
export interface UnusedBacklogs {
  readonly store: BacklogStore;
  readonly names: readonly string[];
}

/** What an operator may see of an entry. Its key and its payload may hold secrets. */
export interface Redaction {
  summary(entry: EntrySummary): EntrySummary;
  entry(entry: Entry<unknown>, backlog: string): EntryView;
}

interface NamedBacklog {
  readonly entries: BacklogInUse['entries'] | UnusedBacklog;
  readonly circuit: BacklogInUse['circuit'] | undefined;
  readonly reader: StatsReader<BacklogFigures>;
}

/** How long the store may take. A change gets longer, since one to all the dead entries can be many writes. */
const STORE_TIMEOUTS = { read: 5_000, change: 60_000 };

/** The gateway's backlogs by name, as an operator may see and change them. */
export class Backlogs {
  #byName = new Map<string, NamedBacklog>();
  readonly #redaction: Redaction;

  constructor(redaction: Redaction) {
    this.#redaction = redaction;
  }

  show(inUse: readonly BacklogInUse[], unused: UnusedBacklogs | undefined): void {
    this.#byName = new Map();
    for (const { entries, circuit } of inUse) this.#add(entries, circuit);
    if (!unused) return;
    for (const name of unused.names)
      if (!this.#byName.has(name)) this.#add(new UnusedBacklog(name, unused.store), undefined);
  }

  get all(): NamedBacklog['entries'][] {
    return [...this.#byName.values()].map(({ entries }) => entries);
  }

  /** Never rejects: a backlog whose store is in trouble says so. */
  views(): Promise<BacklogView[]> {
    return Promise.all(
      [...this.#byName].map(async ([name, { circuit, reader }]) => ({
        name,
        ...(circuit && { circuit: circuit.name }),
        ...((await reader.read()) as Pick<BacklogView, 'stats' | 'problem'>),
      })),
    );
  }

  /** How many entries waited for a circuit's service at the last read. It also starts a new read, for the next call. */
  pendingFor(circuit: BacklogInUse['circuit']): number | null {
    const readers = [...this.#byName.values()].filter((known) => known.circuit === circuit).map(({ reader }) => reader);
    for (const reader of readers) void reader.read();
    if (readers.length === 0 || readers.some(({ latest }) => !latest?.stats)) return null;
    return readers.reduce((sum, { latest }) => sum + (latest?.stats?.pending ?? 0), 0);
  }

  async entries(name: string, options: ListOptions): Promise<EntriesView> {
    const { entries, next } = await inTime('read', this.#named(name).list(options));
    return { entries: entries.map(this.#redaction.summary), next };
  }

  async entry(name: string, id: string): Promise<EntryView> {
    const entry = await inTime('read', this.#named(name).get(id));
    if (entry) return this.#redaction.entry(entry, name);
    const detail = `Backlog ${JSON.stringify(name)} has no entry ${JSON.stringify(id)}; a delivered one is gone.`;
    throw new AdminProblem('UNKNOWN_ENTRY', detail);
  }

  /** Resolves with how many entries there were. */
  async change(name: string, action: 'retry' | 'drop', which: EntrySelector): Promise<number> {
    return inTime('change', this.#named(name)[action](which));
  }

  #add(entries: NamedBacklog['entries'], circuit: BacklogInUse['circuit'] | undefined): void {
    const reader: NamedBacklog['reader'] = new StatsReader(() => entries.stats());
    this.#byName.set(entries.name, { entries, circuit, reader });
  }

  #named(name: string): NamedBacklog['entries'] {
    const known = this.#byName.get(name);
    if (known) return known.entries;
    throw new AdminProblem('UNKNOWN_BACKLOG', `There is no backlog ${JSON.stringify(name)}.`);
  }
}

function inTime<T>(kind: keyof typeof STORE_TIMEOUTS, work: Promise<T>): Promise<T> {
  const late = (): never => {
    const outlook = kind === 'change' ? ', and may yet make the change' : '';
    throw new AdminProblem(
      'BACKLOG_STORE_FAILED',
      `The store has not answered in ${STORE_TIMEOUTS[kind] / 1_000} s${outlook}.`,
    );
  };
  return within(monotonicClock, STORE_TIMEOUTS[kind], work, late, { keepsAlive: false });
}

import { LRUCache } from 'lru-cache';
import { fromStore } from '../../backlog/errors.js';
import { type ErasedEntries, readPartitionOptions } from '../../backlog/selectors.js';
import type { BacklogStorage, BacklogStore, StandingsQuery, StoredBacklog } from '../../backlog/store.js';
import { eraseAll, latestRevision } from '../../backlog/sweeps.js';
import type { Backlog, Circuit, CircuitGroup, EntryFilter, EntrySummary, ListOptions } from '../../index.js';
import { monotonicClock } from '../../support/clock.js';
import { whileAlive } from '../../support/while-alive.js';
import { within } from '../../support/within.js';
import { StatsReader } from '../../telemetry/stats-reader.js';
import type {
  BacklogFigures,
  BacklogView,
  CausesView,
  EntriesView,
  EntryNotes,
  EntryRowView,
  EntryView,
  Erasure,
  FoundEntry,
  PartitionsView,
  PauseChange,
} from '../backlog-views.js';
import { concernFields } from '../concerns/concern.js';
import { backlogConcerns, PARTITIONS_JUDGED } from '../concerns/of-backlog.js';
import type { Access } from '../http/guard.js';
import { AdminProblem } from '../http/problem.js';
import { isAnswerCut, KeyHeads } from './entry-notes.js';
import type { PauseSelector, Selector } from './input.js';
import type { Redaction } from './redaction.js';
import { type Standing, standingOf } from './standings.js';
import { UnusedBacklog } from './unused-backlog.js';

export type Entries = Pick<
  Backlog,
  'name' | 'stats' | 'list' | 'get' | 'retry' | 'drop' | 'erase' | 'pause' | 'resume' | 'on'
> & {
  readonly store: BacklogStore;
  readonly storage: BacklogStorage;
  readonly isIdle: boolean;
  readonly maxGap: number | undefined;
  readonly isPartitioned: boolean;
};

/** How long the store may take to answer a read. While a change keeps it busy, it gets longer. */
const STORE_TIMEOUTS = { read: 5_000, change: 60_000 };

/** While its circuit is closed, a new entry may take this long to start before it counts as held up. */
const GRACE = 2_000;

const CAUSES_SHOWN = 100;
const LONGEST_PREVIEW = 200;
const PREVIEWS_REMEMBERED = 200;

/** A page's remaining rows go without previews after this long, so that the page still arrives. */
const PREVIEW_TIME = 2_000;

/** One backlog, as an operator may see and change it. */
export class ShownBacklog {
  readonly source: Entries | UnusedBacklog;
  /** Missing if the backlog is unused, or only stores. */
  readonly circuit: Circuit | CircuitGroup | undefined;
  readonly figures: StatsReader<BacklogFigures> = new StatsReader(() => this.#readFigures());
  readonly #stalled = new StatsReader(() => this.#standings(PARTITIONS_JUDGED, 'stalled'));
  readonly #redaction: Redaction;
  /** The page asks for the same rows each second, and their payloads are read only once. */
  readonly #previews = new LRUCache<string, { text: string | undefined }>({ max: PREVIEWS_REMEMBERED });

  constructor(source: ShownBacklog['source'], circuit: ShownBacklog['circuit'], redaction: Redaction) {
    this.source = source;
    this.circuit = circuit;
    this.#redaction = redaction;
  }

  get #isUsed(): boolean {
    return !(this.source instanceof UnusedBacklog);
  }

  get #isPartitioned(): boolean {
    return 'isPartitioned' in this.source && this.source.isPartitioned;
  }

  /** Only the process that delivers a backlog can know that it has no partitions. */
  get #mayHavePartitions(): boolean {
    return this.#isPartitioned || !this.circuit;
  }

  /** Never rejects: a backlog whose store is in trouble says so. */
  async view(access: Access): Promise<BacklogView> {
    const { circuit } = this;
    const { name } = this.source;
    const { stats, problem } = await this.figures.read();
    const stalled = this.#isUsed && stats?.waiting ? ((await this.#stalled.read()).stats ?? []) : [];
    const shown = stalled.map((standing) => visibleTo(access, standing));
    const concerns = backlogConcerns({ name, stats, problem, isUsed: this.#isUsed }, shown);
    const mayFinish =
      this.#mayStart(stats) && !stalled.some((standing) => standing.stalled || standing.isUndecryptable);
    const nextTryIn = stalled.find(({ partition }) => partition === '')?.nextTryIn;
    return {
      name,
      ...(circuit && { circuit: circuit.name }),
      ...(!circuit && this.#isUsed && { onlyStores: true }),
      isPartitioned: this.#isPartitioned,
      stats: stats && { ...stats, timeLeft: mayFinish || stats.pending === 0 ? stats.timeLeft : undefined, nextTryIn },
      problem,
      concerns: [],
      ...concernFields(concerns),
    };
  }

  entries(options: ListOptions): Promise<EntriesView> {
    return inTime('read', async () => {
      const { entries, next } = await this.source.list(await this.#withStoredKey(options));
      const deadline = monotonicClock.now() + PREVIEW_TIME;
      const rows: EntryRowView[] = [];
      const heads = new KeyHeads(this.source.storage);
      // One at a time, so that commits get their turns in between.
      for (const entry of entries)
        rows.push(monotonicClock.now() < deadline ? await this.#row(entry, heads) : this.#redact(entry));
      return { entries: rows, next };
    });
  }

  async entry(id: string): Promise<EntryView> {
    const { name } = this.source;
    const entry = await inTime('read', () => this.source.get(id));
    if (entry) {
      const waitsFor = await this.waitedForBy(id);
      return { ...this.#redact(entry), waitsFor, ...this.#redaction.payload(entry.payload, name) };
    }
    const detail = `Backlog ${JSON.stringify(name)} has no entry ${JSON.stringify(id)}; a delivered one is gone.`;
    throw new AdminProblem('UNKNOWN_ENTRY', detail);
  }

  /** What has become of an entry. A result's `value` is left out, since it may hold secrets. */
  find(id: string): Promise<FoundEntry | undefined> {
    const { name: backlog, storage } = this.source;
    return inTime('read', async () => {
      // In this order, an entry that is delivered between the two questions is still found.
      const stored = await fromStore(backlog, storage.summary(id));
      const result = await fromStore(backlog, storage.result(id));
      if (!result) return undefined;
      const { state, partition, attempts, status, queuedAt, retriedAt, deliveredAt } = result;
      if (state === 'delivered') return { backlog, id, state, partition, attempts, status, queuedAt, deliveredAt };
      return (
        stored && {
          backlog,
          isUsed: this.#isUsed,
          ...(await this.#row(stored, new KeyHeads(storage))),
          queuedAt,
          retriedAt,
        }
      );
    });
  }

  causes(filter: EntryFilter): Promise<CausesView> {
    return inTime('read', async () => {
      const causes = await fromStore(this.source.name, this.source.storage.causes(await this.#withStoredKey(filter)));
      const count = causes.reduce((sum, cause) => sum + cause.count, 0);
      return { count, revision: latestRevision(causes), causes: causes.slice(0, CAUSES_SHOWN) };
    });
  }

  async partitions(given: number | undefined, paused: boolean, access: Access): Promise<PartitionsView> {
    const { limit } = readPartitionOptions({ limit: given }, '');
    const standings = await inTime('read', () => this.#standings(limit, paused ? 'paused' : undefined));
    return { partitions: standings.map((standing) => visibleTo(access, standing)) };
  }

  /** The entry that one waits for, if any. It never rejects, since it follows a change that has been made. */
  waitedForBy(id: string): Promise<EntryNotes['waitsFor']> {
    const { storage } = this.source;
    return inTime('read', async () => {
      const entry = await storage.summary(id);
      return entry && new KeyHeads(storage).waitedForBy(entry);
    }).catch(() => undefined);
  }

  /** Resolves with how many entries it changed. */
  change(action: 'retry' | 'drop', which: Selector): Promise<number> {
    return this.#toTheEnd(async () => this.source[action]('id' in which ? which : await this.#withStoredKey(which)));
  }

  erase(given: ErasedEntries): Promise<Erasure> {
    const { source } = this;
    return this.#toTheEnd(async () => {
      const selector = await this.#withStoredKey(given);
      // Such a backlog can tell the partition of an entry that has none in the store yet.
      if ('erase' in source && (this.circuit || source.isPartitioned)) return { count: await source.erase(selector) };
      const { entries, unassigned } = await fromStore(source.name, eraseAll(source.storage, selector));
      return { count: entries, ...(unassigned > 0 && { unassigned }) };
    });
  }

  async changePause(action: 'pause' | 'resume', { partition }: PauseSelector): Promise<PauseChange> {
    const { source } = this;
    return {
      changed: await this.#toTheEnd(() => (partition === undefined ? source[action]() : source[action]({ partition }))),
    };
  }

  /** A change takes as long as its entries need. The wait ends early only if the store has fallen silent. */
  #toTheEnd<T>(change: () => Promise<T>): Promise<T> {
    // An error is an answer too. If it concerns the change, the change will reject with it.
    return whileAlive(change(), () => inTime('change', () => this.source.storage.storedAmong([]).catch(() => [])));
  }

  async #readFigures(): Promise<BacklogFigures> {
    const { source } = this;
    const before = this.figures.latest?.stats;
    const isBlank =
      before && before.pending + before.dead + before.scheduled + before.pausedPartitions === 0 && !before.paused;
    if (isBlank && 'isIdle' in source && source.isIdle && (await isKnownBlank(source.store, source.name)))
      return before;

    const stats = await source.stats();
    const stored = this.#mayHavePartitions ? await fromStore(source.name, storedBacklogs(source.store)) : undefined;
    const waiting =
      this.#isUsed && stats.pending > 0
        ? await fromStore(source.name, source.storage.waiting(this.#mayStart(stats) ? GRACE : 0))
        : stats.pending;
    return { ...stats, waiting, pausedPartitions: stored?.get(source.name)?.pausedPartitions ?? 0 };
  }

  #mayStart(stats: Pick<BacklogFigures, 'paused'> | undefined): boolean {
    const { circuit } = this;
    return !stats?.paused && !(circuit && 'state' in circuit && circuit.state !== 'closed');
  }

  async #standings(limit: number, only: StandingsQuery['only']): Promise<Standing[]> {
    const { circuit, source } = this;
    const grace = this.#isUsed && this.#mayStart(undefined) ? GRACE : 0;
    const stored = await fromStore(source.name, source.storage.standings({ limit, grace, only }));
    const maxGap = 'maxGap' in source ? source.maxGap : undefined;
    return stored.map((standing) => standingOf(standing, { circuit, maxGap }));
  }

  /** Puts the key as it is stored in place of the text that the operator gave. */
  async #withStoredKey<Filter extends EntryFilter>(filter: Filter): Promise<Filter> {
    if (filter.key === undefined) return filter;
    const keys = this.#redaction.keysMeant(filter.key);
    for (const key of keys.slice(0, -1)) {
      if ((await this.source.list({ key, limit: 1 })).entries.length > 0) return { ...filter, key };
    }
    return { ...filter, key: keys.at(-1) };
  }

  async #row(entry: EntrySummary, heads: KeyHeads): Promise<EntryRowView> {
    // The revision tells apart two entries that have had the same id.
    const version = `${entry.revision} ${entry.id}`;
    const preview = this.#previews.get(version) ?? { text: await this.#readPreview(entry) };
    this.#previews.set(version, preview);
    return { ...this.#redact(entry), preview: preview.text, waitsFor: await heads.waitedForBy(entry) };
  }

  async #readPreview({ id, bytes, revision }: EntrySummary): Promise<string | undefined> {
    const { name, storage } = this.source;
    const needed = this.#redaction.previewBytes(bytes);
    const entry = needed > 0 ? await fromStore(name, storage.get(id, needed)) : undefined;
    const text = entry?.revision === revision ? this.#redaction.preview(entry.payload, name) : undefined;
    return text && text.length > LONGEST_PREVIEW ? `${text.slice(0, LONGEST_PREVIEW)}…` : text;
  }

  /** Copies each field by name, so that a payload is never copied by accident. */
  #redact(entry: EntrySummary): EntrySummary & EntryNotes {
    const { id, partition, state, bytes, age, attempts, cause, status, answer, revision, dueIn } = entry;
    const key = entry.key && this.#redaction.key(entry.key);
    const lastError = entry.errorBeforeExpiry ? `expired after ${entry.errorBeforeExpiry}` : entry.lastError;
    const failure = { lastError, cause, status, answer, isAnswerCut: isAnswerCut(entry) };
    return { id, key, partition, state, bytes, age, attempts, ...failure, revision, dueIn };
  }
}

/** A cause comes from an entry's error, and the read token sees only counts. */
function visibleTo(access: Access, standing: Standing): Standing {
  return access === 'read' ? { ...standing, cause: undefined } : standing;
}

function inTime<T>(kind: keyof typeof STORE_TIMEOUTS, work: () => Promise<T>): Promise<T> {
  const seconds = STORE_TIMEOUTS[kind] / 1_000;
  const detail =
    kind === 'read'
      ? `The store has not answered in ${seconds} s.`
      : `The store has not answered in ${seconds} s, so a part of the change may be done. The rest follows if the store answers again.`;
  const late = (): never => {
    throw new AdminProblem('BACKLOG_STORE_FAILED', detail);
  };
  return within(monotonicClock, STORE_TIMEOUTS[kind], work(), late, { keepsAlive: false });
}

const queries = new WeakMap<BacklogStore, Promise<Map<string, StoredBacklog>>>();

/** The backlogs that have entries or a pause, by name. Callers share the query in flight. */
function storedBacklogs(store: BacklogStore): Promise<Map<string, StoredBacklog>> {
  const query =
    queries.get(store) ??
    store
      .backlogs()
      .then((backlogs) => new Map(backlogs.map((backlog) => [backlog.name, backlog])))
      .finally(() => queries.delete(store));
  queries.set(store, query);
  return query;
}

/**
 * A backlog's own figures cost a commit. With hundreds of backlogs most have no entry and no pause, and one query shows
 * which. It gives false if the store fails.
 */
function isKnownBlank(store: BacklogStore, name: string): Promise<boolean> {
  return storedBacklogs(store).then(
    (stored) => !stored.has(name),
    () => false,
  );
}

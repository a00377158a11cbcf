// The backlog store's contract, for any database that can run the routines.
import type {
  BacklogStorage,
  BacklogStore,
  DeadCause,
  EntryFilter,
  EraseStep,
  PolledBacklog,
  Selection,
  StoredBacklog,
} from '../../backlog/store.js';
import { bodiesOf, type CommitLists, digestOf, toReceipt, toRequest } from './batch.js';
import {
  type ClockRow,
  type EntryRow,
  type ResultRow,
  resultOfDelivery,
  resultOfEntry,
  type StandingLists,
  toPage,
  toStandings,
  toSummary,
} from './entry-row.js';
import type { RoutineName } from './routines.js';
import { payloadIn, type RoutineResult } from './steps.js';

/** All that a database has to do for the queue. */
export interface Engine {
  /**
   * Runs a routine as one transaction, and resolves once that is synced to disk. It calls `request` again if it has to
   * try again, as after it has learnt that the database's clock has jumped. It may empty `bodies`.
   */
  run(routine: RoutineName, request: () => object, bodies?: Uint8Array): Promise<RoutineResult>;
  /** The database's time, as far as it is known. */
  time(): number | undefined;
  /** The most payload that one commit should claim. */
  readonly mostClaimedBytes: number;
}

type Timed<Lists> = Lists & { readonly clock: [ClockRow] };
type CauseLists = { causes: DeadCause[]; next: object[] };
type Counts = Record<'pending' | 'dead' | 'scheduled' | 'paused', number> & { name: string };
type PartitionRow = Counts & { oldest: number | null };
type PollLists = { backlogs: { name: string; revision: number; has_work: number }[]; filled: { name: string }[] };
type EraseLists = { counts: [Omit<EraseStep, 'next'> & { next: number | null }] };

/** No database holds a longer payload, and PostgreSQL's `substr` takes no greater length. */
const LARGEST_VALUE = 2 ** 31 - 2;

/** The key under which a store keeps its engine. A move needs it, and is no part of the store's contract. */
export const ENGINE = Symbol('engine');

export function queueStore(engine: Engine): BacklogStore & { readonly [ENGINE]: Engine } {
  const ask = async <Lists>(routine: RoutineName) => (await engine.run(routine, () => ({}))).lists as Lists;
  const poll = async (): Promise<PolledBacklog[]> => {
    const { backlogs, filled } = await ask<PollLists>('poll');
    const found = new Map(
      backlogs.map(({ name, revision, has_work }) => [name, { name, revision, hasWork: has_work === 1 }]),
    );
    for (const { name } of filled) found.set(name, { name, revision: found.get(name)?.revision ?? 0, hasWork: true });
    return [...found.values()];
  };
  return {
    [ENGINE]: engine,
    backlog: (name) => queueStorage(engine, name),
    async backlogs(): Promise<StoredBacklog[]> {
      const { backlogs } = await ask<{ backlogs: (Counts & { is_paused: number })[] }>('backlogs');
      return backlogs
        .map(({ is_paused, paused, ...counts }) => ({ ...counts, paused: is_paused === 1, pausedPartitions: paused }))
        .sort((a, b) => (a.name < b.name ? -1 : 1));
    },
    poll,
  };
}

function queueStorage(engine: Engine, name: string): BacklogStorage {
  const jumps = new ClockJumps();
  const ask = <Lists>(routine: RoutineName, request: object) =>
    engine.run(routine, () => ({ name, ...request })) as Promise<RoutineResult<Lists>>;
  const lookUp = (id: string, payloadBytes: number) =>
    ask<Timed<{ entries: EntryRow[]; results: ResultRow[] }>>('lookUp', { of_id: id, payload_bytes: payloadBytes });
  const change = async (routine: RoutineName, selection: Selection): Promise<number> => {
    const which = 'id' in selection ? { of_id: selection.id } : { most: selection.dead, ...toFilter(selection) };
    const { lists } = await ask<Record<'selected' | 'waits', unknown[]>>(routine, { ...which, up_to: selection.upTo });
    return lists.waits.length > 0 ? change(routine, selection) : lists.selected.length;
  };
  const setPause = async (routine: RoutineName, partition: string | undefined) =>
    (await ask<{ changed: unknown[] }>(routine, { of_partition: partition })).lists.changed.length > 0;

  return {
    async commit(batch) {
      const fixed = toRequest(batch, engine.mostClaimedBytes);
      const request = () => ({
        name,
        ...fixed,
        spares_claims: Number(jumps.graceLeft(engine.time(), batch.sentAt) > 0),
      });
      return toReceipt(batch, (await engine.run('commit', request, bodiesOf(batch))) as RoutineResult<CommitLists>);
    },
    async storedAmong(ids) {
      const { lists } = await ask<{ stored: { id: string }[] }>('storedAmong', { ids: ids.map((id) => ({ id })) });
      return lists.stored.map(({ id }) => id);
    },
    async summary(id) {
      const { entries, clock } = (await lookUp(id, 0)).lists;
      return entries[0] && toSummary(entries[0], clock[0]);
    },
    async get(id, payloadBytes = LARGEST_VALUE) {
      const reply = await lookUp(id, payloadBytes);
      const { entries, clock } = reply.lists;
      return entries[0] && { ...toSummary(entries[0], clock[0]), payload: payloadIn(reply, entries[0].seq) };
    },
    async result(id) {
      const { entries, results, clock } = (await lookUp(id, 0)).lists;
      return entries[0] ? resultOfEntry(entries[0], clock[0]) : results[0] && resultOfDelivery(results[0], clock[0]);
    },
    async list({ state, order, limit, after, ...filter }) {
      if (state === 'scheduled') {
        const [, time, seq] = after ?? [0, -1, -1];
        const request = { ...toFilter(filter), scheduled_for: time, after_seq: seq, most: limit + 1 };
        const { lists } = await ask<Timed<{ entries: EntryRow[] }>>('listScheduled', request);
        return toPage(lists.entries, limit, lists.clock[0], 'scheduled_for');
      }
      if (order === 'latest') {
        const [, revision, seq] = after ?? [1, Number.MAX_SAFE_INTEGER, 0];
        const request = { ...toFilter(filter), before_revision: revision, before_seq: seq, most: limit + 1 };
        const { lists } = await ask<Timed<{ entries: EntryRow[] }>>('latestDead', request);
        return toPage(lists.entries, limit, lists.clock[0], 'revision');
      }
      const [isAmongDead, time, seq] = after ?? [0, -1, -1];
      const { lists } = await ask<Timed<{ entries: EntryRow[] }>>('list', {
        ...toFilter(filter),
        ...(state !== 'dead' && !isAmongDead && { pending_time: time, pending_seq: seq }),
        ...(state !== 'pending' && { dead_time: isAmongDead ? time : -1, dead_seq: isAmongDead ? seq : -1 }),
        most: limit + 1,
      });
      return toPage(lists.entries, limit, lists.clock[0], 'queued_at');
    },
    async causes(filter) {
      const totals = new Map<string, DeadCause>();
      for (let place: object | undefined = { dead_time: -1, dead_seq: -1 }; place; ) {
        const { lists }: RoutineResult<CauseLists> = await ask('causes', { ...toFilter(filter), ...place });
        for (const { cause, count, revision } of lists.causes) {
          const before = totals.get(cause) ?? { count: 0, revision };
          totals.set(cause, { cause, count: before.count + count, revision: Math.max(before.revision, revision) });
        }
        place = lists.next[0];
      }
      return [...totals.values()].sort((a, b) => b.count - a.count || (a.cause < b.cause ? -1 : 1));
    },
    waiting: async (grace) =>
      (await ask<{ counts: [{ waiting: number }] }>('waiting', { grace })).lists.counts[0].waiting,
    async partitions(limit, only) {
      const { partitions, clock } = (
        await ask<Timed<{ partitions: PartitionRow[] }>>('partitions', {
          most: limit,
          only_paused: Number(only?.paused === true),
        })
      ).lists;
      return partitions.map(({ name: partition, paused, oldest, ...counts }) => {
        return {
          partition,
          ...counts,
          paused: paused === 1,
          oldestAge: oldest === null ? undefined : clock[0].now - oldest,
        };
      });
    },
    async standings({ limit, grace, only }) {
      const filter = { only_paused: Number(only === 'paused'), only_stalled: Number(only === 'stalled') };
      return toStandings((await ask<StandingLists>('standings', { most: limit, grace, ...filter })).lists);
    },
    retry: (selection) => change('retry', selection),
    drop: (selection) => change('drop', selection),
    pause: (partition) => setPause('pause', partition),
    resume: (partition) => setPause('resume', partition),
    async erase({ key, partition }, after = 0) {
      if (!key && !partition) throw new Error('an erasure needs a key or a partition');
      const began = performance.now();
      const request = { ...toFilter({ key, partition }), key_digest: digestOf(key), after_number: after };
      const [{ next, ...counts }] = (await ask<EraseLists>('erase', request)).lists.counts;
      // SQLite does not queue its writers. Another process gets its turn only if the file is free when it tries.
      if (next !== null) await new Promise((resolve) => setTimeout(resolve, performance.now() - began));
      return { ...counts, next: next ?? undefined };
    },
  };
}

function toFilter({ key, partition, cause }: EntryFilter): object {
  return { of_key: key, of_partition: partition, of_cause: cause };
}

/** A store's clock has jumped when it gains this much on the process's own between two commits. */
const SMALLEST_JUMP = 1_000;

/** Long enough for every live process to renew its claims. */
const GRACE = 3_000;

/**
 * Notices when a store's clock is set forward. Every claim then looks as if it had run out, though its process is alive
 * and its delivery is under way. So for a while no claim is taken over.
 */
class ClockJumps {
  #lead = Infinity;
  #graceUntil = -Infinity;

  /** How much longer claims are to be left alone; 0 unless the clock has just jumped. */
  graceLeft(storeTime: number | undefined, ownTime: number | undefined): number {
    if (storeTime === undefined || ownTime === undefined) return 0;
    const lead = storeTime - ownTime;
    if (lead - this.#lead >= SMALLEST_JUMP) this.#graceUntil = ownTime + GRACE;
    this.#lead = lead;
    return Math.max(this.#graceUntil - ownTime, 0);
  }
}

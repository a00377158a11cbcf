// One entry, from top to bottom. This file has the public API.
//
//   send              send/sender.ts      tries the service if the circuit gives a permit, and otherwise stores
//   └ writer.add      batch-writer.ts     puts the entry in the next commit; `send` answers `queued` after that
//   enqueue           send/enqueuer.ts    only stores; in a transaction, in the inbox, which the next commit empties
//   poll              poller.ts           learns that the store has work; store-sync.ts then commits each second
//   └ news            replay/replay.ts    each commit says which partitions have entries ready
//     └ startReady    replay/replayer.ts  gets a permit, and has the next commit claim an entry for it
//       ├ deliver     deliverer.ts        makes the attempt; policy/report.ts says what it means for the entry
//       └ settle      replay/attempt.ts   has the next commit remove the entry, or record its failure
//
// A backlog that only stores has `enqueue` and the writer, and store-only-sync.ts in place of the rest.

import type { Listener } from '../support/emitter.js';
import { OptionError } from '../support/readers.js';
import { refuseInWorkerd } from '../support/runtime.js';
import { UnderWay } from '../support/under-way.js';
import { BacklogError, disposed, fromStore } from './errors.js';
import type { BacklogEvents } from './events.js';
import {
  type BacklogOptions,
  type BacklogSettings,
  type Deliver,
  type Delivered,
  type DisposeOptions,
  type EnqueueOptions,
  isStoreOnly,
  readBacklogSettings,
  readDisposeOptions,
  readEnqueueOptions,
  readLabel,
  readSendOptions,
  readStoringSettings,
  type SendOptions,
  type StoreOnlyOptions,
  type StoringSettings,
} from './options.js';
import { decodePayload } from './payload.js';
import { describeFailure } from './policy/report.js';
import { toCompletion } from './run-deliver.js';
import {
  type EntryList,
  type EntrySelector,
  type ErasedEntries,
  type ListOptions,
  listPage,
  readEraseSelector,
  readFilter,
  type readOne,
  readPartitionOptions,
  readPaused,
  readSelector,
  refuseIfLeft,
} from './selectors.js';
import { Enqueuer } from './send/enqueuer.js';
import { Sender, type Sent } from './send/sender.js';
import type { Storable } from './storable.js';
import type {
  Addition,
  BacklogStorage,
  DeadCause,
  EntryFilter,
  EntryResult,
  EntrySummary,
  PartitionStats,
} from './store.js';
import { StoreOnlySync } from './store-only-sync.js';
import { StoreSync } from './store-sync.js';
import { eraseEntries, sweepDead } from './sweeps.js';

/** What came of a `send`. `queued` means that the entry is on disk. */
export type SendResult<R> =
  | { readonly status: 'delivered'; readonly id: string; readonly value: R }
  | { readonly status: 'queued'; readonly id: string };

/** A backlog at one moment, over all the processes that share it. Durations are milliseconds. */
export interface BacklogStats {
  /** The entries that are still to be delivered. */
  readonly pending: number;
  /** The entries that wait for a person to retry or drop them. */
  readonly dead: number;
  /** The entries whose `delay` has not ended. They are not pending. */
  readonly scheduled: number;
  /** Whether the whole backlog is paused. */
  readonly paused: boolean;
  /** The size of all payloads. */
  readonly bytes: number;
  /** The age of the oldest pending entry. */
  readonly oldestAge: number | undefined;
  /** How long until nothing is pending, at the recent pace. Missing unless the backlog is shrinking. */
  readonly timeLeft: number | undefined;
}

/** A stored entry, with its payload. */
export interface Entry<T> extends EntrySummary {
  /** What was given to `send`. */
  readonly payload: T;
}

const MOST_CAUSES = 1_000;

/** Delivers payloads of type `T` to a service, keeping them on disk for as long as it cannot take them. */
export class Backlog<T = unknown, R = unknown> {
  /** Identifies the backlog in its store. */
  readonly name: string;
  /** @internal A backlog that only stores has none. */
  readonly circuit: BacklogSettings['circuit'] | undefined;
  /** @internal For the admin port's reads, which need no commit. */
  readonly storage: BacklogStorage;
  /** @internal */
  readonly store: BacklogSettings['store'];
  readonly #sync: StoreSync | StoreOnlySync;
  readonly #enqueuer: Enqueuer;
  readonly #delivery: { readonly sync: StoreSync; readonly sender: Sender } | undefined;
  readonly #sends = new UnderWay();
  #disposal: Promise<void> | undefined;

  /** @internal */
  constructor(settings: BacklogSettings | StoringSettings) {
    const sync = 'circuit' in settings ? new StoreSync(settings) : new StoreOnlySync(settings);
    this.name = settings.name;
    this.circuit = 'circuit' in settings ? settings.circuit : undefined;
    this.store = settings.store;
    this.storage = sync.core.storage;
    this.#sync = sync;
    this.#enqueuer = new Enqueuer(sync.core);
    this.#delivery = sync instanceof StoreSync ? { sync, sender: new Sender(sync.core, this.#enqueuer) } : undefined;
  }

  /** @internal Whether its entries have partitions, as far as this process knows. */
  get isPartitioned(): boolean {
    return this.#sync.core.settings.partitionOf !== undefined;
  }

  /** @internal A backlog that only stores has none. */
  get maxGap(): number | undefined {
    return this.#delivery?.sync.core.settings.maxGap;
  }

  /** @internal Whether the last commit found nothing pending. Unlike `stats`, it asks nothing of the store. */
  get isIdle(): boolean {
    return !this.#disposal && this.#delivery?.sync.isIdle === true;
  }

  /**
   * Delivers the payload at once if it can, and otherwise stores it. If it rejects, the payload is still the caller's.
   */
  async send(payload: Storable<T>, options: SendOptions = {}): Promise<SendResult<R>> {
    const sent = await this.#send(payload, readSendOptions(options, ''));
    if (sent.status === 'queued') return sent;
    const { outcome, fate } = sent.report;
    if (fate === 'delivered') return { status: 'delivered', id: sent.id, value: outcome.value as R };
    if ('error' in outcome) throw outcome.error;
    const problem = `had an entry rejected by the service: ${describeFailure(sent.report)}`;
    throw new BacklogError(this.name, 'ENTRY_REJECTED', problem, { cause: outcome.value });
  }

  /**
   * Stores the payload for the replay, and never tries it first. With `transaction`, it is stored only if that commits.
   */
  async enqueue(payload: Storable<T>, options: EnqueueOptions = {}): Promise<{ readonly id: string }> {
    const checked = readEnqueueOptions(options, '');
    this.#checkOpen();
    const enqueuing = this.#enqueuer.enqueue(payload, checked);
    // A transaction is its caller's to end, so `dispose` does not wait for it.
    if (checked.transaction) return { id: await enqueuing };
    const id = await this.#sends.track(enqueuing);
    if (!this.#delivery) this.storage.announce?.();
    return { id };
  }

  /**
   * @internal A `send` for a proxy, whose client should hear what the service says. `deliver` makes the live attempt.
   * Any answer that the circuit counts as served, even a 409 or a redirect, ends the send, and the entry is not kept.
   */
  relay(payload: unknown, options: SendOptions, deliver: Deliver): Promise<Sent> {
    return this.#send(payload, options, deliver);
  }

  /**
   * @internal An `enqueue` for a proxy. With `once`, an id whose result is kept is refused with `ENTRY_CONFLICT`. The store
   * decides that in the commit, so a repeat cannot slip in between an entry's delivery and its result.
   */
  async accept(payload: unknown, options: SendOptions & Pick<Addition, 'once'>): Promise<{ readonly id: string }> {
    this.#checkOpen();
    return { id: await this.#sends.track(this.#enqueuer.enqueue(payload, options)) };
  }

  /** How much is stored. It rejects if the store cannot be used, so it also serves as a check at start-up. */
  async stats(): Promise<BacklogStats> {
    this.#checkOpen();
    const { core, progress } = this.#sync;
    const { pending, dead, scheduled, isPaused: paused, bytes, oldestAge } = await core.writer.sync();
    return {
      pending,
      dead,
      scheduled,
      paused,
      bytes,
      oldestAge,
      timeLeft: progress.timeLeft(pending, core.clock.now()),
    };
  }

  /** The stored entry with this id. A delivered one is gone. */
  async get(id: string): Promise<Entry<T> | undefined> {
    readLabel(id, 'id');
    const entry = await this.#afterCommit((storage) => storage.get(id));
    return entry && { ...entry, payload: decodePayload(entry.payload) as T };
  }

  /** What has become of an entry that was stored. There is none for an unknown id, or once `keepResults` has passed. */
  async result(id: string): Promise<EntryResult | undefined> {
    readLabel(id, 'id');
    return this.#afterCommit((storage) => storage.result(id));
  }

  /** The dead entries, counted by their cause. The most common comes first. */
  async causes(filter: EntryFilter = {}): Promise<readonly DeadCause[]> {
    const checked = readFilter(filter, '');
    return (await this.#afterCommit((storage) => storage.causes(checked))).slice(0, MOST_CAUSES);
  }

  /**
   * The partitions that are furthest behind, by the age of their oldest pending entry. `limit` is 100 by default.
   * With `paused: true`, it gives only those that are paused.
   */
  async partitions(
    options: { limit?: number | undefined; paused?: true | undefined } = {},
  ): Promise<readonly PartitionStats[]> {
    const { limit, paused } = readPartitionOptions(options, '');
    return this.#afterCommit((storage) => storage.partitions(limit, paused && { paused }));
  }

  /** A page of entries, without their payloads. */
  list(options: ListOptions = {}): Promise<EntryList> {
    return listPage(options, (query) => this.#afterCommit((storage) => storage.list(query)));
  }

  /** Gives one entry, or by default all the dead ones, a fresh start. Resolves with how many there were. */
  retry(which: EntrySelector = { state: 'dead' }): Promise<number> {
    return this.#change('retry', which);
  }

  /** Removes one entry, or with `{ state: 'dead' }` all the dead ones, for good. Resolves with how many there were. */
  drop(which: EntrySelector): Promise<number> {
    return this.#change('drop', which);
  }

  /**
   * Stops the deliveries of one partition, or without an argument of the whole backlog, in every process and until
   * `resume`. Those in flight may finish. Resolves with false if it was paused already.
   */
  pause(...which: [] | [which: { readonly partition: string }]): Promise<boolean> {
    return this.#setPause('pause', which);
  }

  /** Ends the pause that was set with the same argument. Resolves with false if there was none. */
  resume(...which: [] | [which: { readonly partition: string }]): Promise<boolean> {
    return this.#setPause('resume', which);
  }

  /** Removes the entries of a partition or a key, in every state, and their results. Resolves with how many entries. */
  async erase(which: ErasedEntries): Promise<number> {
    const selector = readEraseSelector(which);
    this.#checkPartition(selector.partition);
    // What transactions have enqueued must be taken in first, since only entries can be searched for their partition.
    do await this.stats();
    while (this.#sync.hasMore);
    const count = await eraseEntries(this.storage, selector, this.#sync.core.settings);
    await this.#delivery?.sync.forgetPrefetched();
    this.#tellOfChange();
    return count;
  }

  /** Resolves when nothing deliverable is pending. It keeps the process alive until then. */
  async drained(): Promise<void> {
    this.#checkOpen();
    await this.#sync.drained();
  }

  /** Listens to an event of this process. Returns the function that stops listening. */
  on<Name extends keyof BacklogEvents>(event: Name, listener: Listener<BacklogEvents[Name]>): () => void {
    return this.#sync.core.events.on(event, listener);
  }

  /** @internal Starts no more replays, and resolves when those that are running have ended. */
  async stopReplay(): Promise<void> {
    await this.#delivery?.sync.replay.stop();
  }

  /**
   * Leaves the replay to other processes. Deliveries in flight get the time of `grace` to finish. Any that are left are
   * then aborted, and their entries kept. A second call can shorten the grace.
   */
  dispose(options: DisposeOptions = {}): Promise<void> {
    const { grace } = readDisposeOptions(options, '');
    this.#disposal ??= this.#sync.dispose(this.#sends.idle());
    this.#delivery?.sync.abortDeliveriesIn(grace);
    return this.#disposal;
  }

  /** Calls `dispose`, with the default grace, at the end of the block of an `await using`. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.dispose();
  }

  #send(payload: unknown, options: SendOptions, relay?: Deliver): Promise<Sent> {
    this.#checkOpen();
    if (!this.#delivery) {
      const problem = 'has no circuit and no deliver, so it cannot send; call enqueue, or give it both';
      throw new BacklogError(this.name, 'BACKLOG_STORE_ONLY', problem);
    }
    return this.#sends.track(this.#delivery.sender.send(payload, options, relay));
  }

  async #change(action: 'retry' | 'drop', which: EntrySelector): Promise<number> {
    const selector = readSelector(which);
    const count = await ('id' in selector
      ? this.#changeOne(action, selector)
      : this.#afterCommit((storage) => sweepDead(storage, action, selector)));
    this.#tellOfChange();
    return count;
  }

  async #setPause(action: 'pause' | 'resume', args: readonly unknown[]): Promise<boolean> {
    const partition = readPaused(args);
    this.#checkPartition(partition);
    this.#checkOpen();
    const hasChanged = await fromStore(this.name, this.storage[action](partition));
    this.storage.announce?.();
    // The receipt of this commit brings the change to this process's own sends.
    await this.#delivery?.sync.core.writer.sync();
    return hasChanged;
  }

  /** A backlog that only stores need not know that its worker has partitions. */
  #checkPartition(partition: string | undefined): void {
    if (partition === undefined || this.isPartitioned || !this.#delivery) return;
    throw new OptionError('partition', 'is given, but the backlog has none; give createBacklog the option partition');
  }

  /** Has whoever delivers look at the store. */
  #tellOfChange(): void {
    if (this.#delivery) this.#sync.core.writer.commitSoon();
    else this.storage.announce?.();
  }

  async #changeOne(action: 'retry' | 'drop', { id, upTo = Infinity }: ReturnType<typeof readOne>): Promise<number> {
    const count = await this.#afterCommit((storage) => storage[action](upTo < Infinity ? { id, upTo } : { id }));
    if (count === 0)
      await refuseIfLeft(
        this.name,
        this.#afterCommit((storage) => storage.summary(id)),
        upTo,
      );
    return count;
  }

  async #afterCommit<Answer>(question: (storage: BacklogStorage) => Promise<Answer>): Promise<Answer> {
    // This waits for a commit, so that an entry that was just delivered is no longer in the answer.
    await this.stats();
    return fromStore(this.name, question(this.#sync.core.storage));
  }

  #checkOpen(): void {
    if (this.#disposal) throw disposed(this.name);
  }
}

/** A backlog without `circuit` and `deliver`. It has every member but `send`, and a worker delivers its entries. */
export interface StoreOnlyBacklog<T = unknown> extends Omit<Backlog<T>, 'send'> {}

/** Creates a backlog that stores and looks, and never delivers. */
export function createBacklog<T = unknown>(options: StoreOnlyOptions<T>): StoreOnlyBacklog<T>;
/** Creates a backlog, and starts to replay whatever its store holds. */
export function createBacklog<T = unknown, R = unknown>(options: BacklogOptions<T, R>): Backlog<T, Delivered<R>>;
export function createBacklog(options: unknown): StoreOnlyBacklog {
  refuseInWorkerd('A backlog');
  if (isStoreOnly(options)) return new Backlog(readStoringSettings(options));
  const settings = readBacklogSettings(options);
  return new Backlog({ ...settings, deliver: toCompletion(settings.name, settings.deliver) });
}

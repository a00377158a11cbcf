// One entry, from top to bottom. This file has the public API.
//
//   send              send/sender.ts      tries the service if the circuit gives a permit, and otherwise stores
//   └ writer.add      batch-writer.ts     puts the entry in the next commit; `send` answers `queued` after that
//   enqueue           send/sender.ts      only stores; in a transaction, in the inbox, which the next commit empties
//   poll              poller.ts           learns that the store has work; store-sync.ts then commits each second
//   └ news            replay/replay.ts    each commit says which partitions have entries ready
//     └ startReady    replay/replayer.ts  gets a permit, and has the next commit claim an entry for it
//       ├ deliver     deliverer.ts        makes the attempt; policy/report.ts says what it means for the entry
//       └ settle      replay/attempt.ts   has the next commit remove the entry, or record its failure

import type { Listener } from '../support/emitter.js';
import { defaulted, integer, isObject, OptionError, object, oneOf, optional, reader } from '../support/readers.js';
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
  readBacklogSettings,
  readDisposeOptions,
  readEnqueueOptions,
  readLabel,
  readPartition,
  readSendOptions,
  type SendOptions,
} from './options.js';
import { decodePayload } from './payload.js';
import { describeFailure } from './policy/report.js';
import { toCompletion } from './run-deliver.js';
import { Sender, type Sent } from './send/sender.js';
import type {
  BacklogStorage,
  DeadCause,
  EntryFilter,
  EntryResult,
  EntrySummary,
  PartitionStats,
  Position,
} from './store.js';
import { StoreSync } from './store-sync.js';
import { sweepDead } from './sweeps.js';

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

/** The options of `list`. */
export interface ListOptions extends EntryFilter {
  /** By default both: the pending, and then the dead. */
  state?: 'pending' | 'dead' | undefined;
  /** By default the oldest come first. With `state: 'dead'`, `latest` gives the latest to die first. */
  order?: 'oldest' | 'latest' | undefined;
  /** Default 100; at most 1,000. */
  limit?: number | undefined;
  /** The `next` of the page before. */
  after?: string | undefined;
}

/** One page of a listing. */
export interface EntryList {
  /** One page of entries, without their payloads. */
  readonly entries: readonly EntrySummary[];
  /** Pass it as `after` for the next page. Missing on the last. */
  readonly next: string | undefined;
}

/**
 * One entry, or the dead ones. `upTo` is a `revision` that you were shown: entries that have changed since are left.
 */
export type EntrySelector =
  | string
  | { readonly id: string; readonly upTo?: number | undefined }
  | ({ readonly state: 'dead'; readonly upTo?: number | undefined } & EntryFilter);

const MOST_CAUSES = 1_000;

const filterFields = { key: optional(readLabel), partition: optional(readPartition), cause: optional(readLabel) };
export const readFilter = object(filterFields);
const readLimit = defaulted(integer(1, 1_000), 100);
export const readPartitionOptions = object({ limit: readLimit });

const readListOptions = object({
  state: optional(oneOf('pending', 'dead')),
  order: optional(oneOf('oldest', 'latest')),
  ...filterFields,
  limit: readLimit,
  after: optional(
    reader<string>(
      'the next of an earlier page',
      (text) => typeof text === 'string' && /^[01](_\d{1,16}){2}$/.test(text),
    ),
  ),
});

/** Reads one page through a store's `list`. Users see the store's position in the listing as the text `next`. */
export async function listPage(options: ListOptions, list: BacklogStorage['list']): Promise<EntryList> {
  const { after, ...query } = readListOptions(options, '');
  if (query.order === 'latest' && query.state !== 'dead') {
    throw new OptionError('order', 'is "latest", which is the order of deaths; give the state "dead" too');
  }
  const { entries, next } = await list({ ...query, after: after?.split('_').map(Number) as Position | undefined });
  return { entries: entries.map(({ isBlocked, deniedWith, ...summary }) => summary), next: next?.join('_') };
}

/** After a retry or a drop that changed nothing, throws the reason why the entry was left, if it is still there. */
export async function refuseIfLeft(
  backlog: string,
  lookup: Promise<EntrySummary | undefined>,
  upTo = Infinity,
): Promise<void> {
  const left = await lookup;
  if (!left) return;
  const entry = `the entry ${JSON.stringify(left.id)}`;
  if (left.revision > upTo)
    throw new BacklogError(backlog, 'ENTRY_CHANGED', `left ${entry}, which has changed; look at it again`);
  throw new BacklogError(backlog, 'ENTRY_BUSY', `is delivering ${entry}; try again shortly`);
}

const upTo = optional(integer(0, Number.MAX_SAFE_INTEGER));
const readOne = object({ id: readLabel, upTo });
const readDead = object({ state: oneOf('dead'), ...filterFields, upTo });

function readSelector(value: unknown): ReturnType<typeof readOne> | ReturnType<typeof readDead> {
  if (!isObject(value)) return readOne({ id: value }, '');
  return 'id' in value ? readOne(value, '') : readDead(value, '');
}

/** Delivers payloads of type `T` to a service, keeping them on disk for as long as it cannot take them. */
export class Backlog<T = unknown, R = unknown> {
  /** Identifies the backlog in its store. */
  readonly name: string;
  /** @internal */
  readonly circuit: BacklogSettings['circuit'];
  /** @internal For the admin port's reads, which need no commit. */
  readonly storage: BacklogStorage;
  /** @internal */
  readonly store: BacklogSettings['store'];
  readonly #sync: StoreSync;
  readonly #sender: Sender;
  readonly #sends = new UnderWay();
  #disposal: Promise<void> | undefined;

  /** @internal */
  constructor(settings: BacklogSettings) {
    this.name = settings.name;
    this.circuit = settings.circuit;
    this.store = settings.store;
    this.#sync = new StoreSync(settings);
    this.storage = this.#sync.core.storage;
    this.#sender = new Sender(this.#sync.core);
  }

  /** @internal Whether the last commit found nothing pending. Unlike `stats`, it asks nothing of the store. */
  get isIdle(): boolean {
    return !this.#disposal && this.#sync.isIdle;
  }

  /**
   * Delivers the payload at once if it can, and otherwise stores it. If it rejects, the payload is still the caller's.
   */
  async send(payload: T, options: SendOptions = {}): Promise<SendResult<R>> {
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
  async enqueue(payload: T, options: EnqueueOptions = {}): Promise<{ readonly id: string }> {
    const { transaction, ...labels } = readEnqueueOptions(options, '');
    this.#checkOpen();
    const enqueuing = this.#sender.enqueue(payload, labels, transaction);
    // A transaction is its caller's to end, so `dispose` does not wait for it.
    return { id: await (transaction ? enqueuing : this.#sends.track(enqueuing)) };
  }

  /**
   * @internal A `send` for a proxy, whose client should hear what the service says. `deliver` makes the live attempt.
   * Any answer that the circuit counts as served, even a 409 or a redirect, ends the send, and the entry is not kept.
   */
  relay(payload: unknown, options: SendOptions, deliver: Deliver): Promise<Sent> {
    return this.#send(payload, options, deliver);
  }

  /** How much is stored. It rejects if the store cannot be used, so it also serves as a check at start-up. */
  async stats(): Promise<BacklogStats> {
    this.#checkOpen();
    const { core, progress } = this.#sync;
    const { pending, dead, bytes, oldestAge } = await core.writer.sync();
    return { pending, dead, bytes, oldestAge, timeLeft: progress.timeLeft(pending, core.clock.now()) };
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

  /** The partitions that are furthest behind, by the age of their oldest pending entry. `limit` is 100 by default. */
  async partitions(options: { limit?: number | undefined } = {}): Promise<readonly PartitionStats[]> {
    const { limit } = readPartitionOptions(options, '');
    return this.#afterCommit((storage) => storage.partitions(limit));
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
  stopReplay(): Promise<void> {
    return this.#sync.replay.stop();
  }

  /**
   * Leaves the replay to other processes. Deliveries in flight get the time of `grace` to finish. Any that are left are
   * then aborted, and their entries kept. A second call can shorten the grace.
   */
  dispose(options: DisposeOptions = {}): Promise<void> {
    const { grace } = readDisposeOptions(options, '');
    this.#disposal ??= this.#sync.dispose(this.#sends.idle());
    this.#sync.abortDeliveriesIn(grace);
    return this.#disposal;
  }

  /** Calls `dispose`, with the default grace, at the end of the block of an `await using`. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.dispose();
  }

  #send(payload: unknown, options: SendOptions, relay?: Deliver): Promise<Sent> {
    this.#checkOpen();
    return this.#sends.track(this.#sender.send(payload, options, relay));
  }

  async #change(action: 'retry' | 'drop', which: EntrySelector): Promise<number> {
    const selector = readSelector(which);
    const count = await ('id' in selector
      ? this.#changeOne(action, selector)
      : this.#afterCommit((storage) => sweepDead(storage, action, selector)));
    this.#sync.core.writer.commitSoon();
    return count;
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

/** Creates a backlog, and starts to replay whatever its store holds. */
export function createBacklog<T = unknown, R = unknown>(options: BacklogOptions<T, R>): Backlog<T, Delivered<R>> {
  refuseInWorkerd('A backlog');
  const settings = readBacklogSettings(options);
  return new Backlog({ ...settings, deliver: toCompletion(settings.name, settings.deliver) });
}

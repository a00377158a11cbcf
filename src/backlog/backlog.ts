import type { Listener } from '../support/emitter.js';
import { defaulted, integer, isObject, object, oneOf, optional, type Reader, reader } from '../support/readers.js';
import { UnderWay } from '../support/under-way.js';
import { type Dialect, LIBRARY } from './dialect.js';
import { BacklogError, disposed, storeFailed } from './errors.js';
import type { BacklogEvents } from './events.js';
import { Keeper } from './keeper.js';
import {
  type BacklogOptions,
  type BacklogSettings,
  readBacklogSettings,
  readLabel,
  readSendOptions,
  type SendOptions,
} from './options.js';
import { decodePayload } from './payload.js';
import { Sender, type SendResult } from './sender.js';
import type { BacklogStorage, EntrySummary, Position } from './store.js';
import { sweepDead } from './sweeps.js';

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
export interface ListOptions {
  /** By default both: the pending, and then the dead. */
  state?: 'pending' | 'dead' | undefined;
  /** Default 100; at most 1,000. */
  limit?: number | undefined;
  /** The `next` of the page before. */
  after?: string | undefined;
}

/** One page of a listing, oldest first. */
export interface EntryList {
  /** One page of entries, without their payloads. */
  readonly entries: readonly EntrySummary[];
  /** Pass it as `after` for the next page. Missing on the last. */
  readonly next: string | undefined;
}

/** One entry by its id, or all the dead ones. */
export type EntrySelector = string | { readonly state: 'dead' };

const readListOptions = object({
  state: optional(oneOf('pending', 'dead')),
  limit: defaulted(integer(1, 1_000), 100),
  after: optional(
    reader<string>(
      'the next of an earlier page',
      (text) => typeof text === 'string' && /^[01](_\d{1,15}){2}$/.test(text),
    ),
  ),
});

/** Puts `options` to a store's `list`, with the place in the listing as text. */
export async function listPage(options: ListOptions, list: BacklogStorage['list']): Promise<EntryList> {
  const { state, limit, after } = readListOptions(options, '');
  const { entries, next } = await list({ state, limit, after: after?.split('_').map(Number) as Position | undefined });
  return { entries: entries.map(({ isBlocked, deniedWith, ...summary }) => summary), next: next?.join('_') };
}

const readAllDead = object({ state: oneOf('dead') });
const readSelector: Reader<EntrySelector> = (value, path) =>
  isObject(value) ? readAllDead(value, '') : readLabel(value, path);

/** Delivers payloads of type `T` to a service, keeping them on disk for as long as it cannot take them. */
export class Backlog<T = unknown, R = unknown> {
  /** Identifies the backlog in its store. */
  readonly name: string;
  readonly #keeper: Keeper;
  readonly #sender: Sender;
  readonly #sends = new UnderWay();
  #disposal: Promise<void> | undefined;

  /** @internal */
  constructor(settings: BacklogSettings, dialect: Dialect) {
    this.name = settings.name;
    this.#keeper = new Keeper(settings, dialect);
    this.#sender = new Sender(this.#keeper.depot);
  }

  /** Delivers the payload at once if it can, and otherwise stores it. If it rejects, the payload is still the caller's. */
  async send(payload: T, options: SendOptions = {}): Promise<SendResult<R>> {
    return await this.sendFor(undefined, payload, readSendOptions(options, ''));
  }

  /** @internal As `send`, with checked options. The first attempt has `sender` in its context. It is not stored. */
  sendFor(sender: unknown, payload: T, options: SendOptions): Promise<SendResult<R>> {
    this.#checkOpen();
    return this.#sends.track(this.#sender.send(payload, options, sender)) as Promise<SendResult<R>>;
  }

  /** How much is stored. It rejects if the store cannot be used, so it also serves as a check at start-up. */
  async stats(): Promise<BacklogStats> {
    this.#checkOpen();
    const { depot, progress } = this.#keeper;
    const { pending, dead, bytes, oldestAge } = await depot.ledger.sync();
    return { pending, dead, bytes, oldestAge, timeLeft: progress.timeLeft(pending, depot.clock.now()) };
  }

  /** The stored entry with this id. A delivered one is gone. */
  async get(id: string): Promise<Entry<T> | undefined> {
    readLabel(id, 'id');
    const entry = await this.#ask((storage) => storage.get(id));
    return entry && { ...entry, payload: decodePayload(entry.payload) as T };
  }

  /** A page of entries, without their payloads. */
  list(options: ListOptions = {}): Promise<EntryList> {
    return listPage(options, (query) => this.#ask((storage) => storage.list(query)));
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
    await this.#keeper.drained();
  }

  /** Listens to an event of this process. Returns the function that stops listening. */
  on<Name extends keyof BacklogEvents>(event: Name, listener: Listener<BacklogEvents[Name]>): () => void {
    return this.#keeper.depot.events.on(event, listener);
  }

  /** @internal Starts no more replays, and resolves when those that are running have ended. */
  stopReplay(): Promise<void> {
    return this.#keeper.stopReplay();
  }

  /** Aborts the running deliveries, keeps their entries, and leaves the replay to other processes. */
  dispose(): Promise<void> {
    this.#disposal ??= this.#keeper.dispose(this.#sends.idle());
    return this.#disposal;
  }

  async #change(action: 'retry' | 'drop', which: EntrySelector): Promise<number> {
    const selector = readSelector(which, 'id');
    const count = await (typeof selector === 'string' ? this.#changeOne(action, selector) : this.#changeDead(action));
    this.#keeper.depot.ledger.commitSoon();
    return count;
  }

  async #changeOne(action: 'retry' | 'drop', id: string): Promise<number> {
    const count = await this.#ask((storage) => storage[action]({ id }));
    if (count > 0 || !(await this.#ask((storage) => storage.get(id)))) return count;
    throw new BacklogError(this.name, 'ENTRY_BUSY', `is delivering the entry ${JSON.stringify(id)}; try again shortly`);
  }

  async #changeDead(action: 'retry' | 'drop'): Promise<number> {
    const { dead } = await this.stats();
    return sweepDead(dead, (selection) => this.#ask((storage) => storage[action](selection)));
  }

  async #ask<Answer>(question: (storage: BacklogStorage) => Promise<Answer>): Promise<Answer> {
    // What this process has just settled must be in the answer.
    await this.stats();
    try {
      return await question(this.#keeper.depot.storage);
    } catch (error) {
      throw storeFailed(this.name, error);
    }
  }

  #checkOpen(): void {
    if (this.#disposal) throw disposed(this.name);
  }
}

/** Creates a backlog, and starts to replay whatever its store holds. */
export function createBacklog<T = unknown, R = unknown>(options: BacklogOptions<T, R>): Backlog<T, Awaited<R>> {
  return new Backlog(readBacklogSettings(options), LIBRARY);
}

import { OptionError } from '../../support/readers.js';
import type { StoringCore } from '../core.js';
import { BacklogError, storeFailed } from '../errors.js';
import { labelsOf } from '../events.js';
import type { SendOptions } from '../options.js';
import { hasSameBytes, isSameMessage } from '../payload.js';
import type { Added, Addition, Enqueued, Message, Query } from '../store.js';
import { newId } from './ids.js';

/** The entry is on disk. */
export interface Queued {
  readonly status: 'queued';
  readonly id: string;
}

type Enqueuing = SendOptions & Pick<Addition, 'delay' | 'once'> & { readonly transaction?: Query | undefined };

/** Stores entries, for `enqueue` and for `send`, and turns the store's refusals into errors. */
export class Enqueuer {
  readonly #core: StoringCore;

  constructor(core: StoringCore) {
    this.#core = core;
  }

  /** Stores without an attempt, in the caller's transaction if there is one. Resolves with the id. */
  async enqueue(value: unknown, options: Enqueuing): Promise<string> {
    const { id, delay, once, transaction } = options;
    const message = this.message(value, options);
    if (transaction) await this.#addInTransaction(message, id !== undefined, delay, transaction);
    else if ('seq' in (await this.add(delay || once ? { ...message, delay, once } : message))) this.queued(message);
    return message.id;
  }

  message(value: unknown, { id, key }: SendOptions): Message {
    const { encode, partitionOf } = this.#core.settings;
    const payload = encode(value);
    return { id: id ?? newId(), key, partition: partitionOf?.(value), payload };
  }

  /** Resolves once the entry is on disk. If it has a `seq`, it is new, and the caller is to call `queued`. */
  async add(addition: Addition): Promise<Queued | Extract<Added, { seq: number }>> {
    const added = await this.#core.writer.add(addition);
    if (added.status === 'full' || added.status === 'delivered') throw this.#refusal(added.status, addition);
    if (added.status === 'deferred') return this.queued(addition);
    if (added.status === 'refused') throw storeFailed(this.#core.settings.name, added.error);
    if (added.status !== 'exists') return added;
    const sent = this.sentAgain(addition, added.entry, added.isDead);
    // The store must know of a repeat of an entry in flight, and it knows one only by its bytes.
    const { payload } = added.entry;
    const isKnown = payload.format === addition.payload.format && hasSameBytes(payload, addition.payload);
    return added.isClaimed && (!isKnown || added.wantsStoredPayload) ? this.add({ ...addition, payload }) : sent;
  }

  async #addInTransaction(message: Message, hasOwnId: boolean, delay: number | undefined, query: Query): Promise<void> {
    const { storage, settings } = this.#core;
    const { name, maxEntries, maxBytes } = settings;
    if (!storage.enqueue) {
      const problem =
        'needs a postgresStore, since SQLite is written through a connection of its own, which cannot join yours';
      throw new OptionError('transaction', `${problem}; leave it out, and enqueue after your commit`);
    }
    let hasQueried = false;
    const watched: Query = (sql, values) => {
      hasQueried = true;
      return query(sql, values);
    };
    // An error of the caller's own transaction, such as a serialization failure, is the caller's to handle as it is.
    const enqueued = await storage
      .enqueue({ message, hasOwnId, delay, maxEntries, maxBytes, query: watched })
      .catch((error) => Promise.reject(hasQueried ? error : storeFailed(name, error)));
    if (enqueued !== 'stored') throw this.#refusal(enqueued, message);
  }

  queued(message: Message): Queued {
    this.#core.events.emit('queued', labelsOf(message));
    return { status: 'queued', id: message.id };
  }

  /** Answers a send whose id is stored already. It adds nothing, and is refused unless it repeats a pending entry. */
  sentAgain(message: Message, stored: Message, isDead: boolean): Queued {
    if (isDead) throw this.#refusal('dead', message);
    if (!isSameMessage(stored, message)) throw this.#refusal('conflict', message);
    return { status: 'queued', id: message.id };
  }

  #refusal(why: Exclude<Enqueued, 'stored'> | 'delivered', { id }: Message): BacklogError {
    const { name, maxEntries = "the worker's", maxBytes = "the worker's" } = this.#core.settings;
    const has = `already has the entry ${JSON.stringify(id)}`;
    switch (why) {
      case 'full':
        return new BacklogError(name, 'BACKLOG_FULL', `is full: maxEntries is ${maxEntries}, and maxBytes ${maxBytes}`);
      case 'dead':
        return new BacklogError(name, 'ENTRY_DEAD', `${has}, which is dead; retry or drop it`);
      case 'delivered':
        return new BacklogError(name, 'ENTRY_CONFLICT', `has already delivered the entry ${JSON.stringify(id)}`);
      case 'conflict':
        return new BacklogError(name, 'ENTRY_CONFLICT', `${has}, with another payload or key`);
    }
  }
}

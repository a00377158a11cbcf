import { randomOf } from '../../support/clock.js';
import { OptionError } from '../../support/readers.js';
import type { Claim } from '../claims.js';
import { announceIfDead, type BacklogCore, keepResult, labelsOf, removeLate, settle } from '../core.js';
import type { Deliverer, DeliveryEnd } from '../deliverer.js';
import { BacklogError, storeFailed } from '../errors.js';
import type { Deliver, SendOptions } from '../options.js';
import { hasSameBytes, isSameMessage } from '../payload.js';
import { afterFailure, UNTRIED } from '../policy/failed-attempt.js';
import { isRedirecting } from '../policy/gap.js';
import type { Report } from '../policy/report.js';
import type { Added, Addition, BacklogStorage, Enqueued, FailedAttempt, Message, Query, Settlement } from '../store.js';
import { newId, StoredIds } from './ids.js';

/** Either the entry is on disk, or the live attempt ended the send, and its outcome is the caller's to read. */
export type Sent =
  | { readonly status: 'queued'; readonly id: string }
  | { readonly status: 'ended'; readonly id: string; readonly report: Report };

interface Send {
  readonly message: Message;
  /** Whether the caller chose the id. Only then can the same id be stored or under way already. */
  readonly hasOwnId: boolean;
  readonly relay: Deliver | undefined;
}

/** Delivers at once when it can, and otherwise stores. */
export class Sender {
  readonly #core: BacklogCore;
  readonly #storedIds: StoredIds;
  /** The stored entries, with ids that callers chose, whose live attempt is under way. */
  readonly #underWay = new Map<string, Message>();

  constructor(core: BacklogCore) {
    this.#core = core;
    this.#storedIds = new StoredIds(core);
  }

  send(value: unknown, options: SendOptions, relay?: Deliver): Promise<Sent> {
    const send = { message: this.#message(value, options), hasOwnId: options.id !== undefined, relay };
    return options.key === undefined ? this.#tryThenStore(send) : this.#storeThenTry(send);
  }

  /** Stores without an attempt, in the caller's transaction if `query` is given. Resolves with the id. */
  async enqueue(value: unknown, options: SendOptions, query: Query | undefined): Promise<string> {
    const message = this.#message(value, options);
    if (query) await this.#addInTransaction(message, options.id !== undefined, query);
    else if ('seq' in (await this.#add(message))) this.#queued(message);
    return message.id;
  }

  #message(value: unknown, { id, key }: SendOptions): Message {
    const { encode, partitionOf } = this.#core.settings;
    const payload = encode(value);
    return { id: id ?? newId(), key, partition: partitionOf?.(value), payload };
  }

  /** Without a key there is no order to keep. So the attempt comes first, and a healthy service costs no write. */
  async #tryThenStore(send: Send): Promise<Sent> {
    const { message } = send;
    const stored = send.hasOwnId && this.#expectsToTry(send) ? await this.#lookUp(message.id) : undefined;
    if (stored) return this.#sentAgain(message, stored, stored.state === 'dead');

    const end = await this.#try(send, undefined);
    if (end?.isForCaller) return { status: 'ended', id: message.id, report: end.report };

    const failedAttempt = end && (await end.deliverer.finishFailed(end, this.#failedAttempt(end)));
    const added = await this.#add(toAddition(message, false, failedAttempt));
    return 'seq' in added ? this.#queued(message, failedAttempt) : added;
  }

  /**
   * With a key the write comes first, since only the store knows whether any process has an earlier entry of that key.
   */
  async #storeThenTry(send: Send): Promise<Sent> {
    const { claims, clock, storage } = this.#core;
    const { message } = send;
    // A conflicting send must not reach the store, which might take it for a repeat, and then keep a rejected entry.
    const underWay = this.#underWay.get(message.id);
    if (underWay && !isSameMessage(underWay, message)) return this.#sentAgain(message, underWay, false);
    const added = await this.#add(toAddition(message, this.#expectsToTry(send)));
    if (!('seq' in added)) return added;
    const { storedAt } = added;
    const claim = added.status === 'claimed' ? claims.get(added.seq) : undefined;
    if (!claim) return this.#queued(message);

    if (send.hasOwnId) this.#underWay.set(message.id, message);
    const end = await this.#try(send, claim);
    if (send.hasOwnId) this.#underWay.delete(message.id);
    if (!end?.isForCaller) {
      const failed = end && (await end.deliverer.finishFailed(end, this.#failedAttempt(end)));
      await this.#settle(claim, { result: failed ?? 'release' });
      return this.#queued(message, failed);
    }
    if (end.report.fate === 'delivered') {
      const isLate = !claims.isTrusted(claim, clock.now());
      // Nobody can ask about a relayed entry with an id of our making, since its client gets only the service's answer.
      // Its result would push out those that clients do ask for.
      if (send.hasOwnId || !send.relay) keepResult(this.#core, message, end, 1, storedAt);
      await this.#settle(claim, { result: 'remove' });
      if (isLate) await removeLate(this.#core, message);
    } else {
      // The caller hears that the service did not take the entry, so it is removed. But a repeat of this send may have
      // been told `queued` meanwhile. The entry must then not be lost, and stays for a person to decide on.
      const failed: FailedAttempt = { ...this.#failedAttempt(end), next: 'dead' };
      await this.#settle(claim, { result: failed, onlyIfRepeated: true });
      const kept = await storage.get(message.id).catch(() => undefined);
      if (kept?.state === 'dead') announceIfDead(this.#core, message, failed);
    }
    return { status: 'ended', id: message.id, report: end.report };
  }

  /** Whether a live attempt is likely. If it is not, the send skips the look-up or the claim that one would need. */
  #expectsToTry(send: Send): boolean {
    const deliverer = this.#delivererFor(send);
    return deliverer !== undefined && deliverer.circuit.state !== 'open';
  }

  /**
   * There is none if the send is to be stored untried. That is so while the service redirects every delivery, as to a
   * maintenance page, since the send would fail. A relayed send is tried all the same, since its client should see that
   * page.
   */
  #delivererFor({ message, relay }: Send): Deliverer | undefined {
    const deliverer = this.#core.deliverers.of(message.partition ?? '');
    return deliverer && (relay || !isRedirecting(deliverer.gaps.gap)) ? deliverer : undefined;
  }

  /** Makes the live attempt. It gives `undefined` if none could be made, as when the circuit refuses. */
  async #try(send: Send, claim: Claim | undefined): Promise<DeliveryEnd | undefined> {
    const { claims, clock, closing } = this.#core;
    const deliverer = this.#delivererFor(send);
    const permit = await deliverer?.contract.permit(closing);
    if (!deliverer || !permit) return undefined;
    // No `await` may come between this check and the delivery, or `dispose` could miss it.
    if (closing.aborted || (claim && !claims.isTrusted(claim, clock.now()))) {
      permit.withdraw();
      return undefined;
    }
    return await deliverer.deliver(permit, { message: send.message, claim, relay: send.relay });
  }

  async #lookUp(id: string): ReturnType<BacklogStorage['get']> {
    const { storage, events, settings } = this.#core;
    try {
      return (await this.#storedIds.has(id)) ? await storage.get(id) : undefined;
    } catch (error) {
      if (!settings.resend) throw storeFailed(settings.name, error);
      // A broken store must not cut callers off from a healthy service, which can tell duplicates by their id.
      events.emit('error', storeFailed(settings.name, error));
      return undefined;
    }
  }

  async #add(addition: Addition): Promise<Sent | Extract<Added, { seq: number }>> {
    const added = await this.#core.writer.add(addition);
    if (added.status === 'full') throw this.#refusal('full', addition);
    if (added.status === 'deferred') return this.#queued(addition);
    if (added.status !== 'exists') return added;
    const sent = this.#sentAgain(addition, added.entry, added.isDead);
    // The store must know of a repeat of an entry in flight, and it knows one only by its bytes.
    const { payload } = added.entry;
    const isKnown = payload.format === addition.payload.format && hasSameBytes(payload, addition.payload);
    return added.isClaimed && !isKnown ? this.#add({ ...addition, payload }) : sent;
  }

  async #addInTransaction(message: Message, hasOwnId: boolean, query: Query): Promise<void> {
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
      .enqueue({ message, hasOwnId, maxEntries, maxBytes, query: watched })
      .catch((error) => Promise.reject(hasQueried ? error : storeFailed(name, error)));
    if (enqueued !== 'stored') throw this.#refusal(enqueued, message);
  }

  /**
   * It waits for the commit, so that the caller's next send of this key, through any process, is not held behind this
   * one.
   */
  async #settle(claim: Claim, settlement: Omit<Settlement, 'seq'>): Promise<void> {
    // If the commit fails, the entry is still safe. The writer reports the failure and tries again.
    if (settle(this.#core, claim, settlement)) await this.#core.writer.sync().catch(() => {});
  }

  #failedAttempt({ report, result: { isProbe } }: DeliveryEnd): FailedAttempt {
    return afterFailure(report, UNTRIED, this.#core.settings, { isProbe, random: randomOf(this.#core.clock) });
  }

  #queued(message: Message, failed?: FailedAttempt): Sent {
    this.#core.events.emit('queued', labelsOf(message));
    if (failed) announceIfDead(this.#core, message, failed);
    return { status: 'queued', id: message.id };
  }

  /** Answers a send whose id is stored already. It adds nothing, and is refused unless it repeats a pending entry. */
  #sentAgain(message: Message, stored: Message, isDead: boolean): Sent {
    if (isDead) throw this.#refusal('dead', message);
    if (!isSameMessage(stored, message)) throw this.#refusal('conflict', message);
    return { status: 'queued', id: message.id };
  }

  #refusal(why: Exclude<Enqueued, 'stored'>, { id }: Message): BacklogError {
    const { name, maxEntries, maxBytes } = this.#core.settings;
    const has = `already has the entry ${JSON.stringify(id)}`;
    switch (why) {
      case 'full':
        return new BacklogError(name, 'BACKLOG_FULL', `is full: maxEntries is ${maxEntries}, and maxBytes ${maxBytes}`);
      case 'dead':
        return new BacklogError(name, 'ENTRY_DEAD', `${has}, which is dead; retry or drop it`);
      case 'conflict':
        return new BacklogError(name, 'ENTRY_CONFLICT', `${has}, with another payload or key`);
    }
  }
}

function toAddition({ id, key, partition, payload }: Message, claim: boolean, failedAttempt?: FailedAttempt): Addition {
  return { id, key, partition, payload, claim, failedAttempt };
}

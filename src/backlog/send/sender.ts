import { randomOf } from '../../support/clock.js';
import type { Claim } from '../claims.js';
import { announceIfDead, type BacklogCore, removeLate, settle } from '../core.js';
import type { DeliveryEnd } from '../deliverer.js';
import { BacklogError, storeFailed } from '../errors.js';
import type { Deliver, SendOptions } from '../options.js';
import { encodePayload, isSameMessage } from '../payload.js';
import { afterFailure, UNTRIED } from '../policy/failed-attempt.js';
import { isRedirecting } from '../policy/pace.js';
import type { Report } from '../policy/report.js';
import type { Addition, BacklogStorage, FailedAttempt, Message, Settlement } from '../store.js';
import { newId } from './id.js';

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
  /** The stored entries, with ids that callers chose, whose live attempt is under way. */
  readonly #underWay = new Map<string, Message>();

  constructor(core: BacklogCore) {
    this.#core = core;
  }

  send(value: unknown, { id, key }: SendOptions, relay?: Deliver): Promise<Sent> {
    const message = { id: id ?? newId(), key, payload: encodePayload(this.#core.settings.name, value) };
    const send = { message, hasOwnId: id !== undefined, relay };
    return key === undefined ? this.#tryThenStore(send) : this.#storeThenTry(send);
  }

  /** Without a key there is no order to keep. So the attempt comes first, and a healthy service costs no write. */
  async #tryThenStore(send: Send): Promise<Sent> {
    const { message } = send;
    const stored = send.hasOwnId && this.#expectsToTry(send) ? await this.#lookUp(message.id) : undefined;
    if (stored) return this.#sentAgain(message, stored, stored.state === 'dead');

    const end = await this.#try(send, undefined);
    if (end?.isForCaller) return { status: 'ended', id: message.id, report: end.report };

    const failedAttempt = end && this.#failedAttempt(end);
    const added = await this.#add({ ...message, failedAttempt });
    return 'seq' in added ? this.#queued(message, failedAttempt) : added;
  }

  /** With a key the write comes first, since only the store knows whether any process has an earlier entry of that key. */
  async #storeThenTry(send: Send): Promise<Sent> {
    const { claims, clock, storage } = this.#core;
    const { message } = send;
    // A conflicting send must not reach the store, which might take it for a repeat, and then keep a rejected entry.
    const underWay = this.#underWay.get(message.id);
    if (underWay && !isSameMessage(underWay, message)) return this.#sentAgain(message, underWay, false);
    const added = await this.#add({ ...message, claim: this.#expectsToTry(send) });
    if (!('seq' in added)) return added;
    const claim = added.status === 'claimed' ? claims.get(added.seq) : undefined;
    if (!claim) return this.#queued(message);

    if (send.hasOwnId) this.#underWay.set(message.id, message);
    const end = await this.#try(send, claim);
    if (send.hasOwnId) this.#underWay.delete(message.id);
    if (!end?.isForCaller) {
      const failed = end && this.#failedAttempt(end);
      await this.#settle(claim, { result: failed ?? 'release' });
      return this.#queued(message, failed);
    }
    if (end.report.fate === 'delivered') {
      const isLate = !claims.isTrusted(claim, clock.now());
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
    return this.#core.settings.circuit.state !== 'open' && !this.#isHeldByRedirects(send);
  }

  /**
   * While the service redirects every delivery, as to a maintenance page, a send would fail, so it is stored untried.
   * A relayed send is tried all the same, since its client should see that page.
   */
  #isHeldByRedirects({ relay }: Send): boolean {
    return !relay && isRedirecting(this.#core.deliverer.pace);
  }

  /** Makes the live attempt. It gives `undefined` if none could be made, as when the circuit refuses. */
  async #try(send: Send, claim: Claim | undefined): Promise<DeliveryEnd | undefined> {
    const { circuit, claims, clock, closing, deliverer } = this.#core;
    if (this.#isHeldByRedirects(send)) return undefined;
    const permit = await circuit.permit(closing);
    if (!permit) return undefined;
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
      return await storage.get(id);
    } catch (error) {
      if (!settings.resend) throw storeFailed(settings.name, error);
      // A broken store must not cut callers off from a healthy service, which can tell duplicates by their id.
      events.emit('error', storeFailed(settings.name, error));
      return undefined;
    }
  }

  async #add(addition: Addition): Promise<Sent | { status: 'stored' | 'claimed'; seq: number }> {
    const { writer, settings } = this.#core;
    const added = await writer.add(addition);
    if (added.status === 'exists') return this.#sentAgain(addition, added.entry, added.isDead);
    if (added.status !== 'full') return added;
    const limits = `maxEntries is ${settings.maxEntries}, and maxBytes ${settings.maxBytes}`;
    throw new BacklogError(settings.name, 'BACKLOG_FULL', `is full: ${limits}`);
  }

  /** It waits for the commit, so that the caller's next send of this key, through any process, is not held behind this one. */
  async #settle(claim: Claim, settlement: Omit<Settlement, 'seq'>): Promise<void> {
    // If the commit fails, the entry is still safe. The writer reports the failure and tries again.
    if (settle(this.#core, claim, settlement)) await this.#core.writer.sync().catch(() => {});
  }

  #failedAttempt({ report, result: { isProbe } }: DeliveryEnd): FailedAttempt {
    return afterFailure(report, UNTRIED, this.#core.settings, { isProbe, random: randomOf(this.#core.clock) });
  }

  #queued(message: Message, failed?: FailedAttempt): Sent {
    this.#core.events.emit('queued', { id: message.id, key: message.key });
    if (failed) announceIfDead(this.#core, message, failed);
    return { status: 'queued', id: message.id };
  }

  /** Answers a send whose id is stored already. It adds nothing, and is refused unless it repeats a pending entry. */
  #sentAgain(message: Message, stored: Message, isDead: boolean): Sent {
    const { name } = this.#core.settings;
    const entry = `the entry ${JSON.stringify(message.id)}`;
    if (isDead) throw new BacklogError(name, 'ENTRY_DEAD', `already has ${entry}, which is dead; retry or drop it`);
    if (isSameMessage(stored, message)) return { status: 'queued', id: message.id };
    throw new BacklogError(name, 'ENTRY_CONFLICT', `already has ${entry}, with another payload or key`);
  }
}

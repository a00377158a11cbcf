import { randomOf } from '../../support/clock.js';
import type { Claim } from '../claims.js';
import { announceIfDead, type BacklogCore, keepResult, removeLate, settle } from '../core.js';
import type { Deliverer, DeliveryEnd } from '../deliverer.js';
import { storeFailed } from '../errors.js';
import type { Deliver, SendOptions } from '../options.js';
import { isSameMessage } from '../payload.js';
import { afterFailure, UNTRIED } from '../policy/failed-attempt.js';
import { isRedirecting } from '../policy/gap.js';
import type { Report } from '../policy/report.js';
import type { Addition, BacklogStorage, FailedAttempt, Message, Settlement } from '../store.js';
import type { Enqueuer, Queued } from './enqueuer.js';
import { StoredIds } from './ids.js';

/** Either the entry is on disk, or the live attempt ended the send, and its outcome is the caller's to read. */
export type Sent = Queued | { readonly status: 'ended'; readonly id: string; readonly report: Report };

interface Send {
  readonly message: Message;
  /** Whether the caller chose the id. Only then can the same id be stored or under way already. */
  readonly hasOwnId: boolean;
  readonly relay: Deliver | undefined;
}

/** Delivers at once when it can, and otherwise stores. */
export class Sender {
  readonly #core: BacklogCore;
  readonly #enqueuer: Enqueuer;
  readonly #storedIds: StoredIds;
  /** The stored entries, with ids that callers chose, whose live attempt is under way. */
  readonly #underWay = new Map<string, Message>();

  constructor(core: BacklogCore, enqueuer: Enqueuer) {
    this.#enqueuer = enqueuer;
    this.#core = core;
    this.#storedIds = new StoredIds(core);
  }

  send(value: unknown, options: SendOptions, relay?: Deliver): Promise<Sent> {
    const send = { message: this.#enqueuer.message(value, options), hasOwnId: options.id !== undefined, relay };
    return options.key === undefined ? this.#tryThenStore(send) : this.#storeThenTry(send);
  }

  /** Without a key there is no order to keep. So the attempt comes first, and a healthy service costs no write. */
  async #tryThenStore(send: Send): Promise<Sent> {
    const { message } = send;
    const firstAnswer = this.#core.pauses.firstAnswer();
    if (firstAnswer) await firstAnswer;
    const stored = send.hasOwnId && this.#expectsToTry(send) ? await this.#lookUp(message.id) : undefined;
    if (stored) return this.#enqueuer.sentAgain(message, stored, stored.state === 'dead');

    const end = await this.#try(send, undefined);
    if (end?.isForCaller) return { status: 'ended', id: message.id, report: end.report };

    const failedAttempt = end && (await end.deliverer.finishFailed(end, this.#failedAttempt(end)));
    const added = await this.#enqueuer.add(toAddition(message, false, failedAttempt));
    if (!('seq' in added)) return added;
    const queued = this.#enqueuer.queued(message);
    if (failedAttempt) announceIfDead(this.#core, message, failedAttempt);
    return queued;
  }

  /**
   * With a key the write comes first, since only the store knows whether any process has an earlier entry of that key.
   */
  async #storeThenTry(send: Send): Promise<Sent> {
    const { claims, clock, storage } = this.#core;
    const { message } = send;
    // A conflicting send must not reach the store, which might take it for a repeat, and then keep a rejected entry.
    const underWay = this.#underWay.get(message.id);
    if (underWay && !isSameMessage(underWay, message)) return this.#enqueuer.sentAgain(message, underWay, false);
    const added = await this.#enqueuer.add(toAddition(message, this.#expectsToTry(send)));
    if (!('seq' in added)) return added;
    const { seq, storedAt } = added;
    const claim = added.status === 'claimed' ? claims.get(seq) : undefined;
    if (!claim) return this.#enqueuer.queued(message);

    if (send.hasOwnId) this.#underWay.set(message.id, message);
    const end = await this.#try(send, claim);
    if (send.hasOwnId) this.#underWay.delete(message.id);
    if (!end?.isForCaller) {
      const failed = end && (await end.deliverer.finishFailed(end, this.#failedAttempt(end)));
      const queued = this.#enqueuer.queued(message);
      if (failed && claims.get(seq) === claim) announceIfDead(this.#core, { ...message, seq }, failed);
      await this.#settle(claim, { result: failed ?? 'release' });
      return queued;
    }
    if (end.report.fate === 'delivered') {
      const isLate = !claims.isTrusted(claim, clock.now());
      // Nobody can ask about a relayed entry with an id of our making, since its client gets only the service's answer.
      // Its result would push out those that clients do ask for.
      if (send.hasOwnId || !send.relay) keepResult(this.#core, { ...message, seq }, end, 1, storedAt);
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
   * There is none if the send is to be stored untried. That is so during a pause, and while the service redirects every
   * delivery, as to a maintenance page, since the send would fail. A relayed send is then tried all the same, since its
   * client should see that page.
   */
  #delivererFor({ message, relay }: Send): Deliverer | undefined {
    const { partition = '' } = message;
    const deliverer = this.#core.pauses.has(partition) ? undefined : this.#core.deliverers.of(partition);
    return deliverer && (relay || !isRedirecting(deliverer.gaps.gap)) ? deliverer : undefined;
  }

  /** Makes the live attempt. It gives `undefined` if none could be made, as when the circuit refuses. */
  async #try(send: Send, claim: Claim | undefined): Promise<DeliveryEnd | undefined> {
    const { claims, clock, closing, pauses } = this.#core;
    const deliverer = this.#delivererFor(send);
    const permit = await deliverer?.contract.permit(closing);
    if (!deliverer || !permit) return undefined;
    // No `await` may come between this check and the delivery, or `dispose` could miss it.
    if (
      closing.aborted ||
      pauses.has(send.message.partition ?? '') ||
      (claim && !claims.isTrusted(claim, clock.now()))
    ) {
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
}

function toAddition({ id, key, partition, payload }: Message, claim: boolean, failedAttempt?: FailedAttempt): Addition {
  return { id, key, partition, payload, claim, failedAttempt };
}

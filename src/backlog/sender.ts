import { discardResponse } from '../http/discard.js';
import { randomOf } from '../support/clock.js';
import type { Claim } from './claims.js';
import { announceIfDead, type Depot, removeLate } from './depot.js';
import { BacklogError, storeFailed } from './errors.js';
import type { SendOptions } from './options.js';
import { encodePayload, isSameLetter } from './payload.js';
import { describeFailure, type Report } from './report.js';
import { setbackAfter, UNTRIED } from './setback.js';
import type { Addition, Letter, Setback, Settlement } from './store.js';

/** What came of a `send`. `queued` means that the entry is on disk. */
export type SendResult<R> =
  | { readonly status: 'delivered'; readonly id: string; readonly value: R }
  | { readonly status: 'queued'; readonly id: string };

type Result = SendResult<unknown>;

interface Tried {
  readonly report: Report;
  readonly isProbe: boolean;
}

/** Delivers at once when it can, and otherwise stores. */
export class Sender {
  readonly #depot: Depot;
  /** The stored entries with an id of the user's whose first attempt is under way. */
  readonly #underWay = new Map<string, Letter>();

  constructor(depot: Depot) {
    this.#depot = depot;
  }

  send(value: unknown, { id, key }: SendOptions, sender: unknown): Promise<Result> {
    const letter = { id: id ?? newId(), key, payload: encodePayload(this.#depot.settings.name, value) };
    const isNamed = id !== undefined;
    return key === undefined
      ? this.#tryThenStore(letter, isNamed, sender)
      : this.#storeThenTry(letter, isNamed, sender);
  }

  /** With no order to keep, a healthy service costs no write. */
  async #tryThenStore(letter: Letter, mayBeStored: boolean, sender: unknown): Promise<Result> {
    const stored = mayBeStored && this.#mayTry() ? await this.#lookUp(letter.id) : undefined;
    if (stored) return this.#resent(letter, stored, stored.state === 'dead');

    const tried = await this.#try(letter, undefined, sender);
    if (tried && tried.report.fate !== 'retry') return this.#answer(letter, tried.report);

    const setback = tried && this.#setback(tried);
    const added = await this.#add({ ...letter, setback });
    return 'seq' in added ? this.#queued(letter, setback) : added;
  }

  /** Only the store knows whether another entry of the key is ahead, from whichever process. */
  async #storeThenTry(letter: Letter, isNamed: boolean, sender: unknown): Promise<Result> {
    // The store would take any send of this id for a repeat, which counts on the entry being kept.
    const rival = this.#underWay.get(letter.id);
    if (rival && !isSameLetter(rival, letter)) return this.#resent(letter, rival, false);
    const added = await this.#add({ ...letter, claim: this.#mayTry() });
    if (!('seq' in added)) return added;
    const claim = added.status === 'claimed' ? this.#depot.claims.get(added.seq) : undefined;
    if (!claim) return this.#queued(letter, undefined);

    if (isNamed) this.#underWay.set(letter.id, letter);
    const tried = await this.#try(letter, claim, sender);
    if (isNamed) this.#underWay.delete(letter.id);
    if (!tried) {
      await this.#settle(claim, { result: 'release' });
      return this.#queued(letter, undefined);
    }
    const { report } = tried;
    if (report.fate === 'delivered') {
      const isLate = !this.#depot.claims.isTrusted(claim, this.#depot.clock.now());
      await this.#settle(claim, { result: 'remove' });
      if (isLate) await removeLate(this.#depot, letter);
      return this.#answer(letter, report);
    }
    const setback = this.#setback(tried);
    // A rejected entry goes, unless a repeat of this send was told `queued` meanwhile. Then it stays, as a dead one.
    await this.#settle(claim, { result: setback, onlyIfRepeated: report.fate === 'dead' });
    if (report.fate === 'retry') return this.#queued(letter, setback);
    const kept = await this.#depot.storage.get(letter.id).catch(() => undefined);
    if (kept?.state === 'dead') announceIfDead(this.#depot, letter, setback);
    return this.#answer(letter, report);
  }

  #mayTry(): boolean {
    const { settings, dialect, courier } = this.#depot;
    return settings.circuit.state !== 'open' && (dialect.relaysAnswers || !courier.brakes.isRedirecting);
  }

  /** Nothing, if no attempt could be made. */
  async #try(letter: Letter, claim: Claim | undefined, sender: unknown): Promise<Tried | undefined> {
    const { circuit, claims, clock, closing, courier } = this.#depot;
    if (courier.brakes.isRedirecting && !this.#depot.dialect.relaysAnswers) return undefined;
    const attempt = await circuit.permit(closing);
    if (!attempt) return undefined;
    // No `await` may come between this check and the delivery, or `dispose` could miss it.
    if (closing.aborted || (claim && !claims.isTrusted(claim, clock.now()))) {
      attempt.withdraw();
      return undefined;
    }
    const { report } = await courier.deliver(attempt, letter, claim, undefined, sender);
    return { report, isProbe: attempt.isProbe };
  }

  async #lookUp(id: string): ReturnType<Depot['storage']['get']> {
    const { storage, events, settings } = this.#depot;
    try {
      return await storage.get(id);
    } catch (error) {
      if (!settings.resend) throw storeFailed(settings.name, error);
      // A broken store must not cut callers off from a healthy service, which can tell duplicates by their id.
      events.emit('error', storeFailed(settings.name, error));
      return undefined;
    }
  }

  async #add(addition: Addition): Promise<Result | { status: 'stored' | 'claimed'; seq: number }> {
    const { ledger, settings } = this.#depot;
    const added = await ledger.add(addition);
    if (added.status === 'exists') return this.#resent(addition, added.entry, added.isDead);
    if (added.status !== 'full') return added;
    const limits = `maxEntries is ${settings.maxEntries}, and maxBytes ${settings.maxBytes}`;
    throw new BacklogError(settings.name, 'BACKLOG_FULL', `is full: ${limits}`);
  }

  /** Waits for the store, so that the caller's next send of this key, through any process, finds the way clear. */
  async #settle(claim: Claim, settlement: Omit<Settlement, 'seq'>): Promise<void> {
    const { claims, ledger } = this.#depot;
    if (!claims.release(claim)) return;
    ledger.settle({ seq: claim.seq, ...settlement });
    // The entry is safe either way, and the ledger reports the failure and tries again.
    await ledger.sync().catch(() => {});
  }

  #setback({ report, isProbe }: Tried): Setback {
    if (report.fate === 'retry') discardResponse(report.outcome.error ?? report.outcome.value);
    if (report.meaning === 'denied')
      this.#depot.courier.denials.denied(report.status as number, UNTRIED, undefined, this.#depot.clock.now());
    const circumstances = { isProbe, isRepeat: false, failsAlone: false, random: randomOf(this.#depot.clock) };
    return setbackAfter(report, UNTRIED, this.#depot.settings, circumstances);
  }

  #queued(letter: Letter, setback: Setback | undefined): Result {
    this.#depot.events.emit('queued', { id: letter.id, key: letter.key });
    if (setback) announceIfDead(this.#depot, letter, setback);
    return { status: 'queued', id: letter.id };
  }

  #answer({ id }: Letter, report: Report): Result {
    const { outcome, fate } = report;
    if (fate === 'delivered') return { status: 'delivered', id, value: outcome.value };
    if ('error' in outcome) throw outcome.error;
    const problem = `had an entry rejected by the service: ${describeFailure(report)}`;
    throw new BacklogError(this.#depot.settings.name, 'ENTRY_REJECTED', problem, { cause: outcome.value });
  }

  #resent(letter: Letter, stored: Letter, isDead: boolean): Result {
    const { name } = this.#depot.settings;
    const entry = `the entry ${JSON.stringify(letter.id)}`;
    if (isDead) throw new BacklogError(name, 'ENTRY_DEAD', `already has ${entry}, which is dead; retry or drop it`);
    if (isSameLetter(stored, letter)) {
      return { status: 'queued', id: letter.id };
    }
    throw new BacklogError(name, 'ENTRY_CONFLICT', `already has ${entry}, with another payload or key`);
  }
}

/** A version 7 UUID. Ids that rise with time keep the writes to the store's index in one place, however large it is. */
function newId(): string {
  const time = Date.now().toString(16).padStart(12, '0');
  return `${time.slice(0, 8)}-${time.slice(8)}-7${crypto.randomUUID().slice(15)}`;
}

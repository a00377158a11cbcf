import type { Decision } from '../circuit/admission.js';
import { Attempt } from '../circuit/attempt.js';
import { discardResponse } from '../http/answer.js';
import type { Claim } from './claims.js';
import { announceIfDead, type Depot } from './depot.js';
import { BacklogError, storeFailed } from './errors.js';
import type { SendOptions } from './options.js';
import { encodePayload, isSamePayload } from './payload.js';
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

  constructor(depot: Depot) {
    this.#depot = depot;
  }

  send(value: unknown, { id, key }: SendOptions): Promise<Result> {
    const letter = { id: id ?? newId(), key, payload: encodePayload(this.#depot.settings.name, value) };
    return key === undefined ? this.#tryThenStore(letter, id !== undefined) : this.#storeThenTry(letter);
  }

  /** With no order to keep, a healthy service costs no write. */
  async #tryThenStore(letter: Letter, mayBeStored: boolean): Promise<Result> {
    const stored = mayBeStored && this.#mayTry() ? await this.#lookUp(letter.id) : undefined;
    if (stored) return this.#resent(letter, stored, stored.state === 'dead');

    const tried = await this.#try(letter, undefined);
    if (tried && tried.report.fate !== 'retry') return this.#answer(letter, tried.report);

    const setback = tried && this.#setback(tried);
    const added = await this.#add({ ...letter, setback });
    return 'seq' in added ? this.#queued(letter, setback) : added;
  }

  /** Only the store knows whether another entry of the key is ahead, from whichever process. */
  async #storeThenTry(letter: Letter): Promise<Result> {
    const added = await this.#add({ ...letter, claim: this.#mayTry() });
    if (!('seq' in added)) return added;
    const claim = added.status === 'claimed' ? this.#depot.claims.get(added.seq) : undefined;
    if (!claim) return this.#queued(letter, undefined);

    const tried = await this.#try(letter, claim);
    if (!tried) {
      await this.#settle(claim, { result: 'release' });
      return this.#queued(letter, undefined);
    }
    const { report } = tried;
    if (report.fate === 'delivered') {
      await this.#settle(claim, { result: 'remove' });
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
    return this.#depot.settings.circuit.state !== 'open';
  }

  /** Nothing, if no attempt could be made. */
  async #try(letter: Letter, claim: Claim | undefined): Promise<Tried | undefined> {
    const { admission, claims, clock, closing, courier } = this.#depot;
    let attempt: Decision;
    try {
      attempt = await admission.admit({ signal: closing });
    } catch {
      // The circuit or the backlog is being disposed. The entry is kept all the same.
      return undefined;
    }
    if (!(attempt instanceof Attempt)) return undefined;
    // No `await` may come between this check and the delivery, or `dispose` could miss it.
    if (closing.aborted || (claim && !claims.isTrusted(claim, clock.now()))) {
      attempt.withdraw();
      return undefined;
    }
    return { report: await courier.deliver(attempt, letter, claim, false), isProbe: attempt.lease !== undefined };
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
    if (report.fate === 'retry') discardResponse(report.outcome.value);
    const circumstances = { isProbe, isRepeat: false, failsAlone: false, random: Math.random() };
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
    if (stored.key === letter.key && isSamePayload(stored.payload, letter.payload)) {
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

import { backoffDelay } from '../breaker/backoff.js';
import { Alarm } from '../support/alarm.js';
import { type Clock, randomOf } from '../support/clock.js';
import type { Document } from './document.js';
import { DocumentCache } from './document-cache.js';
import { convertTime } from './fleet-time.js';
import type { FleetStatus } from './link.js';
import type { FleetRecord } from './store.js';
import type { Receiver, RecordReading, StoreClient, Subscriber } from './store-client.js';

/**
 * A race is lost when a compare-and-set finds another version. The first few mean only that the cache was out of date.
 * More mean that many processes are writing, and each must back off.
 */
const RACES_BEFORE_BACKOFF = 2;
const RACE_BACKOFF = { initial: 4, factor: 2, max: 1_000, jitter: 1 };

/** The document that a process wants to store. */
export interface Proposal {
  readonly document: Document;
  /** Called once the store has it. */
  accepted(): void;
}

/** The process on whose behalf a session reads and writes. */
export interface SessionOwner {
  /** With `sendsAll`, the proposal also includes a tally that is not due yet. */
  propose(sendsAll: boolean, now: number): Proposal;
  /** Applies the cached document, although the owner's own updates are not stored yet. */
  applyCache(): void;
  storeChanged(): void;
  /** A read or a write has failed. */
  failed(): void;
  report(error: unknown): void;
}

type Waiter = (isInStep: boolean) => void;

/** Runs one circuit's loop against the store: read, propose, compare-and-set, and try again after a lost race. */
export class StoreSession implements Subscriber {
  readonly name: string;
  readonly cache = new DocumentCache();
  store: FleetStatus['store'] = 'connecting';
  problem: string | undefined;
  readonly #clock: Clock;
  readonly #client: StoreClient;
  readonly #owner: SessionOwner;
  readonly #alarm: Alarm;
  #isWriting = false;
  /** How many writes have ended. A read that overlaps a write may return an older record, so it is made again. */
  #writes = 0;
  #hasMissedRead = false;
  #lostRaces = 0;
  #backoffEnd = -Infinity;
  /** After a failed write, only a write shows that the store is back: it may have become read-only. */
  #mustWrite = false;
  /** Reads and writes that failed in a row. */
  #failures = 0;
  #hasEnded = false;
  /** Callers of `roundTrip`. They wait first for a new read, and then for the proposal that follows it to be stored. */
  readonly #awaitingRead: Waiter[] = [];
  readonly #awaitingWrite: Waiter[] = [];

  constructor(name: string, clock: Clock, client: StoreClient, owner: SessionOwner) {
    this.name = name;
    this.#clock = clock;
    this.#client = client;
    this.#owner = owner;
    this.#alarm = new Alarm(clock, () => this.#syncIfConnected());
    this.#alarm.keepAlive(false);
    client.subscribe(this);
  }

  /**
   * Whether the process should act without its fleet. It takes two failures in a row. One may be a lost message or a
   * pause of this process, and the other processes would still be taking turns to probe.
   */
  get isStoreDown(): boolean {
    return this.#failures > 1;
  }

  get known(): FleetRecord | undefined {
    return this.cache.record;
  }

  /** Syncs in a microtask, because the breaker may be in the middle of a change. */
  syncSoon(): void {
    void Promise.resolve().then(() => this.#syncIfConnected());
  }

  syncAt(at: number, now: number): void {
    if (at <= now) this.syncSoon();
    else if (!this.#hasEnded) this.#alarm.set(at, now);
  }

  /** Reads the store afresh and sends everything. Resolves with whether that worked. */
  roundTrip(): Promise<boolean> {
    if (this.#hasEnded) return Promise.resolve(false);
    this.#client.readSoon(this);
    return new Promise((resolve) => this.#awaitingRead.push(resolve));
  }

  end(): void {
    this.#hasEnded = true;
    this.#alarm.clear();
    this.#client.unsubscribe(this);
    for (const resolve of [...this.#awaitingRead.splice(0), ...this.#awaitingWrite.splice(0)]) resolve(false);
  }

  expectReading(): Receiver {
    const writes = this.#writes;
    const waiters = this.#awaitingRead.splice(0);
    return (result) => {
      this.#awaitingWrite.push(...waiters);
      if (this.#hasEnded) this.end();
      else if (this.#isWriting) this.#hasMissedRead = true;
      else if (writes !== this.#writes) this.#client.readSoon(this);
      else if ('error' in result) this.#fail(result.error);
      else if (this.#updateCache(result)) this.#afterRead();
    };
  }

  /** A process that is backing off still applies what it reads, so that it obeys a hold and learns the fleet's size. */
  #afterRead(): void {
    if (this.#clock.now() < this.#backoffEnd) this.#owner.applyCache();
    this.#sync();
  }

  /** While the store is lost this does nothing. The poll finds out when it is back. */
  #syncIfConnected(): void {
    if (this.store === 'connected' && !this.#isWriting && !this.#hasEnded) this.#sync();
  }

  #sync(): void {
    const now = this.#clock.now();
    if (now < this.#backoffEnd) {
      this.#alarm.set(this.#backoffEnd, now);
      return;
    }
    const { document, needsRepair } = this.cache;
    const waiters = this.#awaitingWrite.splice(0);
    const proposal = this.#owner.propose(waiters.length > 0, now);
    if (proposal.document === document && !needsRepair && !this.#mustWrite) this.#accept(proposal, waiters);
    else void this.#write(proposal, waiters, now);
  }

  async #write(proposal: Proposal, waiters: Waiter[], now: number): Promise<void> {
    const { stored, record: known, offset } = this.cache;
    const next = { ...proposal.document, at: convertTime(now, offset) };
    const record = { version: crypto.randomUUID(), document: JSON.stringify(next) };
    this.#isWriting = true;
    const result = await this.#client.write({
      name: this.name,
      expected: known?.version,
      next: record,
      announce: isUrgent(stored, next),
    });
    this.#isWriting = false;
    this.#writes++;
    this.#mustWrite = 'error' in result;

    const isStored = !('error' in result) && result.record?.version === record.version;
    if (!isStored) this.#awaitingWrite.push(...waiters);
    if (this.#hasEnded) {
      for (const resolve of waiters) resolve(isStored);
      return;
    }
    if ('error' in result) this.#fail(result.error);
    else if (!this.#updateCache(result, isStored ? next : undefined)) return;
    else if (isStored) this.#accept(proposal, waiters);
    else this.#backOff();

    if (this.#hasMissedRead) this.#client.readSoon(this);
    this.#hasMissedRead = false;
    this.#syncIfConnected();
  }

  /** Returns whether the record is usable. One from a newer release is not. */
  #updateCache(reading: RecordReading, written?: Document): boolean {
    try {
      const problem = this.cache.update(reading, written, this.#clock.now());
      if (problem) this.#owner.report(problem);
      return true;
    } catch (error) {
      this.#fail(error);
      return false;
    }
  }

  #accept(proposal: Proposal, waiters: Waiter[]): void {
    this.#lostRaces = 0;
    proposal.accepted();
    this.#setStore('connected', undefined);
    for (const resolve of waiters) resolve(true);
  }

  #backOff(): void {
    const excess = this.#lostRaces++ - RACES_BEFORE_BACKOFF;
    // Wait only after every second lost race. A wait leaves the cache out of date, so the next write loses too. But
    // that write refreshes the cache, and an immediate retry can win.
    if (excess >= 0 && excess % 2 === 0) {
      this.#backoffEnd = this.#clock.now() + backoffDelay(RACE_BACKOFF, excess, randomOf(this.#clock));
      this.#owner.applyCache();
    }
    this.#setStore('connected', undefined);
  }

  #fail(error: unknown): void {
    for (const resolve of this.#awaitingWrite.splice(0)) resolve(false);
    if (++this.#failures === 1) this.#client.readSoon(this);
    this.#owner.failed();
    if (this.store === 'lost') return;
    this.#owner.report(error);
    const { message, code } = (error ?? {}) as { message?: string; code?: string };
    this.#setStore('lost', message || code || String(error));
  }

  #setStore(store: FleetStatus['store'], problem: string | undefined): void {
    if (store === 'connected') this.#failures = 0;
    if (store === this.store) return;
    this.store = store;
    this.problem = problem;
    this.#owner.storeChanged();
  }
}

/** Whether the other processes must hear of the change at once, rather than at their next poll. */
function isUrgent(before: Document, after: Document): boolean {
  const turns = ({ queue: [first, next] }: Document): string => `${first?.id} ${next !== undefined}`;
  return (
    after.state.epoch !== before.state.epoch ||
    after.holdAt !== before.holdAt ||
    (after.pendingTrip !== undefined && before.pendingTrip === undefined) ||
    after.lead?.by !== before.lead?.by ||
    after.lead?.part !== before.lead?.part ||
    turns(after) !== turns(before)
  );
}

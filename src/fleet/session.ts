import { backoffDelay } from '../breaker/backoff.js';
import { Alarm } from '../support/alarm.js';
import { type Clock, randomOf } from '../support/clock.js';
import type { Document } from './document.js';
import type { Hub, Receiver, Sighting, Subscriber } from './hub.js';
import type { FleetStatus } from './link.js';
import { Mirror } from './mirror.js';
import { shift } from './shift.js';

/** The first lost races are only a mirror that was out of date. More mean a crowd, which has to spread out. */
const FREE_RACES = 2;
const RACE_BACKOFF = { initial: 4, factor: 2, max: 1_000, jitter: 1 };

/** What a process would have the document be. */
export interface Proposal {
  readonly document: Document;
  /** Called once the store has it. */
  accepted(): void;
}

/** The process on whose behalf a session reads and writes. */
export interface Party {
  /** With `inFull`, it holds nothing back for later. */
  propose(inFull: boolean, now: number): Proposal;
  /** Takes in the mirror, with nothing of its own in it yet. */
  catchUp(): void;
  storeChanged(): void;
  /** A read or a write has failed. */
  failed(): void;
  report(error: unknown): void;
}

type Waiter = (isInStep: boolean) => void;

/** One circuit's dealings with the store: read, propose, compare-and-set, and again after a lost race. */
export class Session implements Subscriber {
  readonly name: string;
  readonly mirror = new Mirror();
  store: FleetStatus['store'] = 'connecting';
  problem: string | undefined;
  readonly #clock: Clock;
  readonly #hub: Hub;
  readonly #party: Party;
  readonly #alarm: Alarm;
  #isWriting = false;
  /** The writes that have ended. A read that overlaps one may be older than what it brought back, and is made again. */
  #writes = 0;
  #hasMissedRead = false;
  #lostRaces = 0;
  #backoffEnd = -Infinity;
  /** After a failed write, only a write shows that the store is back: it may have become read-only. */
  #mustWrite = false;
  /** Reads and writes that failed in a row. */
  #failures = 0;
  #hasEnded = false;
  /** Callers of `roundTrip`: first for a read to set out, and then for the proposal that follows it to be stored. */
  readonly #awaitingRead: Waiter[] = [];
  readonly #awaitingWrite: Waiter[] = [];

  constructor(name: string, clock: Clock, hub: Hub, party: Party) {
    this.name = name;
    this.#clock = clock;
    this.#hub = hub;
    this.#party = party;
    this.#alarm = new Alarm(clock, () => this.#syncIfConnected());
    this.#alarm.keepAlive(false);
    hub.subscribe(this);
  }

  /** One failure may be a lost message, or a pause of this process. The others then still keep to their turns. */
  get isAlone(): boolean {
    return this.#failures > 1;
  }

  /** Never at once, since the breaker may be in the middle of a change. */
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
    this.#hub.readSoon(this);
    return new Promise((resolve) => this.#awaitingRead.push(resolve));
  }

  end(): void {
    this.#hasEnded = true;
    this.#alarm.clear();
    this.#hub.unsubscribe(this);
    for (const resolve of [...this.#awaitingRead.splice(0), ...this.#awaitingWrite.splice(0)]) resolve(false);
  }

  expectReading(): Receiver {
    const writes = this.#writes;
    const waiters = this.#awaitingRead.splice(0);
    return (result) => {
      this.#awaitingWrite.push(...waiters);
      if (this.#hasEnded) this.end();
      else if (this.#isWriting) this.#hasMissedRead = true;
      else if (writes !== this.#writes) this.#hub.readSoon(this);
      else if ('error' in result) this.#lose(result.error);
      else if (this.#see(result)) this.#heard();
    };
  }

  /** A process that is waiting out a crowd must still obey a hold, and learn how large the crowd is. */
  #heard(): void {
    if (this.#clock.now() < this.#backoffEnd) this.#party.catchUp();
    this.#sync();
  }

  /** Without a store, it is the poll that finds it again. */
  #syncIfConnected(): void {
    if (this.store === 'connected' && !this.#isWriting && !this.#hasEnded) this.#sync();
  }

  #sync(): void {
    const now = this.#clock.now();
    if (now < this.#backoffEnd) {
      this.#alarm.set(this.#backoffEnd, now);
      return;
    }
    const { document, needsRepair } = this.mirror;
    const waiters = this.#awaitingWrite.splice(0);
    const proposal = this.#party.propose(waiters.length > 0, now);
    if (proposal.document === document && !needsRepair && !this.#mustWrite) this.#accept(proposal, waiters);
    else void this.#write(proposal, waiters, now);
  }

  async #write(proposal: Proposal, waiters: Waiter[], now: number): Promise<void> {
    const { stored, version: expected, offset } = this.mirror;
    const next = { ...proposal.document, at: shift(now, offset) };
    const record = { version: crypto.randomUUID(), document: JSON.stringify(next) };
    this.#isWriting = true;
    const result = await this.#hub.write(this.name, expected, record, isUrgent(stored, next));
    this.#isWriting = false;
    this.#writes++;
    this.#mustWrite = 'error' in result;

    const isStored = !('error' in result) && result.record?.version === record.version;
    if (!isStored) this.#awaitingWrite.push(...waiters);
    if (this.#hasEnded) {
      for (const resolve of waiters) resolve(isStored);
      return;
    }
    if ('error' in result) this.#lose(result.error);
    else if (!this.#see(result)) return;
    else if (isStored) this.#accept(proposal, waiters);
    else this.#backOff();

    if (this.#hasMissedRead) this.#hub.readSoon(this);
    this.#hasMissedRead = false;
    this.#syncIfConnected();
  }

  /** Says whether the record can be worked with. */
  #see(sighting: Sighting): boolean {
    try {
      const problem = this.mirror.update(sighting, this.#clock.now());
      if (problem) this.#party.report(problem);
      return true;
    } catch (error) {
      this.#lose(error);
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
    const crowding = this.#lostRaces++ - FREE_RACES;
    // After a wait the mirror is out of date, so that race is lost too. Only the one straight after it can be won.
    if (crowding >= 0 && crowding % 2 === 0) {
      this.#backoffEnd = this.#clock.now() + backoffDelay(RACE_BACKOFF, crowding, randomOf(this.#clock));
      this.#party.catchUp();
    }
    this.#setStore('connected', undefined);
  }

  #lose(error: unknown): void {
    for (const resolve of this.#awaitingWrite.splice(0)) resolve(false);
    if (++this.#failures === 1) this.#hub.readSoon(this);
    this.#party.failed();
    if (this.store === 'lost') return;
    this.#party.report(error);
    const { message, code } = (error ?? {}) as { message?: string; code?: string };
    this.#setStore('lost', message || code || String(error));
  }

  #setStore(store: FleetStatus['store'], problem: string | undefined): void {
    if (store === 'connected') this.#failures = 0;
    if (store === this.store) return;
    this.store = store;
    this.problem = problem;
    this.#party.storeChanged();
  }
}

/** Whether the other processes must hear of the change at once, rather than at their next poll. */
function isUrgent(before: Document, after: Document): boolean {
  const turns = ({ queue: [first, next] }: Document): string => `${first?.id} ${next !== undefined}`;
  return (
    after.state.epoch !== before.state.epoch ||
    after.holdAt !== before.holdAt ||
    (after.accusation !== undefined && before.accusation === undefined) ||
    turns(after) !== turns(before)
  );
}

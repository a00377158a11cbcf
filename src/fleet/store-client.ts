import { Alarm } from '../support/alarm.js';
import type { Clock } from '../support/clock.js';
import { within } from '../support/within.js';
import type { FleetRecord, FleetStorage, Reading, Write } from './store.js';

/** A read or write that takes longer than this has failed. Drivers have no such limit by default. */
const STORE_DEADLINE = 2_000;

/** A store that announces changes is polled only to catch the announcements that were missed. */
const POLL_WITH_WATCH = 1_000;
const POLL_WITHOUT_WATCH = 200;

/** A request holds at most this many writes, so that it keeps neither the store nor this process busy for long. */
const MOST_WRITES = 100;

/** One circuit's record. `offset` is the store's time minus this process's time. */
export interface RecordReading {
  readonly record: FleetRecord | undefined;
  readonly offset: number;
}

export type StoreResult = RecordReading | { readonly error: unknown };

/** Takes the result of one read. */
export type Receiver = (result: StoreResult) => void;

export interface Subscriber {
  readonly name: string;
  /** The record that it has already, if any. */
  readonly known: FleetRecord | undefined;
  /** Is called just before a read is sent, so that the subscriber can tell later whether a write overlapped it. */
  expectReading(): Receiver;
}

interface QueuedWrite {
  readonly write: Write;
  readonly receive: Receiver;
}

/**
 * Makes a process's requests to one store. All its circuits share one poll and one watch. One read and one write are in
 * flight at a time, and whatever gathers meanwhile goes into the next.
 */
export class StoreClient {
  readonly #storage: FleetStorage;
  readonly #clock: Clock;
  readonly #subscribers = new Set<Subscriber>();
  /** The subscribers whose records the next read will fetch. */
  readonly #due = new Set<Subscriber>();
  readonly #alarm: Alarm;
  #stopWatching: (() => void) | undefined;
  #isReading = false;
  /** A subscriber has one write at a time, which bounds this. */
  readonly #queued: QueuedWrite[] = [];
  #isWriting = false;
  /** The store's time minus this process's time. */
  #offset = -Infinity;

  constructor(storage: FleetStorage, clock: Clock) {
    this.#storage = storage;
    this.#clock = clock;
    this.#alarm = new Alarm(clock, (now) => {
      this.#schedulePoll(now);
      for (const subscriber of this.#subscribers) this.readSoon(subscriber);
    });
    this.#alarm.keepAlive(false);
  }

  subscribe(subscriber: Subscriber): void {
    if (this.#subscribers.size === 0) {
      this.#schedulePoll(this.#clock.now());
      this.#stopWatching = this.#storage.watch?.((name) => {
        for (const other of this.#subscribers) if (other.name === name) this.readSoon(other);
      });
    }
    this.#subscribers.add(subscriber);
    this.readSoon(subscriber);
  }

  unsubscribe(subscriber: Subscriber): void {
    this.#due.delete(subscriber);
    if (!this.#subscribers.delete(subscriber) || this.#subscribers.size > 0) return;
    this.#alarm.clear();
    this.#stopWatching?.();
  }

  readSoon(subscriber: Subscriber): void {
    this.#due.add(subscriber);
    if (!this.#isReading) void this.#readAllDue();
  }

  /** Compares and sets one record. It never rejects: a failure is a result with an `error`. */
  write(write: Write): Promise<StoreResult> {
    return new Promise((receive) => {
      this.#queued.push({ write, receive });
      if (!this.#isWriting) void this.#writeAllQueued();
    });
  }

  #schedulePoll(now: number): void {
    this.#alarm.set(now + (this.#storage.watch ? POLL_WITH_WATCH : POLL_WITHOUT_WATCH), now);
  }

  async #readAllDue(): Promise<void> {
    this.#isReading = true;
    // Waiting one microtask lets circuits that are created together share their first read.
    await undefined;
    while (this.#due.size > 0) {
      const due = [...this.#due];
      this.#due.clear();
      const receivers = due.map((subscriber) => subscriber.expectReading());
      const [names, known] = [due.map(({ name }) => name), due.map(({ known }) => known)];
      const resultFor = await this.#request(() => this.#storage.read(names, known));
      for (const [index, receive] of receivers.entries()) receive(resultFor(index));
    }
    this.#isReading = false;
  }

  async #writeAllQueued(): Promise<void> {
    this.#isWriting = true;
    while (this.#queued.length > 0) {
      // A trip or a hold must not wait behind a thousand tallies.
      this.#queued.sort((a, b) => Number(b.write.announce) - Number(a.write.announce));
      const batch = this.#queued.splice(0, MOST_WRITES);
      const resultFor = await this.#request(() => this.#storage.compareAndSet(batch.map(({ write }) => write)));
      // The writes behind a failed one fail with it. Otherwise each batch would wait out a deadline of its own.
      if ('error' in resultFor(0)) batch.push(...this.#queued.splice(0));
      for (const [index, { receive }] of batch.entries()) receive(resultFor(index));
    }
    this.#isWriting = false;
  }

  /** Sends one request under the deadline. Returns a function that gives the result for each record, by its index. */
  async #request(send: () => Promise<Reading>): Promise<(index: number) => StoreResult> {
    try {
      const sentAt = this.#clock.now();
      const reading = await within(this.#clock, STORE_DEADLINE, send(), throwTimeout, { keepsAlive: false });
      // The store read its clock, in whole milliseconds, between our request and its answer. That gives a range for the
      // offset. The offset moves only as far as it must to be in the range, so the quickest answers decide it.
      const [least, most] = [reading.now - this.#clock.now(), reading.now + 1 - sentAt];
      const offset = Math.min(Math.max(this.#offset, least), most);
      this.#offset = offset;
      return (index) => ({ record: reading.records[index], offset });
    } catch (error) {
      return () => ({ error });
    }
  }
}

function throwTimeout(): never {
  throw new Error(`the store did not answer within ${STORE_DEADLINE} ms`);
}

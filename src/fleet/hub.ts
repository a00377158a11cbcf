import { Alarm } from '../support/alarm.js';
import type { Clock } from '../support/clock.js';
import { within } from '../support/within.js';
import type { FleetRecord, FleetStorage, Reading } from './store.js';

/** A store that takes longer over anything counts as lost. Drivers have no such limit by default. */
const STORE_DEADLINE = 2_000;

const POLL_BEHIND_WATCH = 1_000;
const POLL_ALONE = 200;

/** One circuit's record, and how to turn the process's time into the store's. */
export interface Sighting {
  readonly record: FleetRecord | undefined;
  readonly offset: number;
}

export type Result = Sighting | { readonly error: unknown };

/** Hears the result of a read. It is made as the read sets out, so it can tell if that was overtaken. */
export type Receiver = (result: Result) => void;

export interface Subscriber {
  readonly name: string;
  expectReading(): Receiver;
}

/** The one poll and the one watch that all of a process's circuits on a store share. */
export class Hub {
  readonly #storage: FleetStorage;
  readonly #clock: Clock;
  readonly #subscribers = new Set<Subscriber>();
  /** Those to be read next. */
  readonly #due = new Set<Subscriber>();
  readonly #alarm: Alarm;
  #stopWatching: (() => void) | undefined;
  #isReading = false;
  /** The store's time less ours. */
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

  /** Never rejects. */
  async write(name: string, expected: string | undefined, next: FleetRecord, announce: boolean): Promise<Result> {
    return (await this.#ask(() => this.#storage.compareAndSet(name, expected, next, announce)))(0);
  }

  #schedulePoll(now: number): void {
    this.#alarm.set(now + (this.#storage.watch ? POLL_BEHIND_WATCH : POLL_ALONE), now);
  }

  async #readAllDue(): Promise<void> {
    this.#isReading = true;
    // Circuits that are created together share their first read.
    await undefined;
    while (this.#due.size > 0) {
      const due = [...this.#due];
      this.#due.clear();
      const receivers = due.map((subscriber) => subscriber.expectReading());
      const resultFor = await this.#ask(() => this.#storage.read(due.map(({ name }) => name)));
      for (const [index, receive] of receivers.entries()) receive(resultFor(index));
    }
    this.#isReading = false;
  }

  /** Gives the result for each record that was asked about, by its index. */
  async #ask(question: () => Promise<Reading>): Promise<(index: number) => Result> {
    try {
      const askedAt = this.#clock.now();
      const reading = await within(this.#clock, STORE_DEADLINE, question(), late, { keepsAlive: false });
      // The store read its clock, to the millisecond, at some time since we asked. The offset moves only as far as
      // it must to agree with that, so it settles on what the quickest answers showed.
      const [least, most] = [reading.now - this.#clock.now(), reading.now + 1 - askedAt];
      const offset = Math.min(Math.max(this.#offset, least), most);
      this.#offset = offset;
      return (index) => ({ record: reading.records[index], offset });
    } catch (error) {
      return () => ({ error });
    }
  }
}

function late(): never {
  throw new Error(`the store did not answer within ${STORE_DEADLINE} ms`);
}

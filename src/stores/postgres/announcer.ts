// Wakes the replay, in every process, when a transaction that has enqueued commits.
//
// That transaction cannot NOTIFY by itself. Transactions that do so commit one at a time, across the whole server, and
// cannot be prepared for a two-phase commit. So it only shares an advisory lock, which PostgreSQL releases at its end.
// The announcer looks at that lock and at the inbox from the listener's connection, and sends the NOTIFY from there.
// Whatever it misses, the poll finds.
import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { POLL_EVERY } from '../../backlog/poller.js';
import type { Database } from './database.js';
import type { Listener } from './listener.js';

/** The pause before each look doubles between these. One look serves all of the store's transactions and backlogs. */
const PAUSE = { first: 2, longest: 16 };

/**
 * Each announcement costs its backlog a commit. Above this many enqueues a millisecond, the pause grows further, so that
 * fewer and larger commits leave the server's time to the user's transactions.
 */
const BUSY = { rate: 0.25, longestPause: 512 };

/** A transaction that stays open for longer after its `enqueue` is left to the poll. */
const WATCH_FOR = POLL_EVERY;

export class Announcer {
  /** The key of the advisory lock. Each announcer has its own, so it waits for no other process's transactions. */
  readonly lock = randomInt(2 ** 47, 2 ** 48 - 1);
  readonly #db: Database;
  readonly #listener: Listener;
  /** The backlogs that an open transaction may have enqueued to, each with the time of its latest `enqueue`. */
  #expected = new Map<string, number>();
  #enqueues = 0;
  #isWatching = false;

  constructor(db: Database, listener: Listener) {
    this.#db = db;
    this.#listener = listener;
  }

  /** A transaction that holds the lock has enqueued to this backlog. */
  expect(backlog: string): void {
    this.#expected.set(backlog, performance.now());
    this.#enqueues++;
    if (!this.#isWatching) void this.#watch();
  }

  async #watch(): Promise<void> {
    this.#isWatching = true;
    // This keeps the connection open, even if the backlog is disposed right after the commit.
    const stopListening = this.#listener.watch(() => {});
    for (let pause = PAUSE.first; this.#expected.size > 0; ) {
      this.#enqueues = 0;
      await sleep(pause);
      pause = Math.min(2 * pause, this.#enqueues / pause > BUSY.rate ? BUSY.longestPause : PAUSE.longest);
      await this.#look();
    }
    stopListening();
    this.#isWatching = false;
  }

  async #look(): Promise<void> {
    // The answer says nothing about a transaction that enqueues during the look.
    const asked = this.#expected;
    this.#expected = new Map();
    const args = { lock: this.lock, backlogs: [...asked.keys()] };
    const haveEnded = await this.#db.askOn<boolean>(this.#listener, 'announce', args);
    if (haveEnded) return;
    for (const [backlog, enqueuedAt] of asked) {
      if (performance.now() - enqueuedAt < WATCH_FOR && !this.#expected.has(backlog)) {
        this.#expected.set(backlog, enqueuedAt);
      }
    }
  }
}

import { Alarm } from '../support/alarm.js';
import type { Clock } from '../support/clock.js';
import type { BacklogStore } from './store.js';

/** How often a store is asked for the work of other processes. A busy backlog renews its claims at the same pace. */
export const POLL_EVERY = 1_000;

export interface Polled {
  readonly name: string;
  /** The backlog's revision in its latest receipt. Another one in the store means news, such as a pause. */
  readonly revision: number | undefined;
  /** Called before each poll. It returns false if the backlog is busy, and so commits without being told to. */
  tick(now: number): boolean;
  /** The store has work for the backlog. */
  wake(): void;
  pollEnded(failure?: { readonly cause: unknown }): void;
}

const pollers = new WeakMap<BacklogStore, Map<Clock, Poller>>();

/** One timer and one request a second for all the idle backlogs of a store, however many they are. */
export class Poller {
  readonly #store: BacklogStore;
  readonly #alarm: Alarm;
  readonly #clock: Clock;
  readonly #backlogs = new Set<Polled>();
  #stopListening: (() => void) | undefined;
  #isAsking = false;

  static of(store: BacklogStore, clock: Clock): Poller {
    const byClock = pollers.get(store) ?? new Map<Clock, Poller>();
    const poller = byClock.get(clock) ?? new Poller(store, clock);
    pollers.set(store, byClock.set(clock, poller));
    return poller;
  }

  private constructor(store: BacklogStore, clock: Clock) {
    this.#store = store;
    this.#clock = clock;
    this.#alarm = new Alarm(clock, (now) => this.#tick(now));
    // The entries are safe on disk, so they are no reason for the process to stay.
    this.#alarm.keepAlive(false);
  }

  join(backlog: Polled): void {
    const now = this.#clock.now();
    this.#backlogs.add(backlog);
    this.#alarm.set(now + POLL_EVERY, now);
    this.#stopListening ??= this.#store.onEnqueue?.((name) => this.#wake(name));
  }

  leave(backlog: Polled): void {
    if (!this.#backlogs.delete(backlog) || this.#backlogs.size > 0) return;
    this.#alarm.clear();
    this.#stopListening?.();
    this.#stopListening = undefined;
  }

  #tick(now: number): void {
    this.#alarm.set(now + POLL_EVERY, now);
    const idle = [...this.#backlogs].filter((backlog) => backlog.tick(now));
    if (idle.length > 0 && !this.#isAsking) void this.#poll(idle);
  }

  async #poll(idle: readonly Polled[]): Promise<void> {
    this.#isAsking = true;
    let failure: { cause: unknown } | undefined;
    try {
      const polled = new Map((await this.#store.poll()).map((backlog) => [backlog.name, backlog]));
      for (const backlog of idle) {
        const stored = polled.get(backlog.name);
        const hasNews = stored && (stored.hasWork || stored.revision !== backlog.revision);
        if (hasNews && this.#backlogs.has(backlog)) backlog.wake();
      }
    } catch (cause) {
      failure = { cause };
    }
    this.#isAsking = false;
    for (const backlog of idle) if (this.#backlogs.has(backlog)) backlog.pollEnded(failure);
  }

  #wake(name: string): void {
    for (const backlog of this.#backlogs) if (backlog.name === name) backlog.wake();
  }
}

import { type Backoff, backoffDelay } from '../breaker/backoff.js';
import type { Wish } from './turns.js';

/** How much one process wants to probe, in one outage. */
export class Demand {
  hasFailed = false;
  /** Whether a probe of its own has passed since the circuit last opened. */
  hasPassed = false;
  #spoiled = 0;
  /** Calls that could have been probes, since the process last left the queue. */
  #calls = 0;
  #wantedAt = -Infinity;
  #hasHadCalls = false;
  #isLeaving = false;
  #isQueued = false;

  /** Says whether the wish has changed. */
  called(now: number): boolean {
    this.#hasHadCalls = true;
    this.#isLeaving = false;
    this.#wantedAt = now;
    return ++this.#calls <= 2;
  }

  /** A call is about to come, as after `ready()`. */
  expect(now: number): void {
    this.#isLeaving = false;
    this.#wantedAt = now;
    this.#calls += 2;
  }

  /** No call will come for a while, as after `flush()`. */
  withdraw(): void {
    this.#isLeaving = true;
    this.#calls = 0;
  }

  /** If others fail where it has passed, they may be cut off, and it must hold its turn against them for longer. */
  reopened(): void {
    if (this.hasPassed && !this.hasFailed) this.#spoiled++;
    this.hasPassed = false;
  }

  /** Having left the queue, it takes new calls to join it again. */
  placed(isQueued: boolean): void {
    if (this.#isQueued && !isQueued) this.#calls = 0;
    this.#isQueued = isQueued;
  }

  wish(isBusy: boolean, cooldown: Backoff, openings: number, offset: number, now: number): Wish {
    const kind = isBusy || this.#calls >= 2 ? 'queue' : this.#isLeaving ? 'leave' : this.#calls > 0 ? 'take' : 'stay';
    return {
      kind,
      hasFailed: this.hasFailed,
      wantedAt: (isBusy ? now : this.#wantedAt) + offset,
      patience: this.#hasHadCalls ? backoffDelay(cooldown, openings - 1, 0) * 4 ** this.#spoiled : 0,
    };
  }
}

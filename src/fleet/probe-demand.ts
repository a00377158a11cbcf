import { backoffDelay } from '../breaker/backoff.js';
import type { Replica } from './link.js';
import type { TurnRequest } from './probe-queue.js';

/** A process joins the probe queue after this many calls. `TurnRequest` says why one is not enough. */
const CALLS_TO_QUEUE = 2;
/** Calls within this time of one that was counted are the same burst. It is over before the turn could arrive. */
const BURST = 100;
/** A burst of this many calls is a batch. */
const BATCH = 4;
/** Each time that another process reopens the circuit, this one may keep an unused turn so many times longer. */
const IDLE_TIME_FACTOR = 4;

/** Tracks one process's calls during one outage, to decide whether it should ask for the turn to probe. */
export class ProbeDemand {
  readonly #replica: Replica;
  /** Whether this process has tripped, or a probe of its own has failed. */
  hasFailed = false;
  /** Whether a probe of its own has passed since the circuit last opened. */
  hasPassed = false;
  #reopeningsByOthers = 0;
  /** Whether the circuit has opened again after a probe of its own passed. */
  #wasOverruled = false;
  /** Calls or bursts that could have been probes, since the process last left the queue. */
  #calls = 0;
  #lastCallAt = -Infinity;
  #burst = { calls: 0, until: -Infinity };
  #hasHadCalls = false;
  #isLeaving = false;
  #isQueued = false;

  constructor(replica: Replica) {
    this.#replica = replica;
  }

  get isBatch(): boolean {
    return this.#burst.calls >= BATCH;
  }

  /** Counts a call that could have been a probe. Returns whether that may have changed the request. */
  called(now: number): boolean {
    this.#hasHadCalls = true;
    this.#isLeaving = false;
    this.#lastCallAt = now;
    if (now >= this.#burst.until) this.#burst = { calls: 0, until: now + BURST };
    if (++this.#burst.calls > 1 && this.#calls > 0) return false;
    return ++this.#calls <= CALLS_TO_QUEUE;
  }

  /** Asks for the turn ahead of a call, as `ready()` does. */
  expectCall(now: number): void {
    this.#isLeaving = false;
    this.#lastCallAt = now;
    this.#calls += CALLS_TO_QUEUE;
  }

  /** Gives up the turn because no call will come for a while, as `flush()` does. */
  withdraw(): void {
    this.#isLeaving = true;
    this.#calls = 0;
  }

  /**
   * Notes that the shared state has a new epoch. If this process's probe passed and the circuit opened again, the
   * process that failed may be unable to reach the service. This one then keeps its next turn for longer.
   */
  reopened(): void {
    if (this.hasPassed && !this.hasFailed) this.#reopeningsByOthers++;
    this.#wasOverruled ||= this.hasPassed;
    this.hasPassed = false;
  }

  /** Notes whether the process is in the queue. Once it has left, it needs new calls to join again. */
  setQueued(isQueued: boolean): void {
    if (this.#isQueued && !isQueued) this.#calls = 0;
    this.#isQueued = isQueued;
  }

  /** The request, in fleet time, which is `now + offset`. `openings` comes from the shared state. */
  request(openings: number, offset: number, now: number): TurnRequest {
    const isWaiting = this.#replica.isWaiting();
    const isBusy = isWaiting || this.#replica.isProbing();
    const lastCooldown = backoffDelay(this.#replica.rules().cooldown, openings - 1, 0);
    return {
      kind: isBusy ? 'queue' : this.#kindByCalls(),
      hasFailed: this.hasFailed,
      isWaiting,
      // If the circuit has reopened after such a probe, the waiting work may be in a process that is cut off.
      mayHandOver: !isBusy && this.hasPassed && !this.#wasOverruled,
      isBatch: this.isBatch,
      lastCallAt: (isBusy ? now : this.#lastCallAt) + offset,
      keepIdleFor: this.#hasHadCalls ? lastCooldown * IDLE_TIME_FACTOR ** this.#reopeningsByOthers : 0,
    };
  }

  #kindByCalls(): TurnRequest['kind'] {
    if (this.#calls >= CALLS_TO_QUEUE) return 'queue';
    if (this.#isLeaving) return 'leave';
    return this.#calls > 0 ? 'take' : 'stay';
  }
}

import { backoffDelay } from '../breaker/backoff.js';
import type { Replica } from './link.js';
import type { Wish } from './turns.js';

/** After fewer calls, a process takes the turn only if nobody has it. `Wish` says why. */
const CALLS_TO_QUEUE = 2;
/** How much longer it keeps an unused turn, for each time that another's probe has undone its own. */
const PATIENCE_PER_UNDOING = 4;

/** How much one process wants the turn to probe, in one outage. */
export class Candidacy {
  readonly #replica: Replica;
  /** Whether it has tripped, or a probe of its own has failed. */
  hasFailed = false;
  /** Whether a probe of its own has passed since the circuit last opened. */
  hasPassed = false;
  #undoings = 0;
  /** Calls that could have been probes, since the process last left the queue. */
  #calls = 0;
  #wantedAt = -Infinity;
  #hasHadCalls = false;
  #isLeaving = false;
  #isQueued = false;

  constructor(replica: Replica) {
    this.#replica = replica;
  }

  /** Says whether the wish has changed. */
  called(now: number): boolean {
    this.#hasHadCalls = true;
    this.#isLeaving = false;
    this.#wantedAt = now;
    return ++this.#calls <= CALLS_TO_QUEUE;
  }

  /** A call is about to come, as after `ready()`. */
  expect(now: number): void {
    this.#isLeaving = false;
    this.#wantedAt = now;
    this.#calls += CALLS_TO_QUEUE;
  }

  /** No call will come for a while, as after `flush()`. */
  withdraw(): void {
    this.#isLeaving = true;
    this.#calls = 0;
  }

  /** If others fail where it has passed, they may be cut off, and it must hold its turn against them for longer. */
  reopened(): void {
    if (this.hasPassed && !this.hasFailed) this.#undoings++;
    this.hasPassed = false;
  }

  /** Having left the queue, it takes new calls to join it again. */
  placed(isQueued: boolean): void {
    if (this.#isQueued && !isQueued) this.#calls = 0;
    this.#isQueued = isQueued;
  }

  /** In fleet time, which is `offset` ahead of `now`. `openings` are the fleet's. */
  wish(openings: number, offset: number, now: number): Wish {
    const isBusy = this.#replica.isBusy();
    const lastCooldown = backoffDelay(this.#replica.rules().cooldown, openings - 1, 0);
    return {
      kind: isBusy ? 'queue' : this.#kindByCalls(),
      hasFailed: this.hasFailed,
      wantedAt: (isBusy ? now : this.#wantedAt) + offset,
      patience: this.#hasHadCalls ? lastCooldown * PATIENCE_PER_UNDOING ** this.#undoings : 0,
    };
  }

  #kindByCalls(): Wish['kind'] {
    if (this.#calls >= CALLS_TO_QUEUE) return 'queue';
    if (this.#isLeaving) return 'leave';
    return this.#calls > 0 ? 'take' : 'stay';
  }
}

import type { Clock } from '../support/clock.js';
import { within } from '../support/within.js';
import type { Receipt } from './store.js';

/** A store that hangs must not keep a new process from a healthy service for longer than this. */
const FIRST_ANSWER_WITHIN = 2_000;

/**
 * What the latest commit said of the pauses. The store refuses claims by itself. But a send without a key takes none,
 * and must cost no request to the store, so it asks here.
 */
export class Pauses {
  readonly #clock: Clock;
  #partitions = new Set<string>();
  #isAllPaused = false;
  #isAwaited = true;
  #answered = (): void => {};
  #firstAnswer: Promise<void> | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  has(partition: string): boolean {
    return this.#isAllPaused || this.#partitions.has(partition);
  }

  /** In a process that has only just started, a promise that resolves once the store has answered, failed or taken too long. */
  firstAnswer(): Promise<void> | undefined {
    if (!this.#isAwaited) return undefined;
    this.#firstAnswer ??= within(
      this.#clock,
      FIRST_ANSWER_WITHIN,
      new Promise<void>((resolve) => (this.#answered = resolve)),
      () => this.stopWaiting(),
    );
    return this.#firstAnswer;
  }

  hear({ pauses, overview }: Receipt): void {
    this.#isAllPaused = overview.isPaused;
    if (pauses?.isComplete) this.#partitions = new Set();
    for (const partition of pauses?.resumed ?? []) this.#partitions.delete(partition);
    for (const partition of pauses?.paused ?? []) this.#partitions.add(partition);
    this.stopWaiting();
  }

  stopWaiting(): void {
    this.#isAwaited = false;
    this.#answered();
  }
}

import { Alarm } from './alarm.js';
import type { Clock } from './clock.js';

const FRESH_FOR = 20;

/** The clock is read again after this many uses, so that time advances even if a busy event loop runs no timers. */
const MOST_USES = 64;

/** Caches the time for a busy circuit, because one reading of the clock costs an eighth as much as a whole call. */
export class RecentTime {
  readonly #clock: Clock;
  readonly #alarm: Alarm;
  /** Missing unless the clock has been read within the last 20 ms. */
  #time: number | undefined;
  #usesLeft = 0;

  constructor(clock: Clock, onStale: () => void) {
    this.#clock = clock;
    this.#alarm = new Alarm(clock, () => {
      this.#time = undefined;
      onStale();
    });
    this.#alarm.keepAlive(false);
  }

  get isFresh(): boolean {
    return this.#time !== undefined;
  }

  /** The time, or one from up to 20 ms ago. */
  rough(): number {
    return this.#time !== undefined && this.#usesLeft-- > 0 ? this.#time : this.exact();
  }

  exact(): number {
    const now = this.#clock.now();
    this.#alarm.set(now + FRESH_FOR, now);
    this.#time = now;
    this.#usesLeft = MOST_USES;
    return now;
  }

  forget(): void {
    this.#time = undefined;
    this.#alarm.clear();
  }
}

import { Alarm } from './alarm.js';
import { type Clock, isRequestBound } from './clock.js';

const FRESH_FOR = 20;

/** The clock is read again after this many uses, so that time advances even if a busy event loop runs no timers. */
const MOST_USES = 64;

/** Caches the time for a busy circuit, because one reading of the clock costs a quarter as much as a whole call. */
export class RecentTime {
  readonly #clock: Clock;
  readonly #alarm: Alarm;
  /** Missing unless the clock has been read within the last 20 ms. */
  #time: number | undefined;
  #usesLeft = 0;

  constructor(clock: Clock, onStale: (now: number) => void) {
    this.#clock = clock;
    this.#alarm = new Alarm(clock, (now) => {
      this.#time = undefined;
      onStale(now);
    });
    this.#alarm.keepAlive(false);
  }

  get isFresh(): boolean {
    return this.#time !== undefined;
  }

  /** A time from up to 20 ms ago, unless the clock is due to be read. */
  rough(): number | undefined {
    return this.#usesLeft-- > 0 ? this.#time : undefined;
  }

  exact(): number {
    const now = this.#clock.now();
    if (isRequestBound(this.#clock)) return now;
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

import { Alarm } from './alarm.js';
import type { Clock } from './clock.js';

const FRESH_FOR = 20;

/** So that time moves on even if timers get no turn. */
const MOST_USES = 64;

/** Spares a busy circuit most readings of the clock, each of which is an eighth of what a call costs. */
export class RecentTime {
  /** Whether the clock has been read within the last 20 ms. */
  isFresh = false;
  readonly #clock: Clock;
  readonly #alarm: Alarm;
  #time = 0;
  #usesLeft = 0;

  constructor(clock: Clock, onStale: () => void) {
    this.#clock = clock;
    this.#alarm = new Alarm(clock, () => {
      this.isFresh = false;
      onStale();
    });
    this.#alarm.keepAlive(false);
  }

  /** The time, or one from up to 20 ms ago. */
  rough(): number {
    return this.isFresh && this.#usesLeft-- > 0 ? this.#time : this.exact();
  }

  exact(): number {
    const now = this.#clock.now();
    this.#alarm.set(now + FRESH_FOR, now);
    this.#time = now;
    this.#usesLeft = MOST_USES;
    this.isFresh = true;
    return now;
  }

  forget(): void {
    this.isFresh = false;
    this.#alarm.clear();
  }
}

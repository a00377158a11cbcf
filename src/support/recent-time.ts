import { Alarm } from './alarm.js';
import type { Clock } from './clock.js';

const FRESH_FOR = 20;

/** So that time moves on even if timers get no turn. */
const MOST_USES = 64;

/** Spares a busy circuit most readings of the clock, each of which is an eighth of what a call costs. */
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

import type { Clock } from './clock.js';
import { integer } from './readers.js';
import { seededRandom } from './seeded-random.js';

/** A clock that stands still until it is moved. */
export interface ManualClock extends Clock {
  /** Moves time on, and fires the timers that fall due, in order, each at its own time. */
  advance(ms: number): void;
  /** How many timers are set. */
  readonly timers: number;
}

interface Timer {
  readonly at: number;
  readonly callback: () => void;
}

interface ManualClockOptions {
  /** With a seed, jitter is the same in every run. Without one, it comes from `Math.random`. */
  readonly seed?: number | undefined;
}

/** Makes a clock for tests. Pass it as a circuit's `clock`, and nothing waits for real time. */
export function manualClock(start = 0, { seed }: ManualClockOptions = {}): ManualClock {
  let now = start;
  /** Sorted with the next to fire last. */
  const timers: Timer[] = [];

  return {
    now: () => now,
    ...(seed !== undefined && { random: seededRandom(integer(0, 2 ** 32 - 1)(seed, 'seed')) }),

    setTimeout(callback, ms) {
      const timer = { at: now + Math.max(ms, 0), callback };
      timers.splice(timers.findLastIndex(({ at }) => at > timer.at) + 1, 0, timer);
      return timer;
    },

    clearTimeout(handle) {
      const index = timers.lastIndexOf(handle as Timer);
      if (index >= 0) timers.splice(index, 1);
    },

    advance(ms) {
      if (!Number.isFinite(ms) || ms < 0) throw new RangeError(`advance(${ms}): give milliseconds, 0 or more`);
      const until = now + ms;
      for (let timer = timers.at(-1); timer && timer.at <= until; timer = timers.at(-1)) {
        timers.pop();
        now = timer.at;
        timer.callback();
      }
      now = Math.max(now, until);
    },

    get timers() {
      return timers.length;
    },
  };
}

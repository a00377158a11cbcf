/** Where a circuit gets its time. Everything is in milliseconds; only differences of `now()` matter. */
export interface Clock {
  /** The current time. It must never go back. */
  now(): number;
  /** Calls `callback` once, after `ms`, and returns a handle for `clearTimeout`. */
  setTimeout(callback: () => void, ms: number): unknown;
  /** Cancels a timer that has not fired. */
  clearTimeout(handle: unknown): void;
}

// The globals are looked up on each use, so that a test runner's fake timers take effect.
export const monotonicClock: Clock = {
  now: () => performance.now(),
  setTimeout: (callback, ms) => setTimeout(callback, ms),
  clearTimeout: (handle) => clearTimeout(handle as ReturnType<typeof setTimeout>),
};

/** Where a circuit gets its time. Everything is in milliseconds; only differences of `now()` matter. */
export interface Clock {
  /** The current time. It must never go back. */
  now(): number;
  /** Calls `callback` once, after `ms`, and returns a handle for `clearTimeout`. */
  setTimeout(callback: () => void, ms: number): unknown;
  /** Cancels a timer that has not fired. */
  clearTimeout(handle: unknown): void;
  /** A number from 0 up to 1, for jitter. By default `Math.random`. A simulation gives a seeded one. */
  random?(): number;
}

/** The product's one source of randomness, so that a seeded simulation replays exactly. */
export function randomOf(clock: Clock): number {
  return clock.random?.() ?? Math.random();
}

/**
 * A test runner may swap the global timers for fake ones, and back, while a circuit lives. Each swap starts an era,
 * in which time goes on from where it stood, and the timers of earlier eras are not to be counted on.
 * Nor is any fake one, since a test may clear them all.
 */
export const timeline = { era: 0, isFake: false, source: undefined as unknown, offset: 0, latest: 0 };

function now(): number {
  const timing = performance;
  const reading = timing.now();
  if (timing.now !== timeline.source || reading + timeline.offset < timeline.latest) {
    // A fake `now` is an own property, and what it reads has all passed since the swap.
    const isNewFake = timing.now !== timeline.source && Object.hasOwn(timing, 'now');
    // Whole, so that advancing by exactly a timeout is not lost in rounding.
    timeline.offset = Math.ceil(isNewFake ? timeline.latest : timeline.latest - reading);
    timeline.source = timing.now;
    timeline.era++;
    // The mark of the fake timers that Jest and Vitest share.
    timeline.isFake = 'clock' in setTimeout;
  }
  timeline.latest = reading + timeline.offset;
  return timeline.latest;
}

export const monotonicClock: Clock = {
  now,
  setTimeout(callback, ms) {
    const timer = setTimeout(callback, ms);
    // Only the `clearTimeout` of its own era knows this timer.
    const clear = clearTimeout;
    return { cancel: () => clear(timer), ref: () => timer.ref?.(), unref: () => timer.unref?.() };
  },
  clearTimeout: (handle) => (handle as { cancel(): void } | undefined)?.cancel(),
};

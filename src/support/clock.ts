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

/**
 * The random number for any jitter or sampling. It comes from the clock, so that a seeded simulation replays exactly.
 */
export function randomOf(clock: Clock): number {
  return clock.random?.() ?? Math.random();
}

/**
 * Tracks which global timers are in use. A test runner may swap them for fake ones, and back, while a circuit lives.
 * Each swap starts a new `generation`, and `offset` makes the time continue from where it was.
 *
 * A timer from an earlier generation may never fire. Nor may a fake one, because a test can clear them all.
 */
export const timeline = { generation: 0, isFake: false, source: undefined as unknown, offset: 0, latest: 0 };

/**
 * A shortcut for speed. On Node, looking up the global `performance` costs as much as reading it, and a call reads it
 * twice. So a look-up serves for 10 µs, in which no test runner can swap it. That saves 130 ns of a call on Node 24.
 */
const lookUp = { timing: performance, servesUntil: -Infinity };
const LOOK_UP_SERVES_FOR = 0.01;

function now(): number {
  const time = lookUp.timing.now() + timeline.offset;
  // A clock that has not moved may be a fake one, whose 10 µs would never pass.
  timeline.latest = time > timeline.latest && time < lookUp.servesUntil ? time : readGlobal();
  return timeline.latest;
}

function readGlobal(): number {
  const timing = performance;
  const reading = timing.now();
  if (timing.now !== timeline.source || reading + timeline.offset < timeline.latest) {
    // A fake `now` is an own property. It starts from 0 at the swap, so all that it reads is time that has passed
    // since.
    const isNewFake = timing.now !== timeline.source && Object.hasOwn(timing, 'now');
    // The offset is a whole number, so that a test which advances by exactly a timeout does not fall short by rounding.
    timeline.offset = Math.ceil(isNewFake ? timeline.latest : timeline.latest - reading);
    timeline.source = timing.now;
    timeline.generation++;
    // The fake timers of Jest and Vitest both put a `clock` property on `setTimeout`.
    timeline.isFake = 'clock' in setTimeout;
  }
  lookUp.timing = timing;
  lookUp.servesUntil = reading + timeline.offset + LOOK_UP_SERVES_FOR;
  return reading + timeline.offset;
}

/** The default clock: `performance.now()` and the global timers. */
export const monotonicClock: Clock = {
  now,
  setTimeout(callback, ms) {
    const timer = setTimeout(callback, ms);
    // If the global timers are swapped later, only the present `clearTimeout` can cancel this timer.
    const clear = clearTimeout;
    return { cancel: () => clear(timer), ref: () => timer.ref?.(), unref: () => timer.unref?.() };
  },
  clearTimeout: (handle) => (handle as { cancel(): void } | undefined)?.cancel(),
};

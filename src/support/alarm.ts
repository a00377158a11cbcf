import { type Clock, timeline } from './clock.js';

/** Runtimes fire a timer at once if it is set for longer than this. */
const LONGEST_TIMER = 2 ** 31 - 1;

/** A shorter wait could vanish when it is added to a clock's time, and the timer would then be set again for ever. */
const SHORTEST_TIMER = 0.001;

/**
 * An overdue timer's replacement gets this long to fire. Otherwise each call of a busy process would replace it again.
 */
const REPLACEMENT_GRACE = 100;

/** What Node, Bun and Deno add to a timer's handle. Other runtimes have no process to keep alive. */
interface Handle {
  ref?(): void;
  unref?(): void;
}

/**
 * A timer that fires once, at the earliest of the times it was set for. If the runtime's timer fires early, or cannot
 * wait so long, the alarm sets another, so the callback never runs too soon.
 */
export class Alarm {
  readonly #clock: Clock;
  readonly #callback: (now: number) => void;
  #at = Infinity;
  /**
   * After this time the timer is overdue, and `set` replaces it. Some runtimes drop a timer when the request that set
   * it ends.
   */
  #trustedUntil = Infinity;
  #generation = 0;
  #handle: Handle | undefined;
  #keepsAlive = true;

  constructor(clock: Clock, callback: (now: number) => void) {
    this.#clock = clock;
    this.#callback = callback;
  }

  /** Sets the alarm for `at`, unless it is already set for an earlier time. */
  set(at: number, now: number): void {
    const isTrusted = now <= this.#trustedUntil && this.#generation === timeline.generation && !timeline.isFake;
    if (!isTrusted || at < this.#at) this.#start(Math.min(at, this.#at), now);
  }

  clear(): void {
    if (this.#at === Infinity) return;
    this.#clock.clearTimeout(this.#handle);
    this.#at = Infinity;
    this.#handle = undefined;
  }

  /** Whether the alarm keeps the process from exiting while it is set. It does unless told otherwise. */
  keepAlive(wanted: boolean): void {
    if (wanted === this.#keepsAlive) return;
    this.#keepsAlive = wanted;
    if (wanted) this.#handle?.ref?.();
    else this.#handle?.unref?.();
  }

  #start(at: number, now: number): void {
    this.clear();
    if (at === Infinity) return;
    this.#at = at;
    this.#generation = timeline.generation;
    this.#trustedUntil = at > now ? at : now + REPLACEMENT_GRACE;
    const delay = Math.min(at > now ? Math.max(at - now, SHORTEST_TIMER) : 0, LONGEST_TIMER);
    this.#handle = this.#clock.setTimeout(() => this.#fire(), delay) as Handle;
    if (!this.#keepsAlive) this.#handle?.unref?.();
  }

  #fire(): void {
    const now = this.#clock.now();
    if (now < this.#at) {
      this.#start(this.#at, now);
      return;
    }
    this.#at = Infinity;
    this.#handle = undefined;
    this.#callback(now);
  }
}

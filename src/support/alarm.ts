import { type Clock, timeline } from './clock.js';

/** A timer set for longer than this fires at once. */
const LONGEST_TIMER = 2 ** 31 - 1;

/** What rounding leaves of a wait may be too little to move a clock, and would be set again for ever. */
const SHORTEST_TIMER = 0.001;

/** How long an overdue timer's replacement has to fire. Else every call of a busy process would put it off again. */
const REPLACEMENT_GRACE = 100;

/** What Node, Bun and Deno add to a timer's handle. Other runtimes have no process to keep alive. */
interface Handle {
  ref?(): void;
  unref?(): void;
}

/** Rings once at the earliest time it was set for: never sooner, however coarse or short the runtime's timers are. */
export class Alarm {
  readonly #clock: Clock;
  readonly #ring: (now: number) => void;
  #at = Infinity;
  /** Past it, the timer may have been lost with a request's context, and is replaced. */
  #trustedUntil = Infinity;
  #era = 0;
  #handle: Handle | undefined;
  #keepsAlive = true;

  constructor(clock: Clock, ring: (now: number) => void) {
    this.#clock = clock;
    this.#ring = ring;
  }

  set(at: number, now: number): void {
    const isTrusted = now <= this.#trustedUntil && this.#era === timeline.era && !timeline.isFake;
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
    this.#era = timeline.era;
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
    this.#ring(now);
  }
}

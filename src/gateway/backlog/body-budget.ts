// Decides when an upload may go on, so that the bodies in memory stay within `limits.bodies`.
//
// Room is taken as bytes come. If it were taken for a stated length, a few clients could claim it all and send nothing.
// An upload that finds no room waits, and TCP holds its client back. Three rules keep that waiting short:
//
// 1. A chunk is taken only if all the rest of its body would fit too. So some upload can always finish, and then gives
//    its room back. Uploads never end up all waiting for each other.
// 2. While a large upload keeps moving, the room for its rest is promised to it, and other large ones leave that alone.
//    Of a hundred 10 MB uploads in 160 MiB, 16 run at a time, where rule 1 alone would take a sixth of each.
// 3. While any upload waits, one that holds room and has all but stopped is cut.
import { Alarm } from '../../support/alarm.js';
import type { Clock } from '../../support/clock.js';
import { SMALL_BODY_BYTES } from '../client/upload.js';

/** An upload has moved each time that it has brought this much more. Up to the first time, it is small. */
const STEP = SMALL_BODY_BYTES;

/** How long after its last move an upload loses its promise, and how long after it rule 3 applies. */
const PROMISE_LASTS = 1_000;
const STALLED_AFTER = 10_000;

/** Less than the 60 s after which common load balancers give up. */
const LONGEST_WAIT = 30_000;

/** A waiting upload has up to 256 KiB in its streams. This keeps all of those within half the room. */
const BUDGET_PER_WAITER = 512 * 2 ** 10;
/** However small the room, a burst of this many may wait. */
const FEWEST_WAITERS = 128;

/** One body's part of the budget. */
export interface Share {
  /** The most that the body can come to. */
  readonly most: number;
  /** Ends the upload, under rule 3. */
  readonly cut: () => void;
  taken: number;
  movedAt: number;
  /** A body of unknown length is probably far below `most`. It gets a promise only once it has had to wait. */
  getsPromise: boolean;
}

interface Waiter {
  readonly bytes: number;
  readonly since: number;
  readonly resolve: (isTaken: boolean) => void;
}

export class BodyBudget {
  readonly #clock: Clock;
  readonly #alarm: Alarm;
  readonly #mostWaiters: number;
  readonly #bytes: number;
  #free: number;
  /** The large uploads that have more to come. */
  readonly #arriving = new Set<Share>();
  /** Oldest first. */
  readonly #waiters = new Map<Share, Waiter>();

  constructor(bytes: number, clock: Clock) {
    this.#bytes = bytes;
    this.#free = bytes;
    this.#mostWaiters = Math.max(bytes / BUDGET_PER_WAITER, FEWEST_WAITERS);
    this.#clock = clock;
    this.#alarm = new Alarm(clock, (now) => this.#review(now));
    this.#alarm.keepAlive(false);
  }

  /** `isExact` says that the body will come to just `most`. */
  open(most: number, isExact: boolean, cut: () => void): Share {
    return { most, cut, taken: 0, movedAt: -Infinity, getsPromise: isExact };
  }

  /** Takes room for a chunk, once there is some. It gives false if the wait was too long, or too many others wait. */
  take(share: Share, bytes: number): boolean | Promise<boolean> {
    const now = this.#clock.now();
    if (this.#mayTake(share, bytes, now)) {
      this.#grant(share, bytes, now);
      return true;
    }
    if (this.#waiters.size >= this.#mostWaiters) return false;
    this.#alarm.set(now + PROMISE_LASTS, now);
    return new Promise((resolve) => this.#waiters.set(share, { bytes, since: now, resolve }));
  }

  /** The body is whole. It keeps the room that it has, and needs no more. */
  complete(share: Share): void {
    if (this.#arriving.delete(share)) this.#wake();
  }

  /** Gives the body's room back. A second call does nothing. */
  release(share: Share): void {
    this.#arriving.delete(share);
    this.#free += share.taken;
    share.taken = 0;
    this.#wake();
  }

  #mayTake(share: Share, bytes: number, now: number): boolean {
    // A body that is larger than the budget goes when it is alone.
    if (this.#free + share.taken === this.#bytes) return true;
    const rest = share.most - share.taken;
    if (rest > this.#free) return false;
    if (share.taken + bytes <= STEP || hasPromise(share, now)) return true;
    let promised = 0;
    for (const other of this.#arriving) if (hasPromise(other, now)) promised += other.most - other.taken;
    return rest <= this.#free - promised;
  }

  #grant(share: Share, bytes: number, now: number): void {
    const steps = Math.ceil(share.taken / STEP);
    this.#free -= bytes;
    share.taken += bytes;
    if (share.taken <= STEP) return;
    this.#arriving.add(share);
    if (Math.ceil(share.taken / STEP) > steps) share.movedAt = now;
  }

  #wake(): void {
    if (this.#waiters.size === 0) return;
    const now = this.#clock.now();
    for (const [share, { bytes, resolve }] of this.#waiters) {
      if (!this.#mayTake(share, bytes, now)) continue;
      this.#waiters.delete(share);
      this.#grant(share, bytes, now);
      // The wait was ours, and must not count as the client's silence.
      share.movedAt = now;
      share.getsPromise = true;
      resolve(true);
    }
    if (this.#waiters.size === 0) this.#alarm.clear();
  }

  /** Runs every second while any upload waits. */
  #review(now: number): void {
    this.#wake();
    if (this.#waiters.size === 0) return;
    for (const share of this.#arriving) {
      if (!this.#waiters.has(share) && now - share.movedAt >= STALLED_AFTER) share.cut();
    }
    for (const [share, { since, resolve }] of this.#waiters) {
      if (now - since < LONGEST_WAIT) break;
      this.#waiters.delete(share);
      resolve(false);
    }
    this.#alarm.set(now + PROMISE_LASTS, now);
  }
}

function hasPromise({ getsPromise, movedAt }: Share, now: number): boolean {
  return getsPromise && now - movedAt < PROMISE_LASTS;
}

// Taking turns to probe. One process at a time runs the probes, by its own breaker's rules, so the fleet's allowance
// is that of one circuit. A turn is never taken away: its holder gives it up, or stops renewing it.
import type { State } from '../breaker/state.js';
import type { Place } from './document.js';

/** How long a place outlives a process that stops renewing it. */
const PLACE_FOR = 4_000;
const RENEW_WITHIN = 2_500;

/** A holder stops starting probes this early, to allow for its error in reading the store's clock. */
const MARGIN = 500;

/** A few candidates are enough for the turn to move on, and each costs writes. */
const LONGEST_QUEUE = 8;

/** What a process wants of the queue. */
export interface Wish {
  /**
   * `leave`: to be out of it. `stay`: nothing new. `take`: the turn, if nobody has it. `queue`: a place in line.
   * A process that has been refused just once does not queue, or two that are called by turns would each take the
   * turn from the other just after their own call, and neither would ever probe.
   */
  readonly kind: 'leave' | 'stay' | 'take' | 'queue';
  readonly hasFailed: boolean;
  /** When it last had a call that could have been a probe. */
  readonly wantedAt: number;
  /** How long it keeps the turn without a call, from a process that has already failed. */
  readonly patience: number;
}

/** With no call for this long, a holder lets the next in line have the turn. */
const IDLE_AFTER = 1_000;

export function probeTime(state: State): number {
  return state.kind === 'open' ? state.probeAt : state.since;
}

/** Until when `id` may start probes. */
export function turnEnd([first]: readonly Place[], id: string): number {
  return first?.id === id ? first.until - MARGIN : -Infinity;
}

/** When `id` should give up an unused turn. With nobody waiting it keeps it, so that even a rare call can probe. */
export function yieldTime([first, next]: readonly Place[], id: string, wish: Wish, state: State): number {
  if (first?.id !== id || !next) return Infinity;
  // The next may be failing only because it is cut off, and must not be the only one ever to probe.
  const patience = next.hasFailed && !wish.hasFailed ? wish.patience : 0;
  return Math.max(wish.wantedAt + IDLE_AFTER, probeTime(state) + patience);
}

/** The queue as `id` would have it: the same array if that is as it is. */
export function wished(queue: readonly Place[], id: string, wish: Wish, state: State, now: number): readonly Place[] {
  const live = queue.some(({ until }) => until <= now) ? queue.filter(({ until }) => until > now) : queue;
  const mine = live.find((place) => place.id === id);
  // No place needs renewing while the cooldown runs.
  const place = { id, until: Math.max(now, probeTime(state)) + PLACE_FOR, hasFailed: wish.hasFailed };

  if (!mine) {
    const hasRoom = wish.kind === 'queue' ? live.length < LONGEST_QUEUE : wish.kind === 'take' && live.length === 0;
    return hasRoom ? [...live, place] : live;
  }
  if (wish.kind === 'leave' || now >= yieldTime(live, id, wish, state)) return without(live, id);
  return mine.until - now < RENEW_WITHIN ? live.map((other) => (other === mine ? place : other)) : live;
}

export function without(queue: readonly Place[], id: string): readonly Place[] {
  return queue.filter((place) => place.id !== id);
}

// The queue in which processes take turns to probe. Only the first in it probes, by its own breaker's rules, so the
// whole fleet sends as many probes as one circuit would. A turn is never taken away: its holder gives it up, or lets it
// expire. Only a turn that nobody has wanted for a while may be used without asking, and only by a batch.
import type { State } from '../breaker/state.js';
import type { Queue } from './document.js';

/** An entry expires this long after it was last renewed, so that a dead process loses its turn. */
const ENTRY_LASTS = 4_000;
/** A process renews its entry once it has less than this left. */
const RENEW_WITHIN = 2_500;

/** A holder stops starting probes this early, to allow for its error in reading the store's clock. */
const MARGIN = 500;

/** A few waiting processes are enough for the turn to move on, and each one costs writes to renew its entry. */
const LONGEST_QUEUE = 8;

/** What a process wants of the queue. */
export interface TurnRequest {
  /**
   * - `leave`: remove this process from the queue.
   * - `stay`: keep its entry if it has one, but add none.
   * - `take`: add it only if the queue is empty.
   * - `queue`: add it at the end.
   *
   * A process with only one refused call asks to `take`. Suppose that it queued, and two processes got rare calls
   * alternately. Each would win the turn just after its own call and lose it before its next, so neither would probe.
   * The same goes for batches, so the calls of one burst count as one.
   */
  readonly kind: 'leave' | 'stay' | 'take' | 'queue';
  readonly hasFailed: boolean;
  /** Whether it has waiting work, such as a backlog. */
  readonly isWaiting: boolean;
  /** Whether it has a probe that passed, and none running, and may leave the rest to waiting work. */
  readonly mayHandOver: boolean;
  /** Whether its last calls came as a batch. */
  readonly isBatch: boolean;
  /** When it last had a call that could have been a probe. */
  readonly lastCallAt: number;
  /** How long after the cooldown it keeps an unused turn, if the next in the queue has failed and it has not. */
  readonly keepIdleFor: number;
}

/** With no call for this long, a holder lets the next in line have the turn. */
const IDLE_AFTER = 1_000;

/** When probes may start. */
export function probeTime(state: State): number {
  return state.kind === 'open' ? state.probeAt : state.since;
}

/** Until when `id` may start probes. */
export function turnEnd([first]: Queue, id: string): number {
  return first?.id === id ? first.until - MARGIN : -Infinity;
}

/**
 * Whether a batch may probe at once, and ask for the turn afterwards. That is so when the cooldown ended long ago
 * and nobody wants the turn. Calls are then rare, and the next batch must not be refused only because it came unannounced.
 * The queue was read at `readAt`. An entry counts as expired only if its renewal was well overdue by then, since an
 * older reading may have missed the renewal.
 */
export function isTurnFree(queue: Queue, state: State, now: number, readAt: number): boolean {
  const expiredBy = Math.min(now, readAt + RENEW_WITHIN / 2);
  return now >= probeTime(state) + ENTRY_LASTS && queue.every(({ until }) => until <= expiredBy);
}

/** When `id` should give up an unused turn. With nobody waiting it keeps it, so that even a rare call can probe. */
export function yieldTime([first, next]: Queue, id: string, request: TurnRequest, state: State): number {
  if (first?.id !== id || !next) return Infinity;
  if (next.isWaiting && request.mayHandOver) return -Infinity;
  // The next process may have failed because it cannot reach the service. It must not be the only one that ever probes.
  const keepIdleFor = next.hasFailed && !request.hasFailed ? request.keepIdleFor : 0;
  return Math.max(request.lastCallAt + IDLE_AFTER, probeTime(state) + keepIdleFor);
}

/** Drops expired entries and applies the request of process `id`. Returns `queue` itself if nothing changes. */
export function updatedQueue(queue: Queue, id: string, request: TurnRequest, state: State, now: number): Queue {
  const live = queue.some(({ until }) => until <= now) ? queue.filter(({ until }) => until > now) : queue;
  const mine = live.find((entry) => entry.id === id);
  // An entry's time starts when the cooldown ends, so that nobody has to renew one during the cooldown.
  const entry = {
    id,
    until: Math.max(now, probeTime(state)) + ENTRY_LASTS,
    hasFailed: request.hasFailed,
    isWaiting: request.isWaiting,
  };

  if (!mine) {
    // Waiting work probes the moment that it may, so it goes next. It does so only at every second opening, because
    // processes with waiting work may all be cut off, and the others must get the turn too.
    if (request.isWaiting && state.openings % 2 === 0) return live.toSpliced(1, 0, entry).slice(0, LONGEST_QUEUE);
    const joins = request.kind === 'queue' ? live.length < LONGEST_QUEUE : request.kind === 'take' && live.length === 0;
    return joins ? [...live, entry] : live;
  }
  if (request.kind === 'leave' || now >= yieldTime(live, id, request, state)) return without(live, id);
  // A process that makes batches lets an unused turn expire, since its next batch can use a free one.
  const isWanted = !request.isBatch || live.length > 1 || now - request.lastCallAt < IDLE_AFTER;
  return isWanted && mine.until - now < RENEW_WITHIN ? live.map((other) => (other === mine ? entry : other)) : live;
}

export function without(queue: Queue, id: string): Queue {
  return queue.filter((entry) => entry.id !== id);
}

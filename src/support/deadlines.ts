// A shortcut for speed: deadlines of equal length share one timer. They fall due in the order in which they were added,
// so a queue is already sorted, and one that is removed in time never touches the timer. Each still expires at its own
// time, on any clock. A timer for each call would add 500 ns to a call on Node 24, and so double its cost.
import { Alarm } from './alarm.js';
import type { Clock } from './clock.js';
import { type Link, LinkedList } from './linked-list.js';
import { isRequestBound } from './presence.js';
import { watchForStalls } from './stalls.js';

/** The timer outlives the last deadline by up to this many milliseconds, so that calls in quick succession share it. */
const LINGER = 20;

export interface Deadline extends Link<Deadline> {
  at: number;
  /** It is set if the deadline does not share the timer. */
  ownAlarm: Alarm | undefined;
  expire(now: number): void;
}

export class Deadlines {
  readonly #clock: Clock;
  readonly #queue = new LinkedList<Deadline>();
  readonly #alarm: Alarm;
  readonly #isForCalls: boolean;
  #pending = 0;
  #isLingering = false;
  #stopWatching: (() => void) | undefined;

  /** With `isForCalls`, a pending deadline keeps the process alive, and has stalls detected. */
  constructor(clock: Clock, { isForCalls }: { isForCalls: boolean }) {
    this.#clock = clock;
    this.#isForCalls = isForCalls;
    this.#alarm = new Alarm(clock, (now) => this.#expire(now));
    this.#alarm.keepAlive(isForCalls);
  }

  /** Without `isUsual`, the deadline has an unusual length. A long one would put all later ones out of order. */
  add(deadline: Deadline, isUsual: boolean, now: number): void {
    this.#pending++;
    if (this.#isForCalls) this.#stopWatching ??= watchForStalls(this.#clock);
    const { last } = this.#queue;
    if (isUsual && !(last && deadline.at < last.at) && !isRequestBound(this.#clock)) {
      this.#queue.push(deadline);
      this.#alarm.set(deadline.at, now);
    } else {
      this.#addAlone(deadline, now);
    }
  }

  /** It does nothing if the deadline is not pending. */
  remove(deadline: Deadline): void {
    if (deadline.ownAlarm) {
      deadline.ownAlarm.clear();
      deadline.ownAlarm = undefined;
    } else if (!this.#queue.remove(deadline)) {
      return;
    }
    if (--this.#pending > 0 || this.#isLingering || isRequestBound(this.#clock)) return;
    const now = this.#clock.now();
    this.#isLingering = true;
    this.#alarm.set(now + LINGER, now);
  }

  /** Drops the timer at once, unless a deadline is pending. */
  stopIfIdle(): void {
    if (this.#pending > 0) return;
    this.#isLingering = false;
    this.#alarm.clear();
    this.#stopWatching?.();
    this.#stopWatching = undefined;
  }

  #addAlone(deadline: Deadline, now: number): void {
    deadline.ownAlarm = new Alarm(this.#clock, (firedAt) => {
      this.remove(deadline);
      deadline.expire(firedAt);
    });
    deadline.ownAlarm.keepAlive(this.#isForCalls);
    deadline.ownAlarm.set(deadline.at, now);
  }

  #expire(now: number): void {
    this.#isLingering = false;
    for (let first = this.#queue.first; first && first.at <= now; first = this.#queue.first) {
      this.remove(first);
      first.expire(now);
    }
    if (this.#queue.first) this.#alarm.set(this.#queue.first.at, now);
    else this.stopIfIdle();
  }
}

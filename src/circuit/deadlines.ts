import { Alarm } from '../time/alarm.js';
import type { Clock } from '../time/clock.js';
import { Chain, type Link } from './chain.js';

export interface Timed extends Link<Timed> {
  deadline: number;
  /** Set only for a deadline that does not fit the queue. */
  ownAlarm: Alarm | undefined;
  expire(): void;
}

/**
 * One timer for all of a circuit's timeouts. Calls with the same timeout expire in the order they started,
 * so a queue is already sorted, and a call that ends in time never touches the timer.
 */
export class Deadlines {
  readonly #clock: Clock;
  readonly #queue = new Chain<Timed>();
  readonly #alarm: Alarm;

  constructor(clock: Clock) {
    this.#clock = clock;
    this.#alarm = new Alarm(clock, (now) => this.#expire(now));
  }

  /** `isUsual` says that the timeout is the circuit's own. A longer one would put all later calls out of order. */
  add(item: Timed, isUsual: boolean, now: number): void {
    const { last } = this.#queue;
    if (!isUsual || (last && item.deadline < last.deadline)) {
      item.ownAlarm = new Alarm(this.#clock, () => item.expire());
      item.ownAlarm.set(item.deadline, now);
      return;
    }
    this.#queue.push(item);
    this.#alarm.set(item.deadline, now);
    if (!last) this.#alarm.keepAlive(true);
  }

  remove(item: Timed): void {
    if (item.ownAlarm) {
      item.ownAlarm.clear();
      item.ownAlarm = undefined;
      return;
    }
    this.#queue.remove(item);
    if (this.#queue.size === 0) this.#alarm.keepAlive(false);
  }

  /** Drops the timer, unless a call still needs it. */
  rest(): void {
    if (this.#queue.size === 0) this.#alarm.clear();
  }

  #expire(now: number): void {
    for (let item = this.#queue.first; item; item = this.#queue.first) {
      if (item.deadline > now) {
        this.#alarm.set(item.deadline, now);
        return;
      }
      this.remove(item);
      item.expire();
    }
  }
}

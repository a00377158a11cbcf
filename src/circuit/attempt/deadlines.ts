import { Alarm } from '../../support/alarm.js';
import { type Clock, isRequestBound } from '../../support/clock.js';
import { type Link, LinkedList } from '../../support/linked-list.js';
import { RecentTime } from '../../support/recent-time.js';
import { watchForStalls } from '../../support/stalls.js';

export interface Timed extends Link<Timed> {
  readonly timeout: number | false;
  /** It is `Infinity` until it has been worked out. */
  deadline: number;
  /** Set only for a deadline that does not fit the queue, or where timers end with their request. */
  ownAlarm: Alarm | undefined;
  expire(): void;
}

/**
 * One timer for all of a circuit's timeouts. Calls with the same timeout expire in the order they started,
 * so a queue is already sorted, and a call that ends in time never touches the timer.
 *
 * A call may start at a rough time, which is up to 20 ms behind. Its timeout then counts from the next reading of the
 * clock, so it can be that much late, and is never early.
 */
export class Deadlines {
  readonly time: RecentTime;
  readonly #clock: Clock;
  readonly #queue = new LinkedList<Timed>();
  readonly #alarm: Alarm;
  readonly #onIdle: () => void;
  /** How many calls have an alarm of their own. */
  #ownAlarms = 0;
  #stopWatching: (() => void) | undefined;

  /** `onIdle` is called once it has no calls and no timers, and may be thrown away. */
  constructor(clock: Clock, onIdle: () => void) {
    this.#onIdle = onIdle;
    this.#clock = clock;
    this.#stopWatching = watchForStalls(clock);
    this.time = new RecentTime(clock, (now) => this.#onQuiet(now));
    this.#alarm = new Alarm(clock, (now) => this.#expire(now));
  }

  /** `isUsual` says that the timeout is the circuit's own. A longer one would put all later calls out of order. */
  add(item: Timed, deadline: number, isUsual: boolean, now: number): void {
    this.#workOutDeadlines(now);
    const { last } = this.#queue;
    item.deadline = deadline;
    if (!isUsual || isRequestBound(this.#clock) || (last && deadline < last.deadline)) {
      this.#ownAlarms++;
      item.ownAlarm = new Alarm(this.#clock, item.expire.bind(item));
      item.ownAlarm.set(deadline, now);
      return;
    }
    this.#queue.push(item);
    this.#alarm.set(deadline, now);
  }

  /** For a new call with the circuit's own timeout, which started at `roughly` or a little after. */
  addRoughly(item: Timed, timeout: number, roughly: number): void {
    // Just after `configure`, an earlier call may have a longer timeout. Only exact deadlines can tell their order.
    if ((this.#queue.last?.timeout ?? timeout) !== timeout) {
      const now = this.#clock.now();
      this.add(item, now + timeout, true, now);
      return;
    }
    this.#queue.push(item);
    this.#alarm.set(roughly + timeout, roughly);
  }

  remove(item: Timed): void {
    if (item.ownAlarm) {
      item.ownAlarm.clear();
      item.ownAlarm = undefined;
      this.#ownAlarms--;
    } else {
      this.#queue.remove(item);
    }
    // Between calls in quick succession, the timer is left running.
    if (!this.time.isFresh) this.#stopAlarmIfIdle();
  }

  /** Drops the timers, unless a call still needs them. */
  stopIfIdle(): void {
    this.time.forget();
    this.#onQuiet(this.#clock.now());
  }

  /** The calls that started at a rough time are at the end of the queue. None of them started after `now`. */
  #workOutDeadlines(now: number): void {
    for (let item = this.#queue.last; item?.deadline === Infinity; item = item.previous) {
      item.deadline = now + (item.timeout as number);
    }
  }

  #onQuiet(now: number): void {
    this.#workOutDeadlines(now);
    this.#stopAlarmIfIdle();
  }

  #stopAlarmIfIdle(): void {
    if (this.#queue.size > 0) return;
    this.#alarm.clear();
    if (this.#ownAlarms > 0 || !this.#stopWatching) return;
    this.#stopWatching();
    this.#stopWatching = undefined;
    this.#onIdle();
  }

  #expire(now: number): void {
    this.#workOutDeadlines(now);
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

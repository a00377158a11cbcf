import { onAbort } from '../../support/abort.js';
import { Alarm } from '../../support/alarm.js';
import type { Clock } from '../../support/clock.js';
import { type Link, LinkedList } from '../../support/linked-list.js';
import { presenceOn, requestEnded } from '../../support/presence.js';
import { type Request, signalForWait } from './request.js';

interface Waiter<Answer> extends Link<Waiter<Answer>> {
  readonly request: Request;
  readonly since: number;
  resolve(answer: Answer): void;
  reject(error: unknown): void;
}

/** Callers waiting their turn. Each goes on from a promise of its own, and so keeps its async context. */
export class Line<Answer> {
  inBackground = 0;
  readonly #clock: Clock;
  readonly #waiters = new LinkedList<Waiter<Answer>>();
  /** Called when a caller leaves out of turn, and at each heartbeat of a caller that has one. */
  readonly #onLeave: () => void;

  constructor(clock: Clock, onLeave: () => void) {
    this.#clock = clock;
    this.#onLeave = onLeave;
  }

  get size(): number {
    return this.#waiters.size;
  }

  /** When the first in line joined it. */
  get since(): number {
    return this.#waiters.first?.since ?? Infinity;
  }

  /** `whenOverdue` gives the answer for a caller that has waited for `wait` milliseconds. */
  join(request: Request, wait = Infinity, whenOverdue?: () => Answer): Promise<Answer> {
    return new Promise((resolve, reject) => {
      const { isBackground } = request;
      const signal = signalForWait(request);
      let alarm: Alarm | undefined;
      const stopWatching =
        signal &&
        onAbort(signal, () => {
          waiter.reject(signal.reason);
          this.#onLeave();
        });
      // The timer that wakes the line may have ended with another request.
      const presence = presenceOn(this.#clock, () => waiter.reject(requestEnded()))?.claim(this.#onLeave);
      const leaving =
        <T>(settle: (result: T) => void) =>
        (result: T): void => {
          if (!this.#waiters.remove(waiter)) return;
          if (isBackground) this.inBackground--;
          alarm?.clear();
          presence?.leave();
          stopWatching?.();
          settle(result);
        };
      const waiter: Waiter<Answer> = {
        request,
        since: this.#clock.now(),
        resolve: leaving(resolve),
        reject: leaving(reject),
        previous: undefined,
        next: undefined,
      };
      this.#waiters.push(waiter);
      if (isBackground) this.inBackground++;
      if (wait === Infinity || !whenOverdue) return;

      alarm = new Alarm(this.#clock, () => {
        // The caller leaves the line first, since listeners hear of its refusal, and may have the line served.
        leaving(() => resolve(whenOverdue()))(undefined);
        this.#onLeave();
      });
      alarm.set(waiter.since + wait, waiter.since);
    });
  }

  /** Answers callers from the front, until `answer` has nothing for one. Those that are `passedOver` keep their turn. */
  serve(answer: (request: Request) => Answer | undefined, passedOver?: (request: Request) => unknown): void {
    for (;;) {
      let waiter = this.#waiters.first;
      while (waiter && passedOver?.(waiter.request)) waiter = waiter.next;
      if (!waiter) return;
      const signal = signalForWait(waiter.request);
      // The abort has not reached this waiter yet, if a call that shares its signal has just freed the place.
      if (signal?.aborted) {
        waiter.reject(signal.reason);
        continue;
      }
      const given = answer(waiter.request);
      if (given === undefined) return;
      waiter.resolve(given);
    }
  }

  rejectAll(error: unknown): void {
    while (this.#waiters.first) this.#waiters.first.reject(error);
  }
}

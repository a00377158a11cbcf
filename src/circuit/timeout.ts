import type { Alarm } from '../support/alarm.js';
import type { Deadline } from '../support/deadlines.js';
import { longestStall } from '../support/stalls.js';
import type { Core } from './core.js';
import { CallTimeoutError } from './errors.js';

interface TimeoutOwner {
  timedOut(error: CallTimeoutError): void;
}

/**
 * The timeout of one attempt, or of a stream's wait for its next item. It also measures how long that has taken.
 * So the clock is read at the start and at the end of each. A cached time would be cheaper, but the timeout inexact.
 */
export class Timeout implements Deadline {
  /** In milliseconds. With `false` it never runs out. */
  readonly length: number | false;
  at = Infinity;
  ownAlarm: Alarm | undefined;
  previous: Deadline | undefined;
  next: Deadline | undefined;
  readonly #core: Core;
  readonly #owner: TimeoutOwner;
  /** It is missing while the timeout is paused. */
  #startedAt: number | undefined;
  #isExtended = false;

  constructor(core: Core, length: number | false, owner: TimeoutOwner) {
    this.#core = core;
    this.length = length;
    this.#owner = owner;
  }

  elapsed(now: number): number {
    return Math.max(now - (this.#startedAt ?? now), 0);
  }

  /** Starts it afresh. */
  start(now: number): void {
    if (this.#startedAt !== undefined) this.stop();
    this.#startedAt = now;
    this.#isExtended = false;
    // One that never runs out is added too, since stalls are detected only while a deadline is pending.
    this.at = this.length === false ? Infinity : now + this.length;
    this.#core.deadlines.add(this, this.length === this.#core.settings.timeout, now);
  }

  /** As `stop`, and no time counts as elapsed until the next `start`. */
  pause(): void {
    this.stop();
    this.#startedAt = undefined;
  }

  stop(): void {
    this.at = Infinity;
    this.#core.deadlines.remove(this);
  }

  /** After a stall of this process, the answer may be waiting to be read. So the timeout is extended, once. */
  expire(now: number): void {
    if (now < this.at) return;
    const { clock, deadlines, name } = this.#core;
    const length = this.length as number;
    const stall = this.#isExtended ? 0 : longestStall(clock, this.at - length);
    this.stop();
    if (stall === 0) {
      this.#owner.timedOut(new CallTimeoutError(name, length));
      return;
    }
    this.#isExtended = true;
    this.at = now + Math.min(stall, length);
    deadlines.add(this, false, now);
  }
}

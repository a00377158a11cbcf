import { Alarm } from '../../support/alarm.js';
import { Attempt } from '../attempt/attempt.js';
import type { Core } from '../core.js';
import { CircuitBusyError, type Refusal } from '../errors.js';
import { type Decision, decide, refusalFor, refuse } from './decide.js';
import { checkHealth } from './health-check.js';
import { Line } from './line.js';
import type { Request } from './request.js';

/** The most callers of `wait` and `whenAdmitting` at once. */
export const MOST_WAITERS = 100_000;

/** How far ahead a timer is set that has only to keep the process alive. */
const A_DAY = 86_400_000;

/** Whether a live call may wait in place of this refusal: for the pacer in a ramp, or for any place with `limit.waiting`. */
export function mayWaitFor(core: Core, request: Request, refusal: Refusal): boolean {
  return mayWaitForPacer(core, request, refusal) || (core.settings.limit.waiting > 0 && isForLackOfPlace(refusal));
}

function mayWaitForPacer({ pacerRefusals }: Core, { isDeferrable }: Request, refusal: Refusal): boolean {
  return refusal === pacerRefusals?.briefly && !isDeferrable;
}

function isForLackOfPlace(refusal: Refusal): boolean {
  return refusal instanceof CircuitBusyError && refusal.retryAfter === 0;
}

export function waitersOf(core: Core): Waiters {
  core.waiters ??= new Waiters(core);
  return core.waiters;
}

/** Everyone who waits at one circuit, and the one timer that wakes them. It leaves the core when nobody waits. */
export class Waiters {
  readonly #core: Core;
  /** Live calls. They wait for a place, but not for an outage to end. */
  readonly #live: Line<Decision>;
  /** Calls with `wait`. */
  readonly #patient: Line<Decision>;
  /** Callers of `whenAdmitting`. */
  readonly #watchers: Line<true>;
  readonly #alarm: Alarm;
  #isServing = false;
  #isServingDue = false;

  constructor(core: Core) {
    const wake = (): void => core.waiters?.serve();
    this.#core = core;
    this.#alarm = new Alarm(core.clock, wake);
    this.#live = new Line(core.clock, wake);
    this.#patient = new Line(core.clock, wake);
    this.#watchers = new Line(core.clock, wake);
  }

  /** How many wait, without the replays, which have nobody behind them who wants an answer. */
  get callers(): number {
    return this.#size() - this.#patient.inBackground;
  }

  get isAnyInLine(): boolean {
    return this.#live.size + this.#patient.size > 0;
  }

  /** Why one more patient caller or watcher cannot join. */
  refusal(): CircuitBusyError | undefined {
    if (this.callers - this.#live.size < MOST_WAITERS) return undefined;
    return new CircuitBusyError(this.#core.name, `${MOST_WAITERS} callers are waiting already`);
  }

  /** Gives nothing if the call may not wait after all. `refusal` is what it would have got in place of a wait. */
  joinLive(request: Request, refusal: Refusal, now: number): Promise<Decision> | undefined {
    const core = this.#core;
    if (this.#live.size < core.settings.limit.waiting) return this.#joined(this.#live.join(request));

    if (!mayWaitForPacer(core, request, refusal) || this.#live.size >= MOST_WAITERS) return undefined;
    const { liveWait } = core.pacer;
    const whenOverdue = (): Refusal => {
      liveWait.ranOut(core.clock.now());
      return refuse(core, refusal);
    };
    const longest = Math.min(liveWait.longest(now), (request.timeout ?? core.settings.timeout) || Infinity);
    return this.#joined(this.#live.join(request, longest, whenOverdue));
  }

  joinPatient(request: Request): Promise<Decision> {
    const wait = typeof request.wait === 'number' ? request.wait : Infinity;
    return this.#joined(this.#patient.join(request, wait, () => refuse(this.#core, this.#whyOverdue(request))));
  }

  watch(request: Request): Promise<true> {
    return this.#joined(this.#watchers.join(request));
  }

  /** Gives waiting callers the places that are free, or the news that the circuit has opened. */
  serve(): void {
    // A listener that hears of a waiter's refusal may change the circuit, and so call this again from inside.
    this.#isServingDue = true;
    if (this.#isServing) return;
    const core = this.#core;
    const now = core.clock.now();
    this.#isServing = true;
    // Listeners hear of what time has changed first. One that sent a waiter away in mid-decision would strand its place.
    core.breaker.refresh(now);
    while (this.#isServingDue) {
      this.#isServingDue = false;
      this.#serveEachLine(now);
    }
    this.#isServing = false;

    if (this.#size() === 0) {
      this.#alarm.clear();
      core.waiters = undefined;
      return;
    }
    this.#setAlarm(now);
    if (core.breaker.passage(now, false, true) === 'check') void checkHealth(core, now);
  }

  rejectAll(error: unknown): void {
    for (const line of [this.#live, this.#patient, this.#watchers]) line.rejectAll(error);
    this.serve();
  }

  #size(): number {
    return this.#live.size + this.#patient.size + this.#watchers.size;
  }

  #joined<T>(answer: Promise<T>): Promise<T> {
    this.serve();
    return answer;
  }

  /** Live calls go first, unless the patient ones would starve. */
  #serveEachLine(now: number): void {
    const core = this.#core;
    const decideOn = (request: Request): Decision =>
      decide(core, request, core.breaker.passage(now, false, request.needsHealthCheck), now);
    const admitPatient = (request: Request): Attempt | undefined => {
      const decision = decideOn(request);
      return decision instanceof Attempt ? decision : undefined;
    };
    if (core.pacer.owesTurn) this.#patient.serve(admitPatient);
    this.#live.serve((request) => {
      const decision = decideOn(request);
      if (decision instanceof Attempt) return decision;
      return isForLackOfPlace(decision) ? undefined : refuse(core, decision);
    });
    if (this.#live.size > 0) {
      if (this.#patient.size > 0) core.pacer.passOver(now);
      return;
    }
    this.#patient.serve(admitPatient);
    if (core.breaker.maySkipCheck(now)) this.#patient.serve(admitPatient, (request) => request.needsHealthCheck);
    this.#watchers.serve(() => !refusalFor(core, 'watcher', core.breaker.passage(now, false), now) || undefined);
  }

  /** Sets the alarm for when time alone may next change a decision. */
  #setAlarm(now: number): void {
    const { breaker, limit, pacer } = this.#core;
    const nextChance = Math.min(breaker.nextChance(now), limit.nextChance(now), pacer.nextChance(now));
    this.#alarm.keepAlive(this.callers > 0);
    this.#alarm.set(Math.min(nextChance, this.callers > this.#live.size ? now + A_DAY : Infinity), now);
  }

  #whyOverdue({ wait }: Request): Refusal {
    const { breaker, name } = this.#core;
    if (breaker.visible !== 'closed') return breaker.refusal();
    return new CircuitBusyError(name, `no place came free within ${wait} ms`);
  }
}

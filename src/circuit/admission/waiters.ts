import { Alarm } from '../../support/alarm.js';
import type { Attempt } from '../attempt/attempt.js';
import { CircuitBusyError, isRefusal, type Refusal } from '../errors.js';
import type { Wiring } from '../wiring.js';
import { Line, type Request } from './line.js';

/** The most callers of `wait` and `whenAdmitting` at once. */
const MOST_WAITERS = 100_000;

/** How far ahead a timer is set that has only to keep the process alive. */
const A_DAY = 86_400_000;

export type Decision = Attempt | Refusal;

/** What waiters need of whoever admits them. */
export interface Gate {
  decide(request: Request, now: number): Decision;
  hasRoom(now: number): boolean;
  /** Whether patient callers would starve, unless they had the next place. */
  owesTurn(): boolean;
  /** Counts a refusal that a caller is about to get. */
  refuse(refusal: Refusal): Refusal;
  /** When time alone may next change a decision. */
  nextChance(now: number): number;
  /** Asks for `serve` to be called. */
  wake(): void;
}

/** Everyone who waits at one circuit, and the one timer that wakes them. */
export class Waiters {
  /** Live calls, by `limit.waiting`. They wait for a place, but not for an outage to end. */
  readonly live: Line<Decision>;
  /** Calls with `wait`. */
  readonly patient: Line<Decision>;
  /** Callers of `whenAdmitting`. */
  readonly watchers: Line<true>;
  readonly #name: string;
  readonly #gate: Gate;
  readonly #alarm: Alarm;
  #isServing = false;
  #isServingDue = false;

  constructor({ name, clock }: Wiring, gate: Gate) {
    this.#name = name;
    this.#gate = gate;
    this.#alarm = new Alarm(clock, gate.wake);
    this.live = new Line(clock, gate.wake);
    this.patient = new Line(clock, gate.wake);
    this.watchers = new Line(clock, gate.wake);
  }

  get size(): number {
    return this.live.size + this.patient.size + this.watchers.size;
  }

  /** Those with someone behind them who wants an answer. */
  get callers(): number {
    return this.size - this.patient.inBackground;
  }

  get isAnyInLine(): boolean {
    return this.live.size + this.patient.size > 0;
  }

  /** Why one more patient caller or watcher cannot join. */
  refusal(): CircuitBusyError | undefined {
    if (this.callers - this.live.size < MOST_WAITERS) return undefined;
    return new CircuitBusyError(this.#name, `${MOST_WAITERS} callers are waiting already`);
  }

  /** A listener that hears of a waiter's refusal may change the circuit, and so ask for the waiters to be served. */
  serveAgainIfServing(): boolean {
    this.#isServingDue = true;
    return this.#isServing;
  }

  serve(now: number): void {
    this.#isServing = true;
    do {
      this.#isServingDue = false;
      this.#serveEachLine(now);
    } while (this.#isServingDue);
    this.#isServing = false;
  }

  rejectAll(error: unknown): void {
    for (const line of [this.live, this.patient, this.watchers]) line.rejectAll(error);
  }

  /** Live calls go first, unless patient ones are owed a turn. */
  #serveEachLine(now: number): void {
    const gate = this.#gate;
    const admitPatient = (request: Request): Attempt | undefined => {
      const decision = gate.decide(request, now);
      return isRefusal(decision) ? undefined : decision;
    };
    if (gate.owesTurn()) this.patient.serve(admitPatient);
    this.live.serve((request) => {
      const decision = gate.decide(request, now);
      if (decision instanceof CircuitBusyError) return undefined;
      return isRefusal(decision) ? gate.refuse(decision) : decision;
    });
    this.patient.serve(admitPatient);
    this.watchers.serve(() => gate.hasRoom(now) || undefined);

    if (this.size === 0) {
      this.#alarm.clear();
      return;
    }
    this.#alarm.keepAlive(this.callers > 0);
    this.#alarm.set(Math.min(gate.nextChance(now), this.callers > this.live.size ? now + A_DAY : Infinity), now);
  }
}

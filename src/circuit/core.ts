import type { Verdict } from '../breaker/verdict.js';
import { Pacer } from '../pacer/pacer.js';
import type { Clock } from '../support/clock.js';
import { Emitter } from '../support/emitter.js';
import { Breaker } from './admission/breaker.js';
import { Limit } from './admission/limit.js';
import type { Operations } from './admission/operations.js';
import { type PacerRefusals, pacerRules } from './admission/pacing.js';
import type { Waiters } from './admission/waiters.js';
import { Deadlines } from './attempt/deadlines.js';
import type { HeldBack } from './attempt/open-body.js';
import type { Observer } from './attempt/result.js';
import { CIRCUIT_EVENTS, type CircuitEvents } from './events.js';
import type { Flights } from './layers/coalesce.js';
import type { Hedges } from './layers/hedge.js';
import type { Retries } from './layers/retry.js';
import type { StaleAnswers } from './layers/stale.js';
import type { Settings } from './settings.js';

/** The key under which a `Circuit` keeps its core. The linter lets only `circuit/` import it. */
export const CORE = Symbol('core');

/**
 * The state of one circuit. The steps of a call are functions over it; `call.ts` lists them.
 * A part that may be missing is made when it is first needed, so that an idle circuit has no timer and little heap.
 */
export class Core {
  readonly name: string;
  readonly clock: Clock;
  readonly events: Emitter<CircuitEvents>;
  /** `configure` replaces them, so no part keeps a copy. */
  settings: Settings;
  readonly breaker: Breaker;
  readonly limit: Limit;
  readonly totals: Record<Verdict | 'refused', number> = {
    success: 0,
    failure: 0,
    throttled: 0,
    ignore: 0,
    refused: 0,
  };
  pacerRefusals: PacerRefusals | undefined;
  /** The successes of open bodies, oldest first. */
  heldBack: Set<HeldBack> | undefined;
  waiters: Waiters | undefined;
  operations: Operations | undefined;
  retries: Retries | undefined;
  hedges: Hedges | undefined;
  flights: Flights | undefined;
  staleAnswers: StaleAnswers | undefined;
  observers: readonly Observer[] | undefined;
  /** How many backlogs replay through the circuit. */
  backgroundCallers = 0;
  /** When a stall of this process was last reported. */
  reportedStallAt: number | undefined;
  isDisposed = false;
  #pacer: Pacer | undefined;
  #deadlines: Deadlines | undefined;

  constructor(name: string, settings: Settings, group: Emitter<CircuitEvents> | undefined) {
    this.name = name;
    this.clock = settings.clock;
    this.events = new Emitter(name, CIRCUIT_EVENTS, group);
    this.settings = settings;
    this.breaker = new Breaker(this);
    this.limit = new Limit(this);
  }

  get pacer(): Pacer {
    this.#pacer ??= new Pacer(pacerRules(this.settings));
    return this.#pacer;
  }

  get deadlines(): Deadlines {
    return this.#deadlines ?? this.#startDeadlines();
  }

  /**
   * The time at which a call starts or ends. Reading the clock is an eighth of what a call costs, so while nothing goes
   * by a call's exact time or duration, this is a reading from the last 20 ms. That is enough to count a success.
   */
  callTime(): number {
    const { time } = this.deadlines;
    const { trip, limit } = this.settings;
    const isTimed = this.waiters || trip.slow || limit.rate || this.events.isHeard('call');
    if (isTimed || !this.breaker.isClosedWithoutHold) return time.exact();
    const now = time.rough();
    return this.pacer.needsTime(now) ? time.exact() : now;
  }

  /** Drops the timers that a busy circuit keeps between calls. */
  stopIdleTimers(): void {
    this.#deadlines?.stopIfIdle();
  }

  #startDeadlines(): Deadlines {
    this.#deadlines = new Deadlines(this.clock, () => {
      this.#deadlines = undefined;
    });
    return this.#deadlines;
  }
}

import type { Verdict } from '../breaker/verdict.js';
import type { Lane } from '../pacer/paced-call.js';
import { Pacer } from '../pacer/pacer.js';
import { type Clock, isRealTime } from '../support/clock.js';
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

/** The 20 ms by which a timeout may be late are at most 1% of this. */
const LONG_TIMEOUT = 2_000;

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
   * A reading of the clock from the last 20 ms, if that will do as the start of a call. Reading the clock is a quarter of
   * what a call costs. A test's clock is always read, and so is any clock for a short timeout or a call's own.
   */
  roughStart(timeout: number | false, lane: Lane): number | undefined {
    const mayBeLate = timeout === false || (timeout === this.settings.timeout && timeout >= LONG_TIMEOUT);
    const now = mayBeLate && isRealTime(this.clock) ? this.#roughTime() : undefined;
    return now === undefined || this.pacer.needsTime(lane, this.limit.running + 1, now) ? undefined : now;
  }

  /** The time at which a served call ends, for one that the pacer does not time. */
  endTime(): number {
    return this.#roughTime() ?? this.deadlines.time.exact();
  }

  /** Drops the timers that a busy circuit keeps between calls. */
  stopIdleTimers(): void {
    this.#deadlines?.stopIfIdle();
  }

  /** There is none while something goes by each call's exact time or duration. */
  #roughTime(): number | undefined {
    const { trip, limit } = this.settings;
    const isTimed = this.waiters || trip.slow || limit.rate || this.events.isHeard('call');
    return isTimed || !this.breaker.isClosedWithoutHold ? undefined : this.deadlines.time.rough();
  }

  #startDeadlines(): Deadlines {
    this.#deadlines = new Deadlines(this.clock, () => {
      this.#deadlines = undefined;
    });
    return this.#deadlines;
  }
}

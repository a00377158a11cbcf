import type { Verdict } from '../breaker/verdict.js';
import type { Clock } from '../support/clock.js';
import { Deadlines } from '../support/deadlines.js';
import { Emitter } from '../support/emitter.js';
import { Sleeps } from '../support/sleeps.js';
import type { Refusal } from './errors.js';
import { CIRCUIT_EVENTS, type CircuitEvents } from './events.js';
import { Gates, type GatesOwner } from './gates/gates.js';
import { Queue, type QueueOwner } from './queue.js';
import type { Observer } from './result.js';
import type { Settings } from './settings.js';

/** The key under which a `Circuit` keeps its core. The linter lets only `circuit/` import it. */
export const CORE = Symbol('core');

/** Makes the attempts that a circuit makes by itself. Attempts build on the core, so it is given these from above. */
export interface HealthChecks {
  check(core: Core, now: number): Promise<void>;
  reportIfWrong(core: Core): Promise<void>;
}

/**
 * What the calls of one circuit share: its settings, its gates and its queue. `call.ts` lists the steps of a call.
 * A part that not every circuit needs is made on first use, so that an idle circuit has no timer and little heap.
 */
export class Core implements GatesOwner, QueueOwner {
  readonly name: string;
  readonly clock: Clock;
  readonly events: Emitter<CircuitEvents>;
  settings: Settings;
  readonly gates: Gates;
  readonly totals: Record<Verdict | 'refused', number> = {
    success: 0,
    failure: 0,
    throttled: 0,
    ignore: 0,
    refused: 0,
  };
  observers: readonly Observer[] | undefined;
  /** How many backlogs replay through the circuit. */
  backgroundCallers = 0;
  /** When a stall of this process was last reported. */
  reportedStallAt = -Infinity;
  isDisposed = false;
  readonly #healthChecks: HealthChecks;
  #queue: Queue | undefined;
  #deadlines: Deadlines | undefined;
  #sleeps: Sleeps | undefined;

  constructor(name: string, settings: Settings, healthChecks: HealthChecks, group?: Emitter<CircuitEvents>) {
    this.name = name;
    this.clock = settings.clock;
    this.events = new Emitter(name, CIRCUIT_EVENTS, group);
    this.settings = settings;
    this.#healthChecks = healthChecks;
    this.gates = new Gates(this);
  }

  get queue(): Queue {
    this.#queue ??= new Queue(this.gates, this);
    return this.#queue;
  }

  /** The queue, if anyone waits in it. */
  get waiting(): Queue | undefined {
    return this.#queue?.size ? this.#queue : undefined;
  }

  get deadlines(): Deadlines {
    this.#deadlines ??= new Deadlines(this.clock, { isForCalls: true });
    return this.#deadlines;
  }

  /** The waits between a call's attempts. */
  get sleeps(): Sleeps {
    this.#sleeps ??= new Sleeps();
    return this.#sleeps;
  }

  get isWorkWaiting(): boolean {
    return this.waiting !== undefined || this.backgroundCallers > 0;
  }

  get hasCallersInLine(): boolean {
    return this.waiting?.hasCallersInLine === true;
  }

  /** Gives waiting calls the places that are free. */
  wake(): void {
    this.waiting?.serve();
    if (this.isDisposed) this.#deadlines?.stopIfIdle();
  }

  /** Counts and announces a refusal that a caller is about to get. */
  refuse(refusal: Refusal): Refusal {
    this.totals.refused++;
    this.events.emit('refusal', refusal);
    return refusal;
  }

  checkHealth(now: number): Promise<void> {
    return this.#healthChecks.check(this, now);
  }

  closedWithoutCheck(): void {
    void this.#healthChecks.reportIfWrong(this);
  }

  /** Gives `error` to the calls that wait, and ends the waits between attempts. */
  dispose(error: unknown): void {
    this.isDisposed = true;
    this.waiting?.rejectAll(error);
    this.#sleeps?.wakeAll();
    this.gates.operations = undefined;
    this.#deadlines?.stopIfIdle();
  }
}

/** Keeps a layer's state for each circuit. It is made on first use, and lasts as long as the circuit. */
export function perCircuit<State>(create: (core: Core) => State): (core: Core) => State {
  const states = new WeakMap<Core, State>();
  return (core) => {
    let state = states.get(core);
    if (state === undefined) {
      state = create(core);
      states.set(core, state);
    }
    return state;
  };
}

import type { CallContext, CallOptions } from 'recloser';
import { createQuota, overQuota, type Quota, type QuotaTraits } from './quota.js';
import { logNormal } from './random.js';
import { type Scheduler, SharedProcessor, WorkerQueue } from './schedulers.js';
import type { World } from './world.js';

/** What kind of service it is. Times are milliseconds. */
export interface Traits {
  workers: number;
  /** The mean time that a warm worker takes for a call. */
  latency: number;
  /** The sigma of that time, which is log-normal. */
  spread: number;
  /** The share of its workers that it starts with. */
  coldShare: number;
  /** How many times slower they are at first. */
  coldSlowdown: number;
  warmUp: number;
  /** With a status, it never queues: a call that finds no free worker gets that status. Else it crashes when flooded. */
  shedsWith?: number;
  /** The share of calls that fail whatever the load. */
  failing?: number;
  /** The share of calls that are never answered. */
  hanging?: number;
  /** The share of calls that hit a cache, and take a fiftieth as long as the others. */
  cached?: number;
  /** The share of calls that hit a cache in front of the workers, and so never queue. `latency` counts them as free. */
  cachedInFront?: number;
  /** The kinds of call that callers make, and name. The mean of their costs is 1. */
  operations?: readonly Operation[];
  /** It slows all of its calls down, in place of queueing some. It still crashes when flooded. */
  sharesProcessor?: boolean;
  /** This share of calls gets the status at once, whatever the load. */
  turnsAway?: { share: number; status: number };
  quota?: QuotaTraits;
}

/** A service that has a worker for every call, and is never cold. */
export const UNLIMITED = { workers: Infinity, coldShare: 1, coldSlowdown: 1, warmUp: 1 };

export interface Operation {
  /** Its share of the calls. */
  share: number;
  /** The time that it takes, as a multiple of the service's `latency`. */
  cost: number;
  /** What its callers tell their circuit. */
  options?: CallOptions<void>;
}

export type Outage = 'reset' | '503' | 'hang' | 'refused';

/** It crashes when it holds this many calls for each worker, and another comes. */
export const FLOOD = 4;
const RESTART_TIME = 2_000;
const CACHE_SPEEDUP = 50;
/** How long an error takes to come back. */
const ERROR_TIME = 1;

const RESET = new Error('connection reset');
const REFUSED = Object.assign(new Error('connection refused'), { code: 'ECONNREFUSED' });
const OUTAGE_ERRORS = { reset: RESET, refused: REFUSED, 503: { status: 503 } };

const ONLY_OPERATION: Operation = { share: 1, cost: 1 };

interface Call {
  readonly cost: number;
  resolve(): void;
  reject(error: unknown): void;
}

/** Workers that come back from an outage few and slow. */
export class Service {
  readonly traits: Traits;
  readonly quota: Quota | undefined;
  crashes = 0;
  /** The calls that have reached it since its first outage ended, and those of them that it did not take. */
  readonly sinceReturn = { calls: 0, turnedAway: 0 };
  readonly #world: World;
  readonly #scheduler: Scheduler<Call>;
  readonly #hung = new Set<Call>();
  #outage: Outage | undefined;
  #startedAt = -Infinity;

  constructor(world: World, traits: Traits) {
    this.#world = world;
    this.traits = { ...traits };
    this.quota = traits.quota && createQuota(traits.quota);
    this.#scheduler = new (traits.sharesProcessor ? SharedProcessor : WorkerQueue)<Call>(world, {
      workers: () => this.#workers(this.#age),
      timeFor: ({ cost }) => cost * this.#drawTime(),
      finish: (call) => this.#finish(call),
    });
  }

  /** The calls that it is working on or has queued. */
  get held(): number {
    return this.#scheduler.held;
  }

  /** The calls a millisecond that it can serve, `age` after a start. */
  capacity(age: number): number {
    const { failing = 0, quota } = this.traits;
    const ofWorkers = this.#workers(age) / this.#latency(age);
    return Math.min(ofWorkers, (quota?.perSecond ?? Infinity) / 1_000) * (1 - failing);
  }

  /** Draws what a caller asks for next. */
  drawOperation(): Operation {
    const { operations } = this.traits;
    if (!operations) return ONLY_OPERATION;
    let rest = this.#world.random();
    for (const operation of operations) {
      rest -= operation.share;
      if (rest < 0) return operation;
    }
    return operations.at(-1) as Operation;
  }

  call(context: CallContext, { cost }: Operation = ONLY_OPERATION): Promise<void> {
    return new Promise((resolve, reject) => {
      const call = { cost, resolve, reject };
      const { hanging = 0, cachedInFront } = this.traits;
      const hasReturned = this.#startedAt > -Infinity;
      if (hasReturned) this.sinceReturn.calls++;

      if (this.#outage === 'hang' || this.#world.random() < hanging) {
        this.#hung.add(call);
        context.signal.addEventListener('abort', () => this.#hung.delete(call) && reject(RESET));
        return;
      }
      const error = this.#outage ? OUTAGE_ERRORS[this.#outage] : this.#reasonToTurnAway();
      if (error) {
        if (hasReturned) this.sinceReturn.turnedAway++;
        this.#fail(call, error);
      } else if (cachedInFront && this.#world.random() < cachedInFront) {
        this.#world.after(this.#drawTime() / CACHE_SPEEDUP, () => this.#finish(call));
      } else if (this.held >= FLOOD * this.#workers(this.#age)) {
        this.#crash();
        this.#fail(call, RESET);
      } else {
        this.#scheduler.add(call);
      }
    });
  }

  goDown(outage: Outage, length: number): void {
    this.#outage = outage;
    for (const call of this.#scheduler.clear()) {
      if (outage === 'hang') this.#hung.add(call);
      else this.#fail(call, RESET);
    }
    this.#world.after(length, () => {
      for (const call of this.#hung) this.#fail(call, RESET);
      this.#hung.clear();
      this.#outage = undefined;
      this.#startedAt = this.#world.now;
    });
  }

  get #age(): number {
    return this.#world.now - this.#startedAt;
  }

  #coldness(age: number): number {
    return Math.max(1 - age / this.traits.warmUp, 0);
  }

  #workers(age: number): number {
    const { workers, coldShare } = this.traits;
    return Math.max(Math.floor(workers * (1 - (1 - coldShare) * this.#coldness(age))), 1);
  }

  #latency(age: number): number {
    const { latency, coldSlowdown } = this.traits;
    return latency * (1 + (coldSlowdown - 1) * this.#coldness(age));
  }

  #crash(): void {
    this.crashes++;
    this.goDown('reset', RESTART_TIME);
  }

  #reasonToTurnAway(): object | undefined {
    const { shedsWith, turnsAway, quota } = this.traits;
    if (turnsAway && this.#world.random() < turnsAway.share) return { status: turnsAway.status };
    if (shedsWith && this.held >= this.#workers(this.#age)) return { status: shedsWith };
    const wait = this.quota?.take(this.#world.now);
    return quota && wait ? overQuota(quota, wait) : undefined;
  }

  #drawTime(): number {
    const { random } = this.#world;
    const { spread, cached = 0, cachedInFront = 0 } = this.traits;
    const uncached = this.#latency(this.#age) / (1 - cached + cached / CACHE_SPEEDUP) / (1 - cachedInFront);
    return (random() < cached ? uncached / CACHE_SPEEDUP : uncached) * logNormal(random, spread);
  }

  #finish(call: Call): void {
    if (this.#world.random() < (this.traits.failing ?? 0)) this.#fail(call, { status: 500 });
    else this.#world.whenAwake(call.resolve);
  }

  #fail(call: Call, error: unknown): void {
    this.#world.after(ERROR_TIME, () => this.#world.whenAwake(() => call.reject(error)));
  }
}

import type { CallContext } from 'recloser';
import { logNormal } from './random.js';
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
}

export type Outage = 'reset' | '503' | 'hang';

/** It crashes when it holds this many calls for each worker, and another comes. */
export const FLOOD = 4;
const RESTART_TIME = 2_000;
const CACHE_SPEEDUP = 50;
/** How long an error takes to come back. */
const ERROR_TIME = 1;

const RESET = new Error('connection reset');

interface Call {
  resolve(): void;
  reject(error: unknown): void;
}

/** Workers behind one queue, that come back from an outage few and slow. */
export class Service {
  readonly traits: Traits;
  crashes = 0;
  readonly #world: World;
  readonly #working = new Set<Call>();
  readonly #queue: Call[] = [];
  readonly #hung = new Set<Call>();
  #outage: Outage | undefined;
  #startedAt = -Infinity;

  constructor(world: World, traits: Traits) {
    this.#world = world;
    this.traits = { ...traits };
  }

  /** The calls that it is working on or has queued. */
  get held(): number {
    return this.#working.size + this.#queue.length;
  }

  /** The calls a millisecond that it can serve, `age` after a start. */
  capacity(age: number): number {
    return (this.#workers(age) / this.#latency(age)) * (1 - (this.traits.failing ?? 0));
  }

  call(context: CallContext): Promise<void> {
    return new Promise((resolve, reject) => {
      const call = { resolve, reject };
      const { shedsWith, hanging = 0 } = this.traits;
      const workers = this.#workers(this.#age);

      if (this.#outage === 'hang' || this.#world.random() < hanging) {
        this.#hung.add(call);
        context.signal.addEventListener('abort', () => this.#hung.delete(call) && reject(RESET));
      } else if (this.#outage) {
        this.#fail(call, this.#outage === '503' ? { status: 503 } : RESET);
      } else if (shedsWith && this.held >= workers) {
        this.#fail(call, { status: shedsWith });
      } else {
        this.#queue.push(call);
        if (this.held > FLOOD * workers) this.#crash();
        else this.#dispatch();
      }
    });
  }

  goDown(outage: Outage, length: number): void {
    this.#outage = outage;
    for (const call of [...this.#working, ...this.#queue.splice(0)]) {
      if (outage === 'hang') this.#hung.add(call);
      else this.#fail(call, RESET);
    }
    this.#working.clear();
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

  #dispatch(): void {
    while (this.#queue.length > 0 && this.#working.size < this.#workers(this.#age)) {
      const call = this.#queue.shift() as Call;
      this.#working.add(call);
      this.#world.after(this.#drawTime(), () => this.#finish(call));
    }
  }

  #drawTime(): number {
    const { random } = this.#world;
    const { spread, cached = 0 } = this.traits;
    const uncached = this.#latency(this.#age) / (1 - cached + cached / CACHE_SPEEDUP);
    return (random() < cached ? uncached / CACHE_SPEEDUP : uncached) * logNormal(random, spread);
  }

  #finish(call: Call): void {
    if (!this.#working.delete(call)) return;
    if (this.#world.random() < (this.traits.failing ?? 0)) this.#fail(call, { status: 500 });
    else this.#world.whenAwake(call.resolve);
    this.#dispatch();
  }

  #fail(call: Call, error: unknown): void {
    this.#world.after(ERROR_TIME, () => this.#world.whenAwake(() => call.reject(error)));
  }
}

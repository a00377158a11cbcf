import { type Circuit, type CircuitOptions, type Clock, createCircuit } from 'recloser';
import { Heap } from './heap.js';
import { exponential, type Random, seeded } from './random.js';

export interface Timer {
  readonly at: number;
  /** Timers for the same moment fire in the order in which they were set. */
  readonly order: number;
  /** A cancelled timer has none. It stays in the heap until its time comes. */
  callback: (() => void) | undefined;
}

const SETTLED = Promise.resolve();

/** Virtual time and seeded chance, in which real circuits run. Unlike a manual clock's, its timers await promises. */
export class World {
  now = 0;
  readonly random: Random;
  readonly #timers = new Heap<Timer>();
  #timersSet = 0;
  #frozenUntil = 0;

  constructor(seed: number) {
    this.random = seeded(seed);
  }

  circuit(options: Partial<CircuitOptions> = {}): Circuit {
    const clock: Clock = {
      now: () => this.now,
      random: this.random,
      setTimeout: (callback, ms) => this.after(ms, callback),
      clearTimeout: (handle) => this.cancel(handle as Timer | undefined),
    };
    return createCircuit({ name: 'simulated', clock, ...options });
  }

  after(ms: number, callback: () => void): Timer {
    const timer = { at: this.now + ms, order: this.#timersSet++, callback };
    this.#timers.push(timer);
    return timer;
  }

  cancel(timer: Timer | undefined): void {
    if (timer) timer.callback = undefined;
  }

  /** Stops the callers' event loop. The service works on. */
  freeze(ms: number): void {
    this.#frozenUntil = this.now + ms;
  }

  /** Runs `callback` in the callers' process: at once, unless that is frozen. */
  whenAwake(callback: () => void): void {
    if (this.now >= this.#frozenUntil) callback();
    else this.after(this.#frozenUntil - this.now, callback);
  }

  /** Calls `arrive` for ever, at even gaps or as a Poisson process. */
  stream(perMs: number, isPoisson: boolean, arrive: () => void): void {
    const schedule = (): Timer => this.after((isPoisson ? exponential(this.random) : 1) / perMs, fire);
    const fire = (): void => {
      schedule();
      this.whenAwake(arrive);
    };
    schedule();
  }

  async runFor(ms: number): Promise<void> {
    let isOver = false;
    this.after(ms, () => {
      isOver = true;
    });
    await this.runUntil(() => isOver);
  }

  /**
   * Moves from timer to timer, letting every promise settle in between. A tick that is queued from a microtask runs once
   * no microtask is left, so the whole run takes no turn of the event loop.
   */
  runUntil(isOver: () => boolean): Promise<void> {
    return new Promise((resolve) => {
      const queueStep = (): void => process.nextTick(step);
      const step = (): void => {
        if (isOver() || !this.#fireNext()) resolve();
        else void SETTLED.then(queueStep);
      };
      void SETTLED.then(queueStep);
    });
  }

  #fireNext(): boolean {
    for (let timer = this.#timers.pop(); timer; timer = this.#timers.pop()) {
      if (!timer.callback) continue;
      this.now = timer.at;
      timer.callback();
      return true;
    }
    return false;
  }
}

import { type Circuit, type CircuitOptions, type Clock, createCircuit } from 'recloser';
import { exponential, type Random, seeded } from './random.js';

interface Timer {
  readonly at: number;
  readonly callback: () => void;
}

/** Virtual time and seeded chance, in which real circuits run. Unlike a manual clock's, its timers await promises. */
export class World {
  now = 0;
  readonly random: Random;
  /** Sorted with the next to fire last. */
  readonly #timers: Timer[] = [];
  #frozenUntil = 0;

  constructor(seed: number) {
    this.random = seeded(seed);
  }

  circuit(options: Partial<CircuitOptions> = {}): Circuit {
    const clock: Clock = {
      now: () => this.now,
      random: this.random,
      setTimeout: (callback, ms) => this.after(ms, callback),
      clearTimeout: (handle) => {
        const index = this.#timers.lastIndexOf(handle as Timer);
        if (index >= 0) this.#timers.splice(index, 1);
      },
    };
    return createCircuit({ name: 'simulated', clock, ...options });
  }

  after(ms: number, callback: () => void): Timer {
    const timer = { at: this.now + ms, callback };
    this.#timers.splice(this.#timers.findLastIndex(({ at }) => at > timer.at) + 1, 0, timer);
    return timer;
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
    this.after((isPoisson ? exponential(this.random) : 1) / perMs, () => {
      this.stream(perMs, isPoisson, arrive);
      this.whenAwake(arrive);
    });
  }

  async runFor(ms: number): Promise<void> {
    let isOver = false;
    this.after(ms, () => {
      isOver = true;
    });
    await this.runUntil(() => isOver);
  }

  /** Moves from timer to timer, letting every promise settle in between. */
  async runUntil(isOver: () => boolean): Promise<void> {
    for (;;) {
      await new Promise((resolve) => process.nextTick(resolve));
      const timer = isOver() ? undefined : this.#timers.pop();
      if (!timer) return;
      this.now = timer.at;
      timer.callback();
    }
  }
}

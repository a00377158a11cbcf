import type { Caller } from './fleet-processes.js';
import type { World } from './world.js';

export interface Share {
  made: number;
  served: number;
}

/** Records what callers see after the service's return: the circuit's changes of state, and the fate of live calls. */
export class Tally {
  reopenings = 0;
  /** When the circuit first closed after the return. For a circuit that never opened, it is the return itself. */
  closedAt: number;
  /** Resolves when the circuit first closes after the return, or a second after the return if it has not opened. */
  readonly closed: Promise<void>;
  readonly #world: World;
  readonly #upAt: number;
  readonly #calls: { at: number; isServed: boolean }[] = [];
  #onClosed = (): void => {};
  #pending = 0;
  #isFinished = false;

  constructor(world: World, upAt: number) {
    this.#world = world;
    this.#upAt = upAt;
    this.closedAt = upAt;
    this.closed = new Promise((resolve) => {
      this.#onClosed = resolve;
    });
  }

  watch(circuit: Caller): void {
    let hasClosed = false;
    this.#world.after(this.#upAt + 1_000 - this.#world.now, () => {
      if (this.closedAt < Infinity) this.#onClosed();
    });
    circuit.on('state', ({ from, to }) => {
      if (this.#isFinished) return;
      if (hasClosed) {
        if (from === 'closed') this.reopenings++;
      } else if (to === 'closed' && this.#world.now > this.#upAt) {
        hasClosed = true;
        this.closedAt = this.#world.now;
        this.#onClosed();
      } else {
        this.closedAt = to === 'closed' ? this.#upAt : Infinity;
      }
    });
  }

  follow(call: Promise<unknown>): void {
    const at = this.#world.now;
    if (at < this.#upAt || this.#isFinished) return void call.catch(() => {});
    this.#pending++;
    call.then(
      () => this.#end(at, true),
      () => this.#end(at, false),
    );
  }

  #end(at: number, isServed: boolean): void {
    this.#pending--;
    this.#calls.push({ at, isServed });
  }

  /** Follows no more calls, and lets those end that are still in flight or waiting for a place, so that they count. */
  finish(): Promise<void> {
    this.#isFinished = true;
    return this.#world.runUntil(() => this.#pending === 0);
  }

  /** Counts the calls that were made at the chosen times. */
  share(counts: (at: number) => boolean): Share {
    const calls = this.#calls.filter(({ at }) => counts(at));
    return { made: calls.length, served: calls.filter(({ isServed }) => isServed).length };
  }
}

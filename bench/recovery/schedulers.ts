// The two ways in which a service divides its workers among the calls that it holds.
import { Heap } from './heap.js';
import type { Timer, World } from './world.js';

/** What a scheduler needs to know of its service. */
export interface Work<Call> {
  workers(): number;
  /** Draws the time that one worker needs for the call. */
  timeFor(call: Call): number;
  finish(call: Call): void;
}

export interface Scheduler<Call> {
  /** The calls that have been added, and have not finished. */
  readonly held: number;
  add(call: Call): void;
  /** Gives up all the calls that it holds, and returns them. */
  clear(): Call[];
}

/** Each worker takes one call at a time, and the other calls wait their turn. */
export class WorkerQueue<Call> implements Scheduler<Call> {
  readonly #world: World;
  readonly #work: Work<Call>;
  readonly #working = new Set<Call>();
  readonly #queue: Call[] = [];

  constructor(world: World, work: Work<Call>) {
    this.#world = world;
    this.#work = work;
  }

  get held(): number {
    return this.#working.size + this.#queue.length;
  }

  add(call: Call): void {
    this.#queue.push(call);
    this.#dispatch();
  }

  clear(): Call[] {
    const calls = [...this.#working, ...this.#queue.splice(0)];
    this.#working.clear();
    return calls;
  }

  #dispatch(): void {
    while (this.#queue.length > 0 && this.#working.size < this.#work.workers()) {
      const call = this.#queue.shift() as Call;
      this.#working.add(call);
      this.#world.after(this.#work.timeFor(call), () => {
        if (!this.#working.delete(call)) return;
        this.#work.finish(call);
        this.#dispatch();
      });
    }
  }
}

/** Every call starts at once, as with a thread for each. With twice as many calls as workers, each runs at half speed. */
export class SharedProcessor<Call> implements Scheduler<Call> {
  held = 0;
  readonly #world: World;
  readonly #work: Work<Call>;
  /** Each call finishes when `#progress` reaches its `at`. */
  readonly #calls = new Heap<{ at: number; order: number; call: Call }>();
  /** The work that a call would have received if it had been held from the start. */
  #progress = 0;
  #updatedAt = 0;
  #speed = 1;
  #added = 0;
  #timer: Timer | undefined;

  constructor(world: World, work: Work<Call>) {
    this.#world = world;
    this.#work = work;
  }

  add(call: Call): void {
    this.#advance();
    this.#calls.push({ at: this.#progress + this.#work.timeFor(call), order: this.#added++, call });
    this.held++;
    this.#schedule();
  }

  clear(): Call[] {
    const calls = [];
    for (let next = this.#calls.pop(); next; next = this.#calls.pop()) calls.push(next.call);
    this.held = 0;
    this.#schedule();
    return calls;
  }

  #advance(): void {
    this.#progress += (this.#world.now - this.#updatedAt) * this.#speed;
    this.#updatedAt = this.#world.now;
  }

  #schedule(): void {
    this.#world.cancel(this.#timer);
    const next = this.#calls.first;
    if (!next) return;
    this.#speed = Math.min(this.#work.workers() / this.held, 1);
    this.#timer = this.#world.after(Math.max(next.at - this.#progress, 0) / this.#speed, () => {
      this.#advance();
      this.#calls.pop();
      this.held--;
      this.#work.finish(next.call);
      this.#schedule();
    });
  }
}

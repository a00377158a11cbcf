// Node runs at most two of the system's look-ups at once, for the whole process, and cannot cancel one. A look-up that
// times out holds its thread for 10 s or more. Two such names would keep the stores and every other service from
// connecting, so the services' names take turns on one thread, and use the other only in two cases:
//
//   - The first thread has a name that is known to be slow. The quick names then go past it.
//   - A connection has no address until the answer comes, and its name is not known to be slow.
import { CANCELLED, type LookupAddress } from 'node:dns';
import type { Clock } from '../../index.js';

/** Gives a name's addresses, the preferred ones first. */
export type Resolver = (name: string) => Promise<readonly LookupAddress[]>;

const THREADS = 2;

/** A second is the shortest timeout that resolv.conf allows, so a look-up this long has probably met one. */
const SLOW = 1_000;

interface LookUp {
  readonly name: string;
  readonly answer: Promise<readonly LookupAddress[]>;
  /** How many callers want the answer. */
  callers: number;
  start(): void;
  cancel(): void;
}

const queues = new WeakMap<Resolver, LookUpQueue>();

/** Decides when each name is looked up. It holds at most one look-up for each name. */
export class LookUpQueue {
  readonly #resolve: Resolver;
  /** Both are by name, in the order of arrival. */
  readonly #waiting = new Map<string, LookUp>();
  readonly #running = new Map<string, LookUp>();
  /** The waiting look-ups that a connection cannot open without. */
  readonly #urgent = new Set<LookUp>();
  /** The names whose latest look-up was slow. */
  readonly #slow = new Set<string>();

  /** All who use a resolver share its threads, and so its queue. */
  static of(resolve: Resolver): LookUpQueue {
    const queue = queues.get(resolve) ?? new LookUpQueue(resolve);
    queues.set(resolve, queue);
    return queue;
  }

  private constructor(resolve: Resolver) {
    this.#resolve = resolve;
  }

  /** Looks `name` up in its turn, or joins the look-up that is under way. */
  lookUp(name: string, clock: Clock): Promise<readonly LookupAddress[]> {
    const lookUp = this.#running.get(name) ?? this.#waiting.get(name) ?? this.#add(name, clock);
    lookUp.callers += 1;
    this.#startNext();
    return lookUp.answer;
  }

  /** Says that a connection cannot open without the answer for `name`. */
  hurry(name: string): void {
    const lookUp = this.#waiting.get(name);
    if (lookUp === undefined || this.#slow.has(name)) return;
    this.#urgent.add(lookUp);
    this.#startNext();
  }

  /** Takes back a call of `lookUp`. One that nobody wants is not started, since it would keep the process from exiting. */
  withdraw(name: string): void {
    const lookUp = this.#waiting.get(name);
    if (lookUp === undefined || --lookUp.callers > 0) return;
    this.#remove(lookUp);
    lookUp.cancel();
  }

  #add(name: string, clock: Clock): LookUp {
    let actions!: Pick<LookUp, 'start' | 'cancel'>;
    const answer = new Promise<readonly LookupAddress[]>((resolve, reject) => {
      actions = {
        start: () => resolve(this.#run(name, clock)),
        cancel: () => reject(Object.assign(new Error(`The look-up of ${name} was cancelled`), { code: CANCELLED })),
      };
    });
    const lookUp = { name, answer, callers: 0, ...actions };
    this.#waiting.set(name, lookUp);
    return lookUp;
  }

  #remove(lookUp: LookUp): void {
    this.#waiting.delete(lookUp.name);
    this.#urgent.delete(lookUp);
  }

  #run(name: string, clock: Clock): Promise<readonly LookupAddress[]> {
    const startedAt = clock.now();
    return this.#resolve(name).finally(() => {
      if (clock.now() - startedAt >= SLOW) this.#slow.add(name);
      else this.#slow.delete(name);
      this.#running.delete(name);
      this.#startNext();
    });
  }

  #startNext(): void {
    for (let next = this.#next(); next !== undefined; next = this.#next()) {
      this.#remove(next);
      this.#running.set(next.name, next);
      next.start();
    }
  }

  #next(): LookUp | undefined {
    if (this.#running.size === THREADS) return undefined;
    const [urgent] = this.#urgent;
    if (urgent) return urgent;
    const [running] = this.#running.keys();
    if (running !== undefined && !this.#slow.has(running)) return undefined;
    for (const lookUp of this.#waiting.values()) {
      if (running === undefined || !this.#slow.has(lookUp.name)) return lookUp;
    }
    return undefined;
  }
}

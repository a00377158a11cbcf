import { setMaxListeners } from 'node:events';
import type { Circuit, CircuitOptions, Clock } from 'recloser';
import { memoryStore } from './memory-store.js';
import type { Timer, World } from './world.js';

/** What befalls the first process, which replays and so leads, or the store. Only a freeze ends. */
export type Mishap = 'the leader is killed' | 'the leader is frozen' | 'the leader is cut off' | 'the store is lost';

const FREEZE = 10_000;

/** The part of a circuit that a simulated caller uses. */
export type Caller = Pick<Circuit, 'run' | 'on'>;

/** The processes of a simulated fleet. While the first is stopped, the second takes over its traffic and its replay. */
export class Processes {
  readonly #world: World;
  readonly #options: Partial<CircuitOptions>;
  readonly #connect: ReturnType<typeof memoryStore>;
  readonly #circuits: Circuit[] = [];
  readonly #mayStop: boolean;
  #mishap: Mishap | undefined;
  #stoppedUntil = -Infinity;
  readonly #stopping = new AbortController();

  constructor(world: World, options: Partial<CircuitOptions>, mayStop: boolean) {
    this.#mayStop = mayStop;
    setMaxListeners(0, this.#stopping.signal);
    this.#world = world;
    this.#options = options;
    this.#connect = memoryStore(world);
  }

  start(): Caller {
    const isFirst = this.#circuits.length === 0;
    const isCutOff = (): boolean =>
      this.#mishap === 'the store is lost' ||
      (isFirst && (this.#mishap === 'the leader is cut off' || this.#isStopped()));
    const options = { ...this.#options, store: this.#connect(isCutOff), ...(isFirst && { clock: this.#clock() }) };
    const circuit = this.#world.circuit(options);
    this.#circuits.push(circuit);
    return isFirst && this.#mayStop
      ? { on: circuit.on.bind(circuit), run: this.#runInFirst as Circuit['run'] }
      : circuit;
  }

  suffer(mishap: Mishap): void {
    this.#mishap = mishap;
    if (mishap !== 'the leader is killed' && mishap !== 'the leader is frozen') return;
    this.#stoppedUntil = mishap === 'the leader is frozen' ? this.#world.now + FREEZE : Infinity;
    this.#stopping.abort();
  }

  #isStopped(): boolean {
    return this.#world.now < this.#stoppedUntil;
  }

  readonly #runInFirst = (...[action, options]: Parameters<Circuit['run']>): Promise<unknown> => {
    const [first, second] = this.#circuits as [Circuit, Circuit];
    const { signal } = this.#stopping;
    if (signal.aborted) return (this.#isStopped() ? second : first).run(action, options);
    // Only a call that still waits is handed over.
    const waiting = new AbortController();
    const handOver = (): void => waiting.abort();
    signal.addEventListener('abort', handOver);
    const started: typeof action = (context) => {
      signal.removeEventListener('abort', handOver);
      return action(context);
    };
    return first
      .run(started, { ...options, signal: waiting.signal })
      .catch((error) => (waiting.signal.aborted ? second.run(action, options) : Promise.reject(error)))
      .finally(() => signal.removeEventListener('abort', handOver));
  };

  /** Its timers wait while the process is stopped. */
  #clock(): Clock {
    const world = this.#world;
    return {
      now: () => world.now,
      random: world.random,
      setTimeout: (callback, ms) =>
        world.after(ms, () => (this.#isStopped() ? world.after(this.#stoppedUntil - world.now, callback) : callback())),
      clearTimeout: (handle) => world.cancel(handle as Timer | undefined),
    };
  }
}

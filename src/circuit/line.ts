import { onAbort } from './abort.js';
import { Chain, type Link } from './chain.js';

interface Waiter<Request, Answer> extends Link<Waiter<Request, Answer>> {
  readonly request: Request;
  resolve(answer: Answer): void;
  reject(error: unknown): void;
}

/** Callers waiting their turn. Each goes on from a promise of its own, and so keeps its async context. */
export class Line<Request extends { readonly signal?: AbortSignal | undefined }, Answer> {
  readonly #waiters = new Chain<Waiter<Request, Answer>>();
  /** Called when a caller leaves without an answer. */
  readonly #onLeave: () => void;

  constructor(onLeave: () => void) {
    this.#onLeave = onLeave;
  }

  get size(): number {
    return this.#waiters.size;
  }

  join(request: Request): Promise<Answer> {
    return new Promise((resolve, reject) => {
      const { signal } = request;
      const stopWatching =
        signal &&
        onAbort(signal, () => {
          waiter.reject(signal.reason);
          this.#onLeave();
        });
      const leaving =
        <T>(settle: (result: T) => void) =>
        (result: T): void => {
          this.#waiters.remove(waiter);
          stopWatching?.();
          settle(result);
        };
      const waiter: Waiter<Request, Answer> = {
        request,
        resolve: leaving(resolve),
        reject: leaving(reject),
        previous: undefined,
        next: undefined,
      };
      this.#waiters.push(waiter);
    });
  }

  /** Answers callers from the front, until `answer` has nothing for one. */
  serve(answer: (request: Request) => Answer | undefined): void {
    for (let waiter = this.#waiters.first; waiter; waiter = this.#waiters.first) {
      const { signal } = waiter.request;
      // The abort has not reached this waiter yet, if a call that shares its signal has just freed the place.
      if (signal?.aborted) {
        waiter.reject(signal.reason);
        continue;
      }
      const given = answer(waiter.request);
      if (given === undefined) return;
      waiter.resolve(given);
    }
  }

  rejectAll(error: unknown): void {
    while (this.#waiters.first) this.#waiters.first.reject(error);
  }
}

import { type Link, LinkedList } from './linked-list.js';

interface Handler extends Link<Handler> {
  readonly call: () => void;
}

/** The handlers of each signal that has any. Leaving old entries to the garbage collector costs more than deleting them. */
const watches = new WeakMap<AbortSignal, LinkedList<Handler>>();

/**
 * Calls `call` when `signal` aborts, and returns a function that cancels that. All handlers of a signal share one
 * listener, because Node warns at eleven. The listener is removed with the last handler.
 */
export function onAbort(signal: AbortSignal, call: () => void): () => void {
  const handlers = watches.get(signal) ?? watch(signal);
  const handler: Handler = { call, previous: undefined, next: undefined };
  handlers.push(handler);
  return () => {
    if (handlers.remove(handler) && handlers.size === 0) unwatch(signal);
  };
}

function watch(signal: AbortSignal): LinkedList<Handler> {
  const handlers = new LinkedList<Handler>();
  watches.set(signal, handlers);
  signal.addEventListener('abort', callHandlers);
  return handlers;
}

function unwatch(signal: AbortSignal): void {
  watches.delete(signal);
  signal.removeEventListener('abort', callHandlers);
}

function callHandlers(this: AbortSignal): void {
  const handlers = watches.get(this) as LinkedList<Handler>;
  for (let handler = handlers.first; handler; handler = handlers.first) {
    handlers.remove(handler);
    handler.call();
  }
  unwatch(this);
}

/** Settles as `promise` does, or rejects with the signal's reason if that comes first. */
export function unlessAborted<T>(promise: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return promise;
  let stop: (() => void) | undefined;
  return new Promise<T>((resolve, reject) => {
    promise.then(resolve, reject);
    if (signal.aborted) reject(signal.reason);
    else stop = onAbort(signal, () => reject(signal.reason));
  }).finally(() => stop?.());
}

/**
 * Whether an abort's reason is a timeout. The service was then too slow, so it counts like the circuit's own timeout.
 */
export function isTimeout(reason: unknown): boolean {
  const name = (reason as Error | undefined)?.name;
  return name === 'TimeoutError' || name === 'CallTimeoutError';
}

/** Whether a failure is a timeout of any client's, such as `ETIMEDOUT`, `UND_ERR_HEADERS_TIMEOUT` or axios's `ECONNABORTED`. */
export function isAnyTimeout({ name, code }: { name?: string; code?: string }): boolean {
  return /timed?out|ECONNABORTED/i.test(`${name} ${code}`);
}

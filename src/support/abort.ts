interface Watch {
  readonly handlers: Set<() => void>;
  readonly listener: () => void;
}

const watches = new WeakMap<AbortSignal, Watch>();

/**
 * Calls `handler` when `signal` aborts, and returns a function that removes the handler. All handlers of a signal share
 * one listener, because Node warns at eleven. The listener is removed with the last handler.
 */
export function onAbort(signal: AbortSignal, handler: () => void): () => void {
  const { handlers, listener } = watches.get(signal) ?? watch(signal);
  handlers.add(handler);
  return () => {
    if (!handlers.delete(handler) || handlers.size > 0) return;
    watches.delete(signal);
    signal.removeEventListener('abort', listener);
  };
}

function watch(signal: AbortSignal): Watch {
  const handlers = new Set<() => void>();
  const listener = (): void => {
    for (const handler of handlers) handler();
  };
  const created = { handlers, listener };
  watches.set(signal, created);
  signal.addEventListener('abort', listener);
  return created;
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

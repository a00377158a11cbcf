// Values that stand for work which has not begun. To return one proves nothing about the service.

/** As much of an Observable as RxJS and the libraries that work with it have in common. */
export interface Observable<Value = unknown> {
  subscribe(observer: { next(value: Value): void; error(error: unknown): void; complete(): void }): {
    unsubscribe(): void;
  };
}

/**
 * Whether `value` does its work only once it is subscribed to, as the result of NestJS's `HttpService` does.
 * A `subscribe` method is not enough to tell, since a Redis client has one too.
 */
export function isObservable(value: unknown): value is Observable {
  if (typeof fieldOf(value, 'subscribe') !== 'function') return false;
  // A library uses the string if no polyfill had defined the symbol when it was loaded.
  const { observable = '@@observable' } = Symbol as { observable?: symbol };
  return typeof (fieldOf(value, observable) ?? fieldOf(value, '@@observable')) === 'function';
}

/** Whether `value` is what a generator function returns, be it synchronous or not. Its body runs only as it is read. */
export function isGenerator(value: unknown): value is Generator | AsyncGenerator {
  const tag = fieldOf(value, Symbol.toStringTag);
  return tag === 'Generator' || tag === 'AsyncGenerator';
}

function fieldOf(value: unknown, name: string | symbol): unknown {
  if (typeof value !== 'object' || value === null) return undefined;
  try {
    return (value as Record<string | symbol, unknown>)[name];
  } catch {
    // A getter threw, as on a strict proxy.
    return undefined;
  }
}

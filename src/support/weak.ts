// workerd has weak references only from the compatibility date 2025-05-05. Before that, strong ones do no harm, since
// a request's signals and connections end with it.

export type Weak<T> = { deref(): T | undefined };

export function weakly<T extends object>(value: T): Weak<T> {
  return globalThis.WeakRef ? new WeakRef(value) : { deref: () => value };
}

/** Calls `cleanUp` with what was registered for an object, once that is collected. */
export function finalizer<Held>(cleanUp: (held: Held) => void): FinalizationRegistry<Held> | undefined {
  return globalThis.FinalizationRegistry && new FinalizationRegistry(cleanUp);
}

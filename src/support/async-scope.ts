interface Storage<T> {
  run<R>(value: T, action: () => R): R;
  getStore(): T | undefined;
  disable(): void;
}

/** Carries a value to all the code that an action calls, across `await`. Without `AsyncLocalStorage`, it carries none. */
export class AsyncScope<T> {
  #storage: Storage<T> | undefined;
  #open = 0;

  /** The value of the scope that the running code was called from. */
  get current(): T | undefined {
    return this.#storage?.getStore();
  }

  /** Pair it with `leave`, once the action's work has ended. */
  enter<R>(value: T, action: () => R): R {
    this.#open++;
    if (!this.#storage) {
      // Asked for, not imported, so that the library bundles and runs where there is no such module.
      const hooks = globalThis.process?.getBuiltinModule?.('node:async_hooks');
      this.#storage = hooks && new hooks.AsyncLocalStorage<T>();
    }
    return this.#storage ? this.#storage.run(value, action) : action();
  }

  leave(): void {
    // While enabled, it slows down every promise in the process on Node 20 and 22.
    if (--this.#open === 0) this.#storage?.disable();
  }
}

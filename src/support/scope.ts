// Tells the calls that some piece of work makes from all others, also after an `await`. A probe has such a scope, and so has a delivery.

import { otherRuntime } from './runtime.js';

/** A scope that the running code was called from, and the scopes around that one. */
interface Scope {
  readonly owner: object;
  readonly outer: Scope | undefined;
}

interface Storage {
  run<T>(scope: Scope, action: () => T): T;
  getStore(): Scope | undefined;
  disable(): void;
}

let storage: Storage | undefined;
let openScopes = 0;

/** Runs `action` in the scope of `owner`. Pair it with `leaveScope`. */
export function enterScope<T>(owner: object, action: () => T): T {
  openScopes++;
  storage ??= createStorage();
  return storage.run({ owner, outer: storage.getStore() }, action);
}

export function leaveScope(): void {
  // While enabled, it slows down every promise in the process on Node 20 and 22. In workerd, `disable` throws.
  if (--openScopes === 0 && otherRuntime !== 'workerd') storage?.disable();
}

/** The innermost of `owners` in whose scope the running code is. */
export function ownerAmong<Owner extends object>(owners: { has(owner: Owner): boolean }): Owner | undefined {
  for (let scope = storage?.getStore(); scope; scope = scope.outer) {
    if (owners.has(scope.owner as Owner)) return scope.owner as Owner;
  }
  return undefined;
}

function createStorage(): Storage {
  // Asked for, not imported, so that the library bundles and runs where there is no such module.
  const hooks = globalThis.process?.getBuiltinModule?.('node:async_hooks');
  if (hooks) return new hooks.AsyncLocalStorage<Scope>();
  // Without it, a scope ends at its first `await`.
  let current: Scope | undefined;
  return {
    run(scope, action) {
      current = scope;
      try {
        return action();
      } finally {
        current = scope.outer;
      }
    },
    getStore: () => current,
    disable() {},
  };
}

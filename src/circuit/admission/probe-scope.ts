/** A probe that the running code was called from, and the probes of other circuits around that one. */
interface Scope {
  readonly lease: object;
  readonly outer: Scope | undefined;
}

interface Storage {
  run<T>(scope: Scope, action: () => T): T;
  getStore(): Scope | undefined;
  disable(): void;
}

let storage: Storage | undefined;
let openScopes = 0;

/** Runs `action` so that calls made from inside it can be told from others. Pair it with `leaveProbeScope`. */
export function enterProbeScope<T>(lease: object, action: () => T): T {
  openScopes++;
  // Asked for, not imported, so that the library bundles and runs where there is no such module.
  const hooks = globalThis.process?.getBuiltinModule?.('node:async_hooks');
  storage ??= hooks && new hooks.AsyncLocalStorage<Scope>();
  return storage ? storage.run({ lease, outer: storage.getStore() }, action) : action();
}

export function leaveProbeScope(): void {
  // While enabled, it slows down every promise in the process on Node 20 and 22.
  if (--openScopes === 0) storage?.disable();
}

/** Whether the running code was called from a probe that holds one of these leases. */
export function isInsideProbe(leases: ReadonlySet<object>): boolean {
  for (let scope = storage?.getStore(); scope; scope = scope.outer) {
    if (leases.has(scope.lease)) return true;
  }
  return false;
}

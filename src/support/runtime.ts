const globals = globalThis as { WebSocketPair?: unknown; Bun?: unknown; Deno?: unknown };

/** The runtime, if it is one that differs from Node in ways that matter. Each of them may imitate Node's `process`. */
export const otherRuntime = globals.WebSocketPair ? 'workerd' : globals.Bun ? 'Bun' : globals.Deno ? 'Deno' : undefined;

/** Throws in workerd, for a `feature` that works in the background between requests. */
export function refuseInWorkerd(feature: string): void {
  if (otherRuntime !== 'workerd') return;
  throw new Error(
    `${feature} cannot work in workerd, where timers and connections end with their request. Run it on Node, Bun or Deno`,
  );
}

// Points in a turn of the event loop that work can wait for, so that more of it is done together. Fake timers would hold
// a wait up until the test advances them. So where a function is missing, or has the `clock` of a fake, nothing waits.

/**
 * Resolves once the queue of microtasks is empty, and before any timer or I/O. Node runs a `nextTick` that a microtask
 * has asked for only after all other microtasks, those that they queue included.
 */
export function afterMicrotasks(): Promise<void> | undefined {
  return after(globalThis.process?.nextTick);
}

/** Resolves after the I/O that is under way has had a turn. */
export function afterIo(): Promise<void> | undefined {
  return after(globalThis.setImmediate);
}

function after(schedule: ((callback: () => void) => unknown) | undefined): Promise<void> | undefined {
  return schedule && !('clock' in schedule) ? new Promise((resolve) => schedule(resolve)) : undefined;
}

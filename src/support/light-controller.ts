/**
 * Aborts a call from inside the library. On Node 20 an `AbortSignal` costs several times as much as a call. This one's signal
 * has only `aborted` and `reason`, and works with `onAbort`. So it must never reach a user's code.
 */
export class LightController {
  readonly signal = this as unknown as AbortSignal;
  aborted = false;
  reason: unknown;
  readonly #handlers = new Set<() => void>();

  abort(reason: unknown): void {
    if (this.aborted) return;
    this.aborted = true;
    this.reason = reason;
    for (const handler of this.#handlers) handler();
  }

  onAbort(handler: () => void): () => void {
    this.#handlers.add(handler);
    return () => this.#handlers.delete(handler);
  }
}

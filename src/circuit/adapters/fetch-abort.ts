import { onAbort } from '../../support/abort.js';
import { finalizer, type Weak, weakly } from '../../support/weak.js';

const controllers = new WeakMap<object, AbortController>();
let unwatched: FinalizationRegistry<() => void> | undefined;

/**
 * As with fetch, the caller's signal also aborts the body, long after the attempt is over. Nothing says when a body
 * has been read, so the signal is watched for as long as the body exists, and keeps nothing alive itself.
 */
export async function sendAbortably(
  send: (signal: AbortSignal) => Promise<Response>,
  attemptSignal: AbortSignal,
  callerSignal: AbortSignal,
): Promise<Response> {
  const controller = new AbortController();
  attemptSignal.addEventListener('abort', () => controller.abort(attemptSignal.reason));
  const response = await send(controller.signal);
  if (response.body && !callerSignal.aborted) {
    controllers.set(response.body, controller);
    unwatched ??= finalizer((stopWatching) => stopWatching());
    unwatched?.register(response.body, forwardAbort(callerSignal, weakly(controller)));
  }
  return response;
}

// A function of its own, so that the handler closes over nothing that holds the controller.
function forwardAbort(signal: AbortSignal, controller: Weak<AbortController>): () => void {
  return onAbort(signal, () => controller.deref()?.abort(signal.reason));
}

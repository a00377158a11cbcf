import type { Socket } from 'node:net';
import type { CallContext, Circuit } from '../../index.js';
import { RequestError } from '../errors.js';

/** Ends a call whose client has left. Nobody is there to get its status. */
export function clientLeft(): RequestError {
  return new RequestError('BAD_REQUEST', { cause: new Error('The client has left') });
}

/**
 * Runs a call that may wait, in the limit's line or before a retry, and ends such a wait when `client` leaves.
 * An attempt in flight runs on and is judged, so that a hung service trips its circuit even if every client gives up.
 */
export async function runWhileWanted<T>(
  circuit: Circuit,
  client: Socket,
  action: (context: CallContext) => Promise<T>,
  retry: false | undefined,
): Promise<T> {
  const controller = new AbortController();
  let isInFlight = false;
  const abortIfWaiting = () => {
    if (!isInFlight) controller.abort(clientLeft());
  };
  const attempt = async (context: CallContext) => {
    isInFlight = true;
    try {
      return await action(context);
    } finally {
      isInFlight = false;
      // Not at once: the circuit has yet to judge this attempt, and would ignore one that was aborted.
      if (client.destroyed) setImmediate(abortIfWaiting);
    }
  };

  client.on('close', abortIfWaiting);
  try {
    return await circuit.run(attempt, { signal: controller.signal, retry });
  } finally {
    client.off('close', abortIfWaiting);
  }
}

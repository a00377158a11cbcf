import type { Lane } from '../../pacer/paced-call.js';
import type { AdmissionOptions } from '../call-options.js';

/** A request for a place at a circuit. */
export interface Request extends AdmissionOptions {
  /** For a replay, which also has `wait`. It keeps no process alive, is never refused, and is part of no probe. */
  readonly isBackground?: boolean | undefined;
  /** For a backlog's send, which is stored if it is refused. It never waits for the pacer, or tries a pause. */
  readonly isDeferrable?: boolean | undefined;
  /** For work that a failed probe would destroy. It is no probe while the health check fails, however long that lasts. */
  readonly needsHealthCheck?: boolean | undefined;
  /**
   * In place of `signal`, it ends a wait for a place or for a retry, but lets an attempt in flight run on.
   * Once it has aborted, the call gets no stale answer or fallback. It is read only when the call has to wait or needs
   * one of those, so a getter can spare other calls the cost of making it.
   */
  readonly waitSignal?: AbortSignal | undefined;
}

export function signalForWait(request: Request): AbortSignal | undefined {
  return request.signal ?? request.waitSignal;
}

export function laneOf({ wait }: Request): Lane {
  return wait === undefined || wait === false ? 'live' : 'waiting';
}

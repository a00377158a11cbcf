import type { StateName } from '../breaker/state.js';
import type { Verdict } from '../breaker/verdict.js';
import type { FleetStatus } from '../fleet/link.js';
import type { Refusal } from './errors.js';

/** A move from one state to another. */
export interface StateChange {
  /** The state that it left. */
  readonly from: StateName;
  /** The state that it entered. */
  readonly to: StateName;
  /** For people, such as "5 failures in a row". */
  readonly reason: string;
}

/** What each of a circuit's events carries. */
export interface CircuitEvents {
  /** The state changed. */
  state: StateChange;
  /** The state would have changed, but for a hold. */
  overridden: StateChange;
  /** A hold was set or changed, in this process or in its fleet. Without `hold`, it was released or ran out. */
  hold: {
    readonly hold:
      | { readonly state: 'open' | 'closed'; readonly reason: string; readonly timeLeft: number | undefined }
      | undefined;
    readonly reason: string;
  };
  /** A host was ejected (`open`), or has returned (`closed`). */
  host: { readonly host: string; readonly state: 'open' | 'closed'; readonly reason: string };
  /** An operation is refused from now on (`open`), or is served again (`closed`). */
  operation: { readonly operation: string; readonly state: 'open' | 'closed'; readonly reason: string };
  /** An attempt got its verdict. If the service then breaks off its body or stream, a failure follows that is `broken`. */
  call: {
    readonly verdict: Verdict;
    readonly duration: number;
    readonly probe: boolean;
    readonly broken?: true;
    /** It is a failure by a timeout: the circuit's, a stream's `idle`, or the client's own. */
    readonly timedOut?: true;
  };
  /** A call was not let through. */
  refusal: Refusal;
  /** A call will be tried again, for the `attempt`th time in all, after `delay` milliseconds. */
  retry: { readonly attempt: number; readonly delay: number };
  /** A second attempt has started, since the first had not answered within `delay` milliseconds. */
  hedge: { readonly delay: number };
  /** A failure or a refusal was answered with something else. */
  fallback: { readonly source: 'fallback' | 'stale'; readonly error: unknown };
  /** The store was reached, or lost. */
  store: FleetStatus;
  /** A listener, a classifier or the store failed, or the health check is wrong. No call's result was changed by it. */
  error: unknown;
}

export const CIRCUIT_EVENTS: readonly (keyof CircuitEvents)[] = [
  'state',
  'overridden',
  'hold',
  'host',
  'operation',
  'call',
  'refusal',
  'retry',
  'hedge',
  'fallback',
  'store',
  'error',
];

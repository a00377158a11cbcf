// The contract between a circuit and its hosts. `createHosts` brings the code behind it, so that a program without
// hosts bundles none of that.
import type { StateName } from '../breaker/state.js';
import type { FailureSummary, Judgement } from '../breaker/verdict.js';
import type { Outcome } from '../http/outcome.js';
import type { Clock } from '../support/clock.js';
import type { Emitter } from '../support/emitter.js';
import type { Action, CallContext } from './context.js';
import type { CircuitEvents } from './events.js';
import type { Fault, PresumedBlame } from './verdict.js';

/** The hosts of one service. Make them with `createHosts`. */
export interface Hosts {
  /**
   * Replaces the hosts, and the standby hosts if they are given. What is known of those that stay is kept, and calls in
   * flight run on. Throws an `OptionError` for a bad or empty list, and then changes nothing.
   */
  update(hosts: readonly string[], options?: HostsOptions): void;
  /**
   * @internal Throws an `OptionError` unless the hosts are URLs. The function that it gives throws a `TypeError` if `url`
   * is malformed, or is not one of the service called `name`.
   */
  forFetch(name: string): (url: string, request: Request | undefined, usesBody: boolean) => FetchTarget;
  /** @internal */
  route(circuit: RoutedCircuit, attempt: RoutedAttempt): Route;
  /** @internal Gives an action whose attempts avoid each other's hosts. Make one for each call. */
  forOneCall(action: Action<unknown>): Action<unknown>;
  /** @internal Replaces the results of a gateway's health checks, by host. A host without one counts as ready. */
  setChecks(checks: ReadonlyMap<string, HostCheck>): void;
  /** @internal */
  snapshot(now: number): HostSnapshot[];
}

/** The options of `createHosts` and `update`. */
export interface HostsOptions {
  /** Hosts that serve only while no other can. */
  standby?: readonly string[] | undefined;
}

/** What the last health check of a host said. */
export interface HostCheck {
  /** It is `unchecked` until the first check has ended. */
  readonly state: 'ready' | 'unready' | 'unchecked';
  /** Why it is not ready, in words. */
  readonly cause?: string;
}

/** One host at one moment, as plain data. */
export interface HostSnapshot {
  /** The host as it was given, but without a URL's user name and password. */
  readonly host: string;
  /** Whether it is a standby host. */
  readonly standby: boolean;
  /** `closed` while it serves, `open` while it is ejected, and `half-open` once it is due for a probe. */
  readonly state: StateName;
  /** Why it is in this state. */
  readonly reason: string;
  /** The part of its full share that it may take. It is 0 while it is ejected, and rises to 1 after it returns. */
  readonly weight: number;
  /** The calls that wait for its answer. */
  readonly inFlight: number;
  /** The milliseconds that it usually takes to answer, once it has answered. */
  readonly latency: number | undefined;
  /** The calls that it has served and failed since it was added. */
  readonly totals: { readonly success: number; readonly failure: number };
  /** Its failures since it last served a call, if there are any. */
  readonly failures?: {
    /** How many they are. */
    readonly streak: number;
    /** A summary of the latest. */
    readonly last: FailureSummary;
    /** The milliseconds that the latest took. */
    readonly lastDuration: number;
    /** The milliseconds since it last served a call, or was added. */
    readonly sinceServed: number;
  };
  /** Only in a gateway, for a service with `healthCheck.every`. */
  readonly check?: HostCheck;
}

/** A request of `protectFetch`, ready to be sent to any host. */
export interface FetchTarget {
  /** The path and query that go after the host. */
  readonly path: string;
  /** Sends it to the attempt's host. */
  send(send: typeof fetch, init: RequestInit, context: CallContext): Promise<Response>;
}

/** What a route sees of its circuit. */
export interface RoutedCircuit {
  readonly clock: Clock;
  readonly events: Emitter<CircuitEvents>;
  readonly isDisposed: boolean;
}

/** What a route sees of its attempt. */
export interface RoutedAttempt {
  readonly place: {
    readonly request: { readonly isHealthCheck?: boolean | undefined };
    readonly presumedBlame: PresumedBlame;
    readonly isOver: boolean;
  };
  /** Whether it is a probe, a part of one or a health check, and the circuit still waits for it. */
  readonly isProbing: boolean;
  readonly hasBody: boolean;
  isSent: boolean | undefined;
  duration(now: number): number;
  judge(outcome: Outcome): Judgement;
  restartTimeout(): void;
}

/** Where one attempt goes. */
export interface Route {
  /** It is picked at the first reading. An attempt that never reads it says nothing of any host. */
  readonly host: string;
  /** The hosts that the attempt's call has used. The attempts of one call share the list. */
  used: unknown[];
  /** Gives an action that runs `action` again, with another host, if its request was never sent. */
  withFailover(action: Action<unknown>): Action<unknown>;
  /**
   * The attempt has ended. Returns whose fault it is, if it failed at a host. Without `isHeard`, something else is to
   * blame, and the failure counts only against a host that could not be reached.
   */
  ended(outcome: Outcome, judgement: Judgement, isHeard: boolean, now: number): Fault | undefined;
  /** As `ended`, for the attempt's body. */
  bodyEnded(judgement: Judgement, isHeard: boolean, now: number): Fault | undefined;
}

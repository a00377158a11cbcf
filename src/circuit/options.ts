import type { Backoff } from '../breaker/backoff.js';
import type { ProbeRules } from '../breaker/probes.js';
import type { CountRule, RateRule, SlowRule } from '../breaker/trip.js';
import type { Judgement, Verdict } from '../breaker/verdict.js';
import type { FleetStore } from '../fleet/link.js';
import type { Outcome } from '../http/outcome.js';
import type { Clock } from '../support/clock.js';
import type { CallContext } from './context.js';
import type { Hosts } from './host-link.js';

/** Says what an outcome means for the service. `undefined` takes the default. */
export type Classify = (outcome: Outcome) => Verdict | Judgement | undefined;

/** Passes unless it throws, or gives `false` or a `Response` that is not `ok`. */
export type HealthCheck = (context: CallContext) => unknown;

/** When the circuit opens. Any one rule is enough. */
export interface TripOptions {
  /** So many failures in a row. */
  consecutive?: number | undefined;
  /** So many failures within a time. */
  count?: CountRule | undefined;
  /** A share of failures, over a time (`window`) or a number of calls (`lastCalls`). */
  rate?: RateRule | undefined;
  /** A share of slow calls, over a time (`window`) or a number of calls (`lastCalls`). */
  slow?: SlowRule | undefined;
}

/** A quota: within any `per` milliseconds, at most so many `calls` start, or calls of at most so much `cost` in all. */
export type RateOptions = (
  | { readonly calls: number; readonly cost?: undefined }
  | { readonly cost: number; readonly calls?: undefined }
) & {
  readonly per: number;
  /** Whether the quota is for all processes on the circuit's `store` together. By default it is for this process. */
  readonly shared?: boolean | undefined;
};

/** How many calls may be under way. */
export interface LimitOptions {
  /**
   * Calls in flight, each until its body or stream ends. It is unset by default: 1,000 calls may then wait for an
   * answer, and open streams are not counted. With `'auto'`, the pacer finds what the service can take, up to that.
   */
  concurrency?: number | 'auto' | undefined;
  /** Callers who may wait for a place. Default 0. */
  waiting?: number | undefined;
  /** The calls at once with which waiting work begins, while nothing is known of the service. */
  start?: number | undefined;
  /** A quota, or a list of up to ten. A call starts only if each has room for it. */
  rate?: RateOptions | readonly RateOptions[] | undefined;
}

/** How a failed or throttled call is tried again. */
export interface RetryOptions {
  /** Attempts in all, the first included. Default 3. */
  attempts?: number | undefined;
  /** The wait between attempts. A number is the first wait. Default 100 ms, doubling up to 10 s, jittered. */
  backoff?: number | Partial<Backoff> | undefined;
  /** Retries as a share of the last 10 s's calls; ten are always allowed. Default 0.2. */
  budget?: number | undefined;
}

/** The options that `configure` can change. Durations are milliseconds. */
export interface TunableOptions {
  /** For each attempt; aborts its signal. `false` for none. Default 10 s. */
  timeout?: number | false | undefined;
  /** Replaces the default rules: five failures in a row that outnumber the last second's successes, or half of 10 s's calls. */
  trip?: TripOptions | undefined;
  /** How long the circuit stays open. A number is fixed. By default it grows from 200 ms to 30 s. */
  cooldown?: number | Partial<Backoff> | undefined;
  /** By default three probes must all succeed. */
  probes?: Partial<ProbeRules> | undefined;
  /** Must pass before a real call is risked as a probe. */
  healthCheck?: HealthCheck | undefined;
  /** Lets traffic back by steps after an outage. `false` admits everything on closing. Default `true`. */
  ramp?: boolean | undefined;
  /** Refuses one operation that keeps failing while others succeed, so that the circuit stays closed. Default `true`. */
  refuseOperations?: boolean | undefined;
  /** How many calls may be under way. */
  limit?: LimitOptions | undefined;
  /** Tries failed and throttled calls again. Off by default. */
  retry?: RetryOptions | undefined;
  /** Starts a second attempt beside one that is slower than most, for at most 5% of the calls. For idempotent calls. Off by default. */
  hedge?: boolean | undefined;
  /** Tells the service's normal errors from an outage. */
  classify?: Classify | undefined;
  /** The HTTP statuses that are failures. Default: every 5xx but 501. */
  failureStatuses?: readonly number[] | undefined;
}

/** The options of `createCircuit`. Durations are milliseconds. */
export interface CircuitOptions extends TunableOptions {
  /** Identifies the circuit in errors, metrics and the store. */
  name: string;
  /** Shares the state with every circuit of this name on the same store. */
  store?: FleetStore | undefined;
  /** The service's hosts, from `createHosts`. Each attempt is given one as `context.host`. */
  hosts?: Hosts | undefined;
  /** The source of time. `recloser/testing` has a manual one. */
  clock?: Clock | undefined;
}

import { type StateName, timeLeft } from '../breaker/state.js';
import type { FailureSummary, Verdict } from '../breaker/verdict.js';
import type { FleetStatus } from '../fleet/link.js';
import type { PacerStatus } from '../pacer/limits.js';
import type { Core } from './core.js';
import type { OperationSnapshot } from './gates/operations.js';
import type { RateSnapshot } from './gates/quota.js';
import type { HostSnapshot } from './host-link.js';

/** A circuit at one moment, as plain data. Durations are milliseconds. */
export interface CircuitSnapshot {
  /** The circuit's name. */
  readonly name: string;
  /** The state that callers meet, a hold included. */
  readonly state: StateName;
  /** Why it is in this state. */
  readonly reason: string;
  /** How long it has been in this state. */
  readonly age: number;
  /**
   * Why and how long ago it left `closed`, while the state beneath any hold is not closed. Probes do not change it.
   * It is missing only in an outage that release 0.1.0 stored for a fleet.
   */
  readonly outage: { readonly reason: string; readonly age: number } | undefined;
  /** The time until it lets a call through again; 0 unless it is open. */
  readonly retryAfter: number;
  /** The hold in force: the time it has left, if it has an end, and the state that it overrides. */
  readonly hold: { readonly timeLeft: number | undefined; readonly overrides: StateName } | undefined;
  /** The calls counted since it last closed; `streak` is the failures in a row. */
  readonly counts: { readonly successes: number; readonly failures: number; readonly streak: number };
  /** The probes judged so far, while it is half-open. */
  readonly probes: { readonly passed: number; readonly failed: number } | undefined;
  /** A summary of the latest failure, if there was one. */
  readonly lastFailure: FailureSummary | undefined;
  /** How long ago that failure happened. It is missing if release 0.1.0 stored that failure for a fleet. */
  readonly lastFailureAge: number | undefined;
  /** What the pacer allows, while it is holding calls back or may have to. */
  readonly pacer: PacerStatus | undefined;
  /** How it stands with its store, if it has one. */
  readonly fleet: FleetStatus | undefined;
  /** Each rule of `limit.rate` and its use, if there are any. */
  readonly rates: readonly RateSnapshot[] | undefined;
  /** Its hosts, if it has any. The standby hosts come last. */
  readonly hosts: readonly HostSnapshot[] | undefined;
  /** The operations that it refuses because they keep failing, if there are any. */
  readonly refusedOperations: readonly OperationSnapshot[] | undefined;
  /** The calls that are running. */
  readonly inFlight: number;
  /** The calls that wait to be admitted. */
  readonly waiting: number;
  /** Attempts by verdict, and refusals, since it was created. */
  readonly totals: Readonly<Record<Verdict | 'refused', number>>;
}

export function takeSnapshot(core: Core, now: number): CircuitSnapshot {
  const { name, totals } = core;
  const { breaker, limit, pacer, operations } = core.gates;
  const { state, hold, lastFailure } = breaker;
  const { reason, since } = hold ?? breaker.cause ?? state;
  const { successes = 0, failures = 0, streak = 0 } = breaker.counts ?? {};
  return {
    name,
    state: breaker.visible,
    reason,
    age: now - since,
    outage: state.outage && { reason: state.outage.reason, age: now - state.outage.since },
    retryAfter: breaker.retryAfter(now),
    hold: hold && { timeLeft: timeLeft(hold, now), overrides: state.kind },
    counts: { successes, failures, streak },
    probes: state.kind === 'half-open' ? { passed: state.passed, failed: state.failed } : undefined,
    lastFailure: lastFailure?.summary,
    lastFailureAge: lastFailure?.at === undefined ? undefined : now - lastFailure.at,
    pacer: breaker.visible === 'closed' ? pacer.model.status(now) : undefined,
    fleet: breaker.fleet?.status,
    rates: limit.quotas?.map((quota) => quota.snapshot(now)),
    hosts: core.settings.hosts?.snapshot(now),
    refusedOperations: operations?.snapshot(now),
    inFlight: limit.inFlight(now),
    waiting: core.waiting?.callers ?? 0,
    totals: { ...totals },
  };
}

// What a circuit and its fleet know of each other. Only types, so that a circuit without a store carries no fleet code.
import type { Backoff } from '../breaker/backoff.js';
import type { Hold, State } from '../breaker/state.js';
import type { TripRules } from '../breaker/trip.js';
import type { FailureSummary } from '../breaker/verdict.js';
import type { RampShare } from '../pacer/pacer.js';
import type { Clock } from '../support/clock.js';

/** Where circuits of the same name share their state: `redisStore`, `postgresStore` or `sqliteStore`. */
export interface FleetStore {
  /** For `createCircuit` only. */
  join(replica: Replica): FleetLink;
}

/** How a circuit stands with its store. */
export interface FleetStatus {
  /** While the store is `lost`, the process protects itself alone, from the last state that it knew. */
  readonly store: 'connecting' | 'connected' | 'lost';
  /** Why the store is lost. */
  readonly problem: string | undefined;
  /** This process has opened for itself only, while the fleet is closed. */
  readonly isApart: boolean;
  /** About how many processes are making calls. */
  readonly size: number;
}

/** One process's breaker. Times are on its own clock. */
export interface Replica {
  readonly name: string;
  readonly clock: Clock;
  rules(): { readonly trip: TripRules; readonly cooldown: Backoff };
  state(): State;
  lastFailure(): FailureSummary | undefined;
  /** Whether a probe is running, or a caller is waiting to be one. */
  isBusy(): boolean;
  /** Takes the fleet's state. With `isProgress`, only the count of probes has changed. */
  adopt(state: State, failure: FailureSummary | undefined, isProgress: boolean): void;
  adoptHold(hold: Hold | undefined): void;
  /** It may probe now. */
  wake(): void;
  storeChanged(status: FleetStatus): void;
  report(error: unknown): void;
}

/** One process's tie to its fleet. Nothing that a call uses waits for the store. */
export interface FleetLink {
  readonly status: FleetStatus;
  /** A call was counted while closed. */
  count(failed: boolean, slow: boolean, now: number): void;
  /** A call has met a circuit that is not closed. Says whether this process has the turn to probe. */
  askToProbe(now: number): boolean;
  /** A probe was served. */
  probed(latency: number): void;
  /** For a ramp that starts now. A process that is alone has the whole of it, and needs no share. */
  shareRamp(now: number): RampShare | undefined;
  /** The breaker's own calls, or an operator, have moved it. */
  moved(previous: State, next: State, failure: FailureSummary | undefined): void;
  held(hold: Hold | undefined): void;
  /** Each of these resolves with whether it reached the store in time, and never rejects. */
  ready(): Promise<boolean>;
  flush(): Promise<boolean>;
  leave(): Promise<boolean>;
}

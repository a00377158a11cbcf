// The contract between a circuit and its fleet. It has only types, so a circuit without a store bundles no fleet code.
import type { Backoff } from '../breaker/backoff.js';
import type { Cause, Hold, State } from '../breaker/state.js';
import type { TripRules } from '../breaker/trip.js';
import type { LastFailure } from '../breaker/verdict.js';
import type { FleetRamp } from '../pacer/limits.js';
import type { Usual } from '../pacer/memory.js';
import type { Reading } from '../pacer/reading.js';
import type { Clock } from '../support/clock.js';
import type { RateLink, RateOwner } from './rate-link.js';

/** Where circuits of the same name share their state: `redisStore`, `postgresStore` or `sqliteStore`. */
export interface FleetStore {
  /** Connects a circuit to its fleet. Only `createCircuit` calls it. */
  join(replica: Replica): FleetLink;
  /** Gives a circuit its part of a shared rule of `limit.rate`. Without it, each process has the whole rate. */
  shareRate?(owner: RateOwner): RateLink;
}

/** The state of a circuit's connection to its store. */
export interface FleetStatus {
  /** While the store is `lost`, the process protects itself alone, from the last state that it knew. */
  readonly store: 'connecting' | 'connected' | 'lost';
  /** Why the store is lost. */
  readonly problem: string | undefined;
  /** This process has opened for itself only, while the fleet is closed. */
  readonly isApart: boolean;
  /** About how many processes are making calls. */
  readonly size: number;
  /** This process's id in the fleet. It is random, and differs for each circuit. */
  readonly id: string;
  /** The process that leads the fleet's ramp, while one does. */
  readonly leader: FleetLeader | undefined;
}

export interface FleetLeader {
  readonly id: string;
  /** The calls at once that it allows the whole fleet. */
  readonly limit: number;
}

/** One process's breaker, as the fleet code sees it. Times are on its own clock. */
export interface Replica {
  readonly name: string;
  readonly clock: Clock;
  rules(): { readonly trip: TripRules; readonly cooldown: Backoff };
  state(): State;
  hold(): Hold | undefined;
  lastFailure(): LastFailure | undefined;
  isProbing(): boolean;
  /** Whether a caller is waiting, and would probe as soon as it might. */
  isWaiting(): boolean;
  /** Takes the fleet's state. With `isProgress`, only the count of probes has changed. */
  adopt(state: State, failure: LastFailure | undefined, isProgress: boolean): void;
  /** `cause` is that of the hold, or of its end. With `isRepeat`, it is this process's own change coming back. */
  adoptHold(hold: Hold | undefined, cause: Cause, isRepeat: boolean): void;
  /** Takes the fleet's account of why and since when the circuit is in its state. Only snapshots show it. */
  adoptCause(cause: Cause): void;
  /** What the pacer remembers of the healthy service. */
  usual(): Usual;
  /** Offers the pacer the fleet's memory, and its part in a ramp that has just begun, if one has. */
  inherit(usual: Usual, ramp: FleetRamp): void;
  /** Tells the breaker that it may probe now, so that it can admit a waiting caller. */
  wake(): void;
  storeChanged(status: FleetStatus): void;
  /** Emits an error that no caller is waiting for. */
  report(error: unknown): void;
}

/** The fleet, as one process's breaker sees it. No method on a call's path waits for the store. */
export interface FleetLink {
  readonly status: FleetStatus;
  /** Counts a call that ended while the circuit was closed. */
  count(failed: boolean, slow: boolean, now: number): void;
  /** Notes a call that found the circuit open or half-open. Returns whether this process has the turn to probe. */
  askToProbe(now: number): boolean;
  /** This process's part in a ramp that starts now. `probes` is the reading of its own, if it made any. */
  joinRamp(probes: Reading | undefined, now: number): FleetRamp;
  /** Reports a change of state that the breaker's own calls or an operator caused. */
  moved(previous: State, next: State, failure: LastFailure | undefined): void;
  /** Reports that an operator set or released a hold in this process. */
  held(hold: Hold | undefined): void;
  /** `ready`, `flush` and `leave` resolve with whether they reached the store in time, and never reject. */
  ready(): Promise<boolean>;
  flush(): Promise<boolean>;
  leave(): Promise<boolean>;
}

// The contract between one shared rule of `limit.rate` and its fleet. Like `link.ts`, it has only types.
import type { Clock } from '../support/clock.js';
import type { RateUse } from '../support/rate-use.js';

/** One rule of `limit.rate`: at most `limit` calls, or so much cost, in any `per` milliseconds. */
export interface RateLimit {
  readonly unit: 'calls' | 'cost';
  readonly limit: number;
  readonly per: number;
  readonly shared: boolean;
}

/** How a process stands in a rate that its fleet shares. */
export interface SharedRateStatus {
  /** How much of the rate this process may use just now. */
  readonly part: number;
  /** How much the whole fleet has used in the last period, as far as this process has heard. */
  readonly used: number;
  /** How many processes share the rate. */
  readonly processes: number;
}

/** One process's count against a rule, as the fleet code sees it. */
export interface RateOwner {
  /** The circuit's name. */
  readonly name: string;
  readonly clock: Clock;
  /** Only its `limit` can change. */
  readonly rule: RateLimit;
  readonly use: RateUse;
  /** The process's part may have changed. */
  wake(): void;
}

/** A process's part of a shared rate. No method on a call's path waits for the store. */
export interface RateLink {
  /** When a call of this cost may start. If that depends on the store, it is when to ask again. */
  freeAt(cost: number, isLive: boolean, now: number): number;
  /** Notes a call that some rule has refused. `isShort` says whether this rule is among them. */
  refused(cost: number, isShort: boolean, isLive: boolean, now: number): void;
  started(isLive: boolean, now: number): void;
  status(now: number): SharedRateStatus;
  /** Resolves once the process has its first part, or after a second. It says whether the store was reached. */
  ready(): Promise<boolean>;
  /** Gives back what the process has not used. It never rejects. */
  leave(): Promise<unknown>;
}

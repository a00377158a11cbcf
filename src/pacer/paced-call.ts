import type { Verdict } from '../breaker/verdict.js';
import type { Link } from '../support/linked-list.js';

/** Who asks for a place: a `live` call, `waiting` work that goes behind those, or a `watcher` who takes none. */
export type Lane = 'live' | 'waiting' | 'watcher';

/** What a call does. Its `operation` is read for a sample of the calls only, and never as a call starts. */
export interface Work {
  readonly operation?: string | undefined;
}

/** A call that the pacer follows from its start to its end. */
export interface PacedCall extends Link<PacedCall> {
  /** Calls are numbered in the order in which they start. */
  readonly order: number;
  /** Once the call has ended, it is a copy. The circuit's own would keep the call's result alive. */
  work: Work;
  readonly isLive: boolean;
  readonly at: number;
  /** When its work began. A replay takes its place first and its entry later, and until then this is `Infinity`. */
  workedSince: number;
  /** The calls in flight as it started, itself included. */
  readonly level: number;
  /** How many calls had been served when it started. */
  readonly servedBefore: number;
  /** Whether its latency goes into the memory of the healthy service. */
  readonly isMemorySample: boolean;
  /** It is set once the call has ended with a latency that tells of the service's queue. */
  latency: number | undefined;
}

/** What a call gets as it starts. Most calls of a healthy circuit are not followed, and get only their `order`. */
export type Ticket = PacedCall | number;

/** How a call ended. */
export interface Ending {
  readonly verdict: Verdict;
  readonly latency: number;
  /** Whether a failure was a 503, by which a service may also mean "too fast". */
  readonly isUnavailable: boolean;
  /** The wait that the service asked for, or 0. */
  readonly retryAfter: number;
}

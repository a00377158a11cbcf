// A call starts only if four gates let it: the operations, the breaker, the pacer and the limit. Each keeps its own
// state, and knows nothing of the others. `gates.ts` asks them in turn.
import type { Ticket } from '../../pacer/paced-call.js';
import type { Clock } from '../../support/clock.js';
import type { Emitter } from '../../support/emitter.js';
import type { AdmissionOptions } from '../call-options.js';
import type { Refusal } from '../errors.js';
import type { CircuitEvents } from '../events.js';
import type { AttemptResult } from '../result.js';
import type { Settings } from '../settings.js';
import type { Assessment, PresumedBlame } from '../verdict.js';
import type { Lease } from './lease.js';

export interface Gate {
  /** Why a call may not start now, if it may not. */
  refusal(request: Request, role: Role, now: number): Refusal | undefined;
  started(place: Place, now: number): void;
  /** Without an assessment, the attempt was withdrawn or cancelled. `HEARS` says whether the gate counts one. */
  ended(place: Place, assessment: Assessment | undefined, now: number): void;
  /** When time alone may next let a refused call through. */
  nextChance(now: number): number;
}

/** All that a gate sees of its circuit. */
export interface GateContext {
  readonly name: string;
  readonly clock: Clock;
  readonly events: Emitter<CircuitEvents>;
  /** `configure` replaces them, so no gate keeps a copy. */
  readonly settings: Settings;
}

/** A request for a place at a circuit. */
export interface Request extends AdmissionOptions {
  /** For a replay, which also has `wait`. It keeps no process alive, is never refused, and is part of no probe. */
  readonly isBackground?: boolean | undefined;
  /** For a backlog's send, which is stored if it is refused. It never waits for the pacer, or tries a pause. */
  readonly isDeferrable?: boolean | undefined;
  /** For work that a failed probe would destroy. It is no probe while the health check fails, however long that lasts. */
  readonly needsHealthCheck?: boolean | undefined;
  /** For the circuit's own health check. */
  readonly isHealthCheck?: boolean | undefined;
  /**
   * In place of `signal`, it ends a wait for a place or for a retry, but lets an attempt in flight run on.
   * Once it has aborted, the call gets no stale answer or fallback. It is read only when the call has to wait or needs
   * one of those, so a getter can spare other calls the cost of making it.
   */
  readonly waitSignal?: AbortSignal | undefined;
  /** The answers that a refused call may get instead. A call that has one waits less. */
  readonly fallback?: unknown;
  readonly stale?: { readonly recall?: unknown } | undefined;
}

export function signalForWait(request: Request): AbortSignal | undefined {
  return request.signal ?? request.waitSignal;
}

/** Whether the call is live, and so does not wait for an outage to end. */
export function isLive({ wait }: Request): boolean {
  return wait === undefined || wait === false;
}

/**
 * What the breaker would let a call be: an ordinary `call`, a `probe`, or `none` of these. With `check`, the health
 * check must run first. A call from inside a probe is `part` of it: it passes no gate, and the probe's verdict speaks for both.
 */
export type Role = 'call' | 'probe' | 'part' | 'check' | 'none';

/** What an admitted call holds at the gates, from its admission to its verdict. */
export class Place {
  /** A backlog replaces it once it knows which entry the place is for. */
  request: Request;
  readonly role: Role;
  /** Calls are numbered in the order of their admission. */
  readonly order: number;
  readonly admittedAt: number;
  /** The epoch of the breaker's state at the admission. */
  epoch: number;
  /** The breaker gives one to a probe and to a health check. */
  lease: Lease | undefined;
  /** The pacer gives one to each call and probe. */
  ticket: Ticket | undefined;
  presumedBlame: PresumedBlame = 'service';
  /** Whether the call has succeeded so far, and has a body still to come. */
  hasOpenBody = false;
  /** Whether the attempt has its verdict, or will get none. */
  isOver = false;
  /** They hear the attempt's result before the gates do. */
  listeners: ((result: AttemptResult) => void)[] | undefined;

  constructor(request: Request, role: Role, order: number, epoch: number, now: number) {
    this.request = request;
    this.role = role;
    this.order = order;
    this.epoch = epoch;
    this.admittedAt = now;
  }

  /** The kind of call. An HTTP request works it out at each reading, so read it only where it is needed. */
  get operation(): string | undefined {
    return this.request.operation;
  }

  onResult(listener: (result: AttemptResult) => void): void {
    this.listeners ??= [];
    this.listeners.push(listener);
  }
}

export type Decision = Place | Refusal;

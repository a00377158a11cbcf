// What the backlog, telemetry, the admin port and the gateway may do with a circuit, beyond its public API.
// They take a permit and run an attempt with it, make a call through the layers, and observe. The linter keeps them
// from importing anything else of `circuit/` that `index.ts` does not export.
import type { StateName } from '../breaker/state.js';
import type { FleetStore } from '../fleet/link.js';
import type { Clock } from '../support/clock.js';
import type { CircuitGroup } from './adapters/group.js';
import { admit } from './admission/admit.js';
import { BackgroundCaller } from './admission/background.js';
import { refuse } from './admission/decide.js';
import { replicaOf } from './admission/replica.js';
import type { Request } from './admission/request.js';
import { type Action, Attempt } from './attempt/attempt.js';
import type { AttemptResult, Observer } from './attempt/result.js';
import { call } from './call.js';
import { Circuit } from './circuit.js';
import { CORE, type Core } from './core.js';
import type { CircuitOpenError } from './errors.js';
import type { Hosts } from './host-link.js';
import { standIn } from './layers/stand-in.js';
import type { Call } from './layers/step.js';
import { mostInFlight } from './settings.js';

export type { Action } from './attempt/attempt.js';
export type { CallContext } from './attempt/context.js';
export type { OpenBody } from './attempt/open-body.js';
export type { AttemptResult, Observer, Result } from './attempt/result.js';
export { HealthCheckError } from './errors.js';
export { needsStandIn } from './layers/stand-in.js';
export type { Call, StaleEntry, StandIn } from './layers/step.js';
export { readSettings } from './settings.js';

/** A place at the circuit, for one attempt. Its holder must either `run` or `withdraw` it. */
export interface AttemptPermit {
  readonly isProbe: boolean;
  /** Whether the attempt has its verdict, or was withdrawn. */
  readonly isOver: boolean;
  /**
   * Makes the attempt and reports it to the circuit. It never rejects. If the work's operation is refused, it gives the
   * place back instead, and the result has the refusal, with the verdict `ignore`.
   */
  run(action: Action<unknown>, work?: Work): Promise<AttemptResult>;
  /** Gives up on a running attempt. That is no verdict on the service. */
  abort(reason: unknown): void;
  /** Gives the place back unused. */
  withdraw(): void;
}

/** What is known of the work that a permit is used for. */
export interface Work {
  /** Which attempt this is, from 1. */
  readonly number: number;
  /** The work itself may be why it fails, so a failure moves neither the breaker nor the pacer. */
  readonly isSuspect: boolean;
  /** The kind of call, which the circuit may refuse by itself. */
  readonly operation?: string | undefined;
}

/** The circuit's state as it last stood. Unlike `circuit.state`, reading it never causes an event. */
export interface Standing {
  /** The state that callers meet, a hold included. */
  readonly state: StateName;
  /** When the state beneath any hold began. */
  readonly since: number;
  /** It changes with each change of the state. */
  readonly epoch: number;
  /** Whether this process alone cannot reach the service, while the rest of its fleet can. */
  readonly isCutOff: boolean;
  /** Whether a call was given a `Retry-After`, and no later call has yet shown whether all would be. */
  readonly isToldToWait: boolean;
  readonly isDisposed: boolean;
}

/** One circuit, as the layers below `circuit/` see it. */
export class CircuitContract {
  readonly #core: Core;
  readonly #needsHealthCheck: boolean;

  /** With `needsHealthCheck`, no permit is a probe while the circuit's health check fails. */
  constructor(circuit: Circuit, { needsHealthCheck = false }: Pick<Request, 'needsHealthCheck'> = {}) {
    this.#core = circuit[CORE];
    this.#needsHealthCheck = needsHealthCheck;
  }

  get clock(): Clock {
    return this.#core.clock;
  }

  get standing(): Standing {
    const { breaker, pacer, isDisposed } = this.#core;
    const { since, epoch } = breaker.state;
    return {
      state: breaker.visible,
      since,
      epoch,
      isCutOff: breaker.fleet?.status.isApart === true,
      isToldToWait: pacer.isToldToWait,
      isDisposed,
    };
  }

  /** Replaces the option `hosts`, which `configure` cannot do, since `protectFetch` relies on it. */
  setHosts(hosts: Hosts | undefined): void {
    this.#core.settings = { ...this.#core.settings, hosts };
  }

  /** Gives a store to the circuit, unless it has one. A hold that is in force goes into the store. */
  join(store: FleetStore): void {
    const { breaker } = this.#core;
    if (breaker.fleet) return;
    breaker.fleet = store.join(replicaOf(this.#core));
    if (breaker.hold) breaker.fleet.held(breaker.hold);
  }

  /** As `circuit.run`, but the options are not checked, and the caller brings its own stale cache. It may throw. */
  call(action: Action<unknown>, options: Call): Promise<unknown> {
    return call(this.#core, action, options);
  }

  /** Gives the stale answer or the fallback for an `error` that came from outside `call`. With neither, it throws `error`. */
  standIn(error: unknown, options: Pick<Call, 'stale' | 'fallback'>): unknown {
    return standIn(this.#core, { error }, options);
  }

  /** Asks for a permit as a live call does. There is none if it is refused, the wait is aborted, or the circuit is disposed. */
  async permit(waitSignal: AbortSignal): Promise<AttemptPermit | undefined> {
    try {
      const request = { waitSignal, isDeferrable: true, needsHealthCheck: this.#needsHealthCheck };
      const decision = await admit(this.#core, request);
      return decision instanceof Attempt ? new Permit(this.#core, decision) : undefined;
    } catch {
      return undefined;
    }
  }

  /**
   * Joins the circuit as a caller in the background, until `signal` aborts. The function that it returns asks for a
   * permit, whose timeout starts only at `run`. It waits behind live calls and through outages, but keeps no process
   * alive. It throws or rejects once the signal has aborted or the circuit is disposed.
   */
  inBackground(signal: AbortSignal): () => AttemptPermit | Promise<AttemptPermit> {
    const caller = new BackgroundCaller(this.#core, signal, this.#needsHealthCheck);
    const wrap = (attempt: Attempt): AttemptPermit => new Permit(this.#core, attempt, caller);
    return () => {
      const attempt = caller.admit();
      return attempt instanceof Promise ? attempt.then(wrap) : wrap(attempt);
    };
  }
}

/** What a circuit, or each circuit of a group, was set up with. */
export function settingsOf(source: Circuit | CircuitGroup): Pick<Core['settings'], 'clock' | 'healthCheck'> {
  return source[CORE].settings;
}

/** The option of `limit` that leaves no room for another call just now, with its value. */
export type ReachedLimit = { readonly concurrency: number } | { readonly calls: number; readonly per: number };

export function reachedLimit(circuit: Circuit): ReachedLimit | undefined {
  const { limit, settings, clock } = circuit[CORE];
  const now = clock.now();
  const concurrency = mostInFlight(settings);
  if (limit.inFlight(now) >= concurrency) return { concurrency };
  return limit.refusal(false, now) && settings.limit.rate;
}

/** Whether anything is in line for a place. Unlike the snapshot's `waiting`, this counts a backlog's replay. */
export function hasLine(circuit: Circuit): boolean {
  return circuit[CORE].waiters !== undefined;
}

/** A group's circuit, if it has one for `key`. Unlike `get`, this makes none, and does not count as a use. */
export function memberOf(group: CircuitGroup, key: string): Circuit | undefined {
  return group[CORE].members.get(key)?.circuit;
}

/** Tells `listener` each key that a group evicts. Returns the function that stops that. */
export function onEviction(group: CircuitGroup, listener: (key: string) => void): () => void {
  group[CORE].onEviction.add(listener);
  return () => group[CORE].onEviction.delete(listener);
}

/** Shows `observer` each request for a place at a circuit, or at any of a group's. Returns the function that stops that. */
export function observe(source: Circuit | CircuitGroup, observer: Observer): () => void {
  const change = (edit: (observers: readonly Observer[]) => readonly Observer[]): void => {
    const members = source instanceof Circuit ? [] : [...source.entries()].map(([, circuit]) => circuit);
    for (const { [CORE]: core } of [source, ...members]) {
      const observers = edit(core.observers ?? []);
      core.observers = observers.length > 0 ? observers : undefined;
    }
  };
  change((observers) => [...observers, observer]);
  return () => change((observers) => observers.filter((other) => other !== observer));
}

/** It is a class because an object literal with a getter is slow to make, and each send makes one. */
class Permit implements AttemptPermit {
  readonly isProbe: boolean;
  readonly #core: Core;
  readonly #attempt: Attempt;
  readonly #caller: BackgroundCaller | undefined;

  constructor(core: Core, attempt: Attempt, caller?: BackgroundCaller) {
    this.#core = core;
    this.isProbe = attempt.isProbe;
    this.#attempt = attempt;
    this.#caller = caller;
  }

  get isOver(): boolean {
    return this.#attempt.judgement !== undefined;
  }

  run(action: Action<unknown>, work: Work = { number: 1, isSuspect: false }): Promise<AttemptResult> {
    const { number, isSuspect } = work;
    const attempt = this.#attempt;
    const operations = this.isOver ? undefined : this.#core.operations;
    const refusal = operations?.refusal(work.operation, isSuspect);
    if (refusal) return Promise.resolve(this.#refused(refusal, number));
    operations?.letThrough(work.operation, attempt);
    attempt.begin(work);
    attempt.number = number;
    attempt.isExcused = this.#caller?.excuses(attempt, isSuspect) ?? isSuspect;
    if (this.#caller) attempt.startWork();
    return attempt.run(action);
  }

  abort(reason: unknown): void {
    this.#attempt.abort(reason);
  }

  withdraw(): void {
    this.#attempt.withdraw();
  }

  #refused(error: CircuitOpenError, number: number): AttemptResult {
    const { isProbe, epoch } = this.#attempt;
    this.withdraw();
    if (!this.#caller) refuse(this.#core, error);
    const judgement = { verdict: 'ignore', retryAfter: error.retryAfter } as const;
    const flags = { isProbe, isSent: false, isExcused: true, isOperationRefused: true };
    return { outcome: { error }, judgement, number, epoch, ...flags };
  }
}

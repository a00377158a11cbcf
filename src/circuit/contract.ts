// What the backlog, telemetry, the admin port and the gateway may do with a circuit, beyond its public API.
// They take a permit and run an attempt with it, make a call through the layers, and observe. The linter keeps them
// from importing anything else of `circuit/` that `index.ts` does not export.
import type { StateName } from '../breaker/state.js';
import type { FleetStore } from '../fleet/link.js';
import type { RateLimit } from '../fleet/rate-link.js';
import type { Clock } from '../support/clock.js';
import type { CircuitGroup } from './adapters/group.js';
import { admit } from './admit.js';
import { Attempt } from './attempt.js';
import { BackgroundCaller } from './background.js';
import { call } from './call.js';
import { Circuit } from './circuit.js';
import type { Action } from './context.js';
import { CORE, type Core } from './core.js';
import type { CircuitOpenError } from './errors.js';
import { Place, type Request } from './gates/gate.js';
import type { Hosts } from './host-link.js';
import { standIn } from './layers/fallback.js';
import type { Call } from './layers/step.js';
import { replicaOf } from './replica.js';
import type { AttemptResult, Observer } from './result.js';
import { mostInFlight } from './settings.js';
import { withdraw } from './settle.js';
import { assess, type PresumedBlame } from './verdict.js';

export { RAN_OUT, RELEASED } from '../breaker/state.js';
export type { Action, CallContext, OpenBody } from './context.js';
export { HealthCheckError } from './errors.js';
export { needsStandIn } from './layers/fallback.js';
export type { Call, StaleEntry, StandIn } from './layers/step.js';
export type { AttemptResult, Observer, Result } from './result.js';
export { readSettings } from './settings.js';
export { type Blame, HEARS, type PresumedBlame } from './verdict.js';

/** A place at the circuit, for one attempt. Its holder must either `run` or `withdraw` it. The timeout starts at `run`. */
export interface AttemptPermit {
  readonly isProbe: boolean;
  /** Whether the attempt has its verdict, or was withdrawn. */
  readonly isOver: boolean;
  /**
   * Makes the attempt and reports it to the circuit. It never rejects. If the work's operation is refused, it gives the
   * place back instead, and the result has the refusal, with the verdict `ignore` and the blame on the operation.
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
  /** It is `entry` if the work itself may be why it fails. */
  readonly presumedBlame: PresumedBlame;
  /** The kind of call, which the circuit may refuse by itself. */
  readonly operation?: string | undefined;
  /** Replaces the circuit's timeout. */
  readonly timeout?: number | false | undefined;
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
  readonly isRamping: boolean;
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
    const { breaker, pacer } = this.#core.gates;
    const { since, epoch } = breaker.state;
    return {
      state: breaker.visible,
      since,
      epoch,
      isCutOff: breaker.fleet?.status.isApart === true,
      isToldToWait: pacer.model.isToldToWait,
      isRamping: pacer.model.isRamping,
      isDisposed: this.#core.isDisposed,
    };
  }

  /** Replaces the option `hosts`, which `configure` cannot do, since `protectFetch` relies on it. */
  setHosts(hosts: Hosts | undefined): void {
    this.#core.settings = { ...this.#core.settings, hosts };
  }

  /** Gives a store to the circuit, unless it has one. A hold that is in force goes into the store. */
  join(store: FleetStore): void {
    const { breaker } = this.#core.gates;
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
      return decision instanceof Place ? new Permit(this.#core, decision) : undefined;
    } catch {
      return undefined;
    }
  }

  /**
   * Joins the circuit as a caller in the background, until `signal` aborts. The function that it returns asks for a
   * permit. It waits behind live calls and through outages, but keeps no process
   * alive. It throws or rejects once the signal has aborted or the circuit is disposed.
   */
  inBackground(signal: AbortSignal): () => AttemptPermit | Promise<AttemptPermit> {
    const caller = new BackgroundCaller(this.#core, signal, this.#needsHealthCheck);
    const wrap = (place: Place): AttemptPermit => new Permit(this.#core, place, caller);
    return () => {
      const place = caller.admit();
      return place instanceof Promise ? place.then(wrap) : wrap(place);
    };
  }
}

/** What a circuit, or each circuit of a group, was set up with. */
export function settingsOf(source: Circuit | CircuitGroup): Pick<Core['settings'], 'clock' | 'healthCheck'> {
  return source[CORE].settings;
}

/** The option of `limit` that leaves no room for another call just now, with its value. */
export type ReachedLimit = { readonly concurrency: number } | RateLimit;

export function reachedLimit(circuit: Circuit): ReachedLimit | undefined {
  const { gates, settings, clock } = circuit[CORE];
  const now = clock.now();
  const concurrency = mostInFlight(settings);
  if (gates.limit.inFlight(now) >= concurrency) return { concurrency };
  return gates.limit.reachedRate(now);
}

/** Whether anything is in line for a place. Unlike the snapshot's `waiting`, this counts a backlog's replay. */
export function hasLine(circuit: Circuit): boolean {
  return circuit[CORE].waiting?.isAnyInLine === true;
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

class Permit implements AttemptPermit {
  readonly isProbe: boolean;
  readonly #core: Core;
  readonly #place: Place;
  readonly #caller: BackgroundCaller | undefined;
  #attempt: Attempt | undefined;

  constructor(core: Core, place: Place, caller?: BackgroundCaller) {
    this.isProbe = place.role === 'probe';
    this.#core = core;
    this.#place = place;
    this.#caller = caller;
  }

  get isOver(): boolean {
    return this.#place.isOver;
  }

  run(action: Action<unknown>, work: Work = { number: 1, presumedBlame: 'service' }): Promise<AttemptResult> {
    const place = this.#place;
    const { clock, gates } = this.#core;
    const now = clock.now();
    place.request = work;
    place.presumedBlame = work.presumedBlame;
    if (gates.operations && place.role !== 'part') {
      gates.breaker.refresh(now);
      const refusal = gates.operations?.refusalOf(work.operation, work.presumedBlame, now);
      if (refusal) return Promise.resolve(this.#refused(refusal, work));
      gates.operations?.started(place, now);
    }
    this.#caller?.workStarts(place, now);
    this.#attempt = new Attempt(this.#core, place, work.number, now);
    return this.#attempt.run(action);
  }

  abort(reason: unknown): void {
    this.#attempt?.abort(reason);
  }

  withdraw(): void {
    withdraw(this.#core, this.#place);
  }

  #refused(error: CircuitOpenError, request: Work): AttemptResult {
    const { number, presumedBlame } = request;
    this.withdraw();
    if (!this.#caller) this.#core.refuse(error);
    const ignored = { verdict: 'ignore', retryAfter: error.retryAfter } as const;
    const judgement = assess({ judgement: ignored, latency: 0, presumedBlame, isOperationFailing: true });
    const { isProbe } = this;
    return { outcome: { error }, judgement, request, number, isProbe, isSent: false, epoch: this.#place.epoch };
  }
}

// Refuses an operation that keeps failing while others succeed, so that it does not open the circuit. An example:
//
// 1. `GET /reports/*` fails. From now on the circuit reads each call's operation, which a healthy circuit never does.
// 2. It goes on failing, with successes of `GET /orders/*` in between. The circuit counts these failures as it does any,
//    so a real outage opens it no later than it would otherwise.
// 3. After five more in a row, the operation is refused (failing-operation.ts). It is probed after each cooldown, and
//    neither the circuit nor the pacer counts its failures.
// 4. A probe succeeds, and the operation is forgotten.
//
// If reports are nearly all of the traffic, step 2 looks like an outage, and the circuit opens. Reports would then take
// every probe too. So the first operation to fail its probe rests for a cooldown, and the circuit stays half-open for the others.
import { backoffDelay } from '../../breaker/backoff.js';
import type { StateName } from '../../breaker/state.js';
import { DEFAULT_RULES } from '../../breaker/trip.js';
import { JUDGED, type Judgement } from '../../breaker/verdict.js';
import { Sleeps } from '../../support/sleeps.js';
import type { Attempt } from '../attempt/attempt.js';
import type { AttemptResult } from '../attempt/result.js';
import type { Core } from '../core.js';
import type { CircuitOpenError } from '../errors.js';
import type { Decision } from './decide.js';
import { FailingOperation } from './failing-operation.js';
import type { Request } from './request.js';

/** So many operations can be watched, and as many can be refused. Those that are watched never push out a refused one. */
const MOST_OPERATIONS = 100;

/** An operation that has not failed or been refused for this many milliseconds is forgotten. */
const FORGOTTEN_AFTER = { recovered: 2_000, failing: 60_000, refused: 300_000 };

/** A half-open circuit keeps its probes for other operations only if one of them has asked within this many milliseconds. */
const LATELY = 10_000;

const SWEEP_EVERY = 1_000;

/** An operation that is refused, as plain data. */
export interface OperationSnapshot {
  /** The operation's name. */
  readonly operation: string;
  /** `open` during its cooldown, and `half-open` once it is due for a probe. */
  readonly state: StateName;
  /** Why it is in this state. */
  readonly reason: string;
  /** The milliseconds until it is probed. */
  readonly retryAfter: number;
}

/** Hears how an attempt counts. Trip rules that a user has set speak of the whole circuit, so they turn all this off. */
export function recordOperation(core: Core, attempt: Attempt & AttemptResult, counted: Judgement, now: number): void {
  const isTrouble = counted.verdict === 'failure' && core.settings.trip === DEFAULT_RULES;
  if (isTrouble && attempt.operation !== undefined) core.operations ??= new Operations(core);
  core.operations?.record(attempt, counted, now);
}

/** The operations of one circuit that are in trouble. It leaves the core when there are none. */
export class Operations {
  /** The calls with `wait` whose operation is refused. They stay out of the circuit's line, which they would block. */
  readonly sleeps = new Sleeps();
  readonly #core: Core;
  /** The one that failed longest ago is first. */
  readonly #watched = new Map<string | undefined, FailingOperation>();
  readonly #refused = new Map<string | undefined, FailingOperation>();
  #servedOrder = 0;
  #sweptAt = -Infinity;
  /** The latest call that met the circuit in an outage and is not of a refused operation, and when two such last differed. */
  #asked = { name: undefined as string | undefined, at: -Infinity, mixedAt: -Infinity };
  /** The operation that rests in this `epoch` of the half-open circuit. */
  #resting: { readonly operation: FailingOperation; readonly epoch: number; readonly since: number } | undefined;

  constructor(core: Core) {
    this.#core = core;
  }

  get mayRefuse(): boolean {
    return this.#refused.size > 0 || !this.#core.breaker.isClosedWithoutHold;
  }

  isRefused(request: Pick<Request, 'operation'>): boolean {
    return this.#refused.size > 0 && this.#refused.has(request.operation);
  }

  /** Why a call of this operation may not start, if it may not. `isSuspect` says that its work has failed before. */
  refusal(name: string | undefined, isSuspect: boolean): CircuitOpenError | undefined {
    const { breaker, clock } = this.#core;
    const now = clock.now();
    breaker.refresh(now);
    const { kind, epoch } = breaker.state;
    const refused = this.#refused.get(name);
    const asked = this.#asked;
    if (kind !== 'closed' && !refused) {
      const isMixed = name !== asked.name && now - asked.at < LATELY;
      this.#asked = { name, at: now, mixedAt: isMixed ? now : asked.mixedAt };
    }
    const operation = refused ?? this.#watched.get(name);
    if (!operation || breaker.hold || breaker.isInsideProbe) return undefined;

    const isResting = now < operation.restsUntil;
    if (!refused) return isResting && this.#resting?.epoch === epoch ? operation.refusal : undefined;
    refused.seenAt = now;
    const givesWay = (isResting && isSuspect) || (kind !== 'closed' && now - asked.at < LATELY);
    if (!givesWay && refused.isDueForProbe(now)) return undefined;
    return kind === 'open' ? breaker.refusal() : refused.refusal;
  }

  /** Hears what became of a call that got no `refusal`. If its operation is refused, it is the probe. */
  letThrough<Made extends Decision | Promise<Decision>>(name: string | undefined, decision: Made): Made {
    this.#refused.get(name)?.probeWith(decision, this.#core.clock.now());
    return decision;
  }

  /** Puts a failure down to its operation, if that is refused or is to rest. Call it before anyone else hears of it. */
  excuse(attempt: Attempt & AttemptResult): void {
    const { judgement, epoch, isExcused, operation: name } = attempt;
    const { breaker, clock, waiters } = this.#core;
    const now = clock.now();
    const refused = this.#refused.get(name);
    const operation = refused ?? this.#watched.get(name);
    if (!operation?.isFailing || judgement.trip) return;

    // Callers who are in line already would take the probes, whatever their operation.
    const mayRest =
      attempt.isProbe && epoch === breaker.state.epoch && !waiters?.callers && now - this.#asked.mixedAt < LATELY;
    const startsToRest = refused ? isExcused : mayRest && !isExcused && this.#resting?.epoch !== epoch;
    if (startsToRest) {
      const { cooldown, random, retryAfter } = breaker.opening(judgement, now);
      const { openings } = refused?.stateAt(now) ?? breaker.state;
      operation.restsUntil = now + Math.max(backoffDelay(cooldown, openings, random), retryAfter);
      // One bad entry of a backlog must not keep the operation's other calls from probing.
      if (refused) refused.probeWith(undefined, now);
      else this.#resting = { operation, epoch, since: now };
    }
    // Probes run together, so more than one of the resting operation's may have started.
    const isResting = mayRest && this.#resting?.operation === operation && attempt.admittedAt <= this.#resting.since;
    attempt.isOperationRefused = refused !== undefined;
    attempt.isExcused ||= refused !== undefined || isResting;
  }

  record(attempt: Attempt & AttemptResult, { verdict }: Judgement, now: number): void {
    const { ticket, judgement, operation: name } = attempt;
    // A health check has no ticket.
    if (!ticket) return;
    const order = typeof ticket === 'number' ? ticket : ticket.order;
    const refused = this.#refused.get(name);
    if (verdict === 'success') this.#servedOrder = Math.max(this.#servedOrder, order);

    if (refused?.isProbedBy(attempt)) {
      // A probe that calls its own operation is refused there, and so could never pass.
      const finding = attempt.outcome.error === refused.refusal ? JUDGED.success : judgement;
      if (!refused.probed(finding, this.#core.breaker.opening(finding, now))) {
        this.#serveAgain(name, 'a probe succeeded');
      }
    } else if (verdict === 'success') {
      this.#watched.get(name)?.served(order, now);
    } else if (verdict === 'failure' && name !== undefined && !refused && !attempt.isExcused) {
      this.#failed(name, order, judgement, now);
    }
    if (now - this.#sweptAt >= SWEEP_EVERY) this.#sweep(now);
  }

  snapshot(now: number): OperationSnapshot[] | undefined {
    this.#sweep(now);
    if (this.#refused.size === 0) return undefined;
    return [...this.#refused].map(([name, operation]) => {
      const { kind, reason } = operation.stateAt(now);
      return { operation: name as string, state: kind, reason, retryAfter: operation.retryAfter(now) };
    });
  }

  /** Forgets every operation, and lets the calls that wait for one ask again. */
  end(): void {
    this.#watched.clear();
    this.#core.operations = undefined;
    for (const name of this.#refused.keys()) this.#serveAgain(name, 'its failures were forgotten');
    this.sleeps.wakeAll();
  }

  #serveAgain(name: string | undefined, reason: string): void {
    this.#refused.delete(name);
    this.sleeps.wakeAll();
    if (!this.#core.isDisposed)
      this.#core.events.emit('operation', { operation: name as string, state: 'closed', reason });
  }

  #failed(name: string, order: number, judgement: Judgement, now: number): void {
    const watched = this.#watched;
    const operation = watched.get(name) ?? new FailingOperation(this.#core, name);
    const reason = operation.failed(order, this.#servedOrder, now);
    operation.seenAt = now;
    watched.delete(name);
    if (reason && this.#refused.size < MOST_OPERATIONS) {
      operation.open(reason, this.#core.breaker.opening(judgement, now));
      this.#refused.set(name, operation);
      this.#core.events.emit('operation', { operation: name, state: 'open', reason });
      return;
    }
    if (watched.size >= MOST_OPERATIONS) watched.delete(watched.keys().next().value);
    watched.set(name, operation);
  }

  #sweep(now: number): void {
    this.#sweptAt = now;
    for (const operations of [this.#watched, this.#refused]) {
      for (const [name, { seenAt, isFailing }] of operations) {
        const kind = operations === this.#refused ? 'refused' : isFailing ? 'failing' : 'recovered';
        if (now - seenAt < FORGOTTEN_AFTER[kind]) continue;
        if (kind === 'refused') this.#serveAgain(name, 'nothing has called it for five minutes');
        else operations.delete(name);
      }
    }
    if (this.#watched.size + this.#refused.size === 0) this.end();
  }
}

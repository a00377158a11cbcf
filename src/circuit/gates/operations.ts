// Refuses an operation that fails alone, so that it does not open the circuit. An example:
//
// 1. `GET /reports/*` fails. From now on the circuit reads each call's operation, which a healthy circuit never does.
// 2. It goes on failing, with successes of `GET /orders/*` in between. These failures are still blamed on the service,
//    so a real outage opens the circuit no later than it would otherwise.
// 3. After five more in a row, the operation is refused (failing-operation.ts). It is probed after each cooldown, and
//    its failures are blamed on it.
// 4. A probe succeeds, and the operation is forgotten.
//
// If reports are nearly all of the traffic, step 2 looks like an outage, and the circuit opens. Reports would then take
// every probe too. So the first operation to fail its probe is _suspended_ for a cooldown, and the circuit stays
// half-open for the others.
import { backoffDelay } from '../../breaker/backoff.js';
import type { Opening, State, StateName } from '../../breaker/state.js';
import { JUDGED, type Judgement } from '../../breaker/verdict.js';
import { LruMap } from '../../support/lru-map.js';
import type { CircuitOpenError } from '../errors.js';
import { type Assessment, HEARS, type PresumedBlame } from '../verdict.js';
import { FailingOperation } from './failing-operation.js';
import type { Gate, GateContext, Place, Request, Role } from './gate.js';

/** So many operations can be watched, and as many can be refused. Those that are watched never push out a refused one. */
const MOST_OPERATIONS = 100;

/** An operation that has not failed or been refused for this many milliseconds is forgotten. */
const FORGOTTEN_AFTER = { recovered: 2_000, failing: 60_000, refused: 300_000 };

/** A half-open circuit keeps its probes for other operations only if one of them has asked within this many milliseconds. */
const DEMAND_LASTS = 10_000;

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

export interface OperationsOwner {
  readonly circuitState: State;
  readonly isHeld: boolean;
  readonly hasCallersInLine: boolean;
  opening(judgement: Judgement, now: number): Opening;
  wake(): void;
}

/** The operations of one circuit that are in trouble. */
export class Operations implements Gate {
  readonly #context: GateContext;
  readonly #owner: OperationsOwner;
  readonly #watched = new LruMap<string | undefined, FailingOperation>(MOST_OPERATIONS);
  readonly #refused = new Map<string | undefined, FailingOperation>();
  /** The highest order among the service's successes. */
  #servedOrder = 0;
  #sweptAt = -Infinity;
  /** The latest call that met the circuit in an outage and is not of a refused operation, and when two such last differed. */
  #asked = { name: undefined as string | undefined, at: -Infinity, mixedAt: -Infinity };
  /** The operation that is suspended in this `epoch` of the half-open circuit. */
  #suspended: { readonly operation: FailingOperation; readonly epoch: number; readonly since: number } | undefined;

  constructor(context: GateContext, owner: OperationsOwner) {
    this.#context = context;
    this.#owner = owner;
  }

  get isEmpty(): boolean {
    return this.#watched.size + this.#refused.size === 0;
  }

  refusal(request: Request, _role: Role, now: number): CircuitOpenError | undefined {
    const mayRefuse = this.#refused.size > 0 || this.#owner.circuitState.kind !== 'closed';
    // A backlog's permit learns its operation later, and then asks `refusalOf`.
    if (!mayRefuse || request.isBackground || request.isDeferrable) return undefined;
    return this.refusalOf(request.operation, 'service', now);
  }

  refusalOf(name: string | undefined, presumedBlame: PresumedBlame, now: number): CircuitOpenError | undefined {
    const { kind, epoch } = this.#owner.circuitState;
    const refused = this.#refused.get(name);
    const asked = this.#asked;
    if (kind !== 'closed' && !refused) {
      const isMixed = name !== asked.name && now - asked.at < DEMAND_LASTS;
      this.#asked = { name, at: now, mixedAt: isMixed ? now : asked.mixedAt };
    }
    const operation = refused ?? this.#watched.get(name);
    if (!operation || this.#owner.isHeld) return undefined;

    const isSuspended = now < operation.suspendedUntil;
    if (!refused) return isSuspended && this.#suspended?.epoch === epoch ? operation.refusal : undefined;
    refused.seenAt = now;
    const givesWay = (isSuspended && presumedBlame === 'entry') || (kind !== 'closed' && now - asked.at < DEMAND_LASTS);
    return givesWay || !refused.isDueForProbe(now) ? refused.refusal : undefined;
  }

  isRefused(request: Request): boolean {
    return this.#refused.size > 0 && this.#refused.has(request.operation);
  }

  /** A call of a refused operation that gets to start is its probe. */
  started(place: Place, now: number): void {
    if (this.#refused.size > 0) this.#refused.get(place.operation)?.probeWith(place, now);
  }

  /** Whether a failure of this call is to be blamed on its operation. It changes nothing. */
  isFailing(place: Place, now: number): boolean {
    const name = place.operation;
    if (this.#refused.has(name)) return true;
    const operation = this.#watched.get(name);
    if (!operation?.isFailing || !this.#maySuspend(place, now)) return false;
    const suspended = this.#suspended;
    if (suspended?.epoch !== place.epoch) return place.presumedBlame === 'service';
    // Probes run together, so more than one of the suspended operation's may have started.
    return suspended.operation === operation && place.admittedAt <= suspended.since;
  }

  ended(place: Place, assessment: Assessment | undefined, now: number): void {
    if (!assessment) return;
    const { order, operation: name } = place;
    const { verdict, blame } = assessment;
    const refused = this.#refused.get(name);
    if (verdict === 'success') this.#servedOrder = Math.max(this.#servedOrder, order);
    if (blame === 'operation') this.#suspendIfDue(place, name, assessment, now);

    if (refused?.isProbedBy(place)) this.#probed(name, refused, assessment, now);
    else if (verdict === 'success') this.#watched.get(name)?.served(order, now);
    else if (verdict === 'failure' && HEARS[blame].operations && blame !== 'operation' && !refused)
      this.#failed(name, order, assessment, now);
    if (now - this.#sweptAt >= SWEEP_EVERY) this.#sweep(now);
  }

  /** A probe that calls its own operation is refused there, and so could never pass. It is taken to have passed. */
  passIfSelfRefused(place: Place, error: unknown, now: number): void {
    const name = place.operation;
    const refused = this.#refused.get(name);
    if (refused?.isProbedBy(place) && error === refused.refusal) this.#probed(name, refused, JUDGED.success, now);
  }

  nextChance(now: number): number {
    const times = [...this.#refused.values()].map((operation) => operation.nextProbeAt);
    if (times.length > 0) times.push(this.#asked.at + DEMAND_LASTS);
    if (this.#suspended) times.push(this.#suspended.operation.suspendedUntil);
    return Math.min(...times.filter((time) => time > now));
  }

  snapshot(now: number): OperationSnapshot[] | undefined {
    const wereRefused = this.#refused.size;
    this.#sweep(now);
    if (this.#refused.size < wereRefused) this.#owner.wake();
    if (this.#refused.size === 0) return undefined;
    return [...this.#refused].map(([name, operation]) => {
      const { kind, reason } = operation.stateAt(now);
      return { operation: name as string, state: kind, reason, retryAfter: operation.retryAfter(now) };
    });
  }

  forgetAll(): void {
    this.#watched.clear();
    for (const name of this.#refused.keys()) this.#serveAgain(name, 'its failures were forgotten');
  }

  /** Whether the call is a probe of the circuit, and other operations are asking for those too. */
  #maySuspend({ role, epoch }: Place, now: number): boolean {
    const { circuitState, hasCallersInLine } = this.#owner;
    const isProbe = role === 'probe' && epoch === circuitState.epoch;
    // Callers in line would take the probes one after another, and each would pay for finding the service still down.
    return isProbe && !hasCallersInLine && now - this.#asked.mixedAt < DEMAND_LASTS;
  }

  #suspendIfDue(place: Place, name: string | undefined, judgement: Judgement, now: number): void {
    const refused = this.#refused.get(name);
    const operation = refused ?? this.#watched.get(name);
    const isDue = refused ? place.presumedBlame === 'entry' : this.#suspended?.epoch !== place.epoch;
    if (!operation || !isDue) return;
    const { cooldown, random, retryAfter } = this.#owner.opening(judgement, now);
    const { openings } = refused?.stateAt(now) ?? this.#owner.circuitState;
    operation.suspendedUntil = now + Math.max(backoffDelay(cooldown, openings, random), retryAfter);
    // One bad entry of a backlog must not keep the operation's other calls from probing.
    if (refused) refused.probeWith(undefined, now);
    else this.#suspended = { operation, epoch: place.epoch, since: now };
  }

  #probed(name: string | undefined, operation: FailingOperation, judgement: Judgement, now: number): void {
    if (!operation.probed(judgement, this.#owner.opening(judgement, now))) this.#serveAgain(name, 'a probe succeeded');
  }

  #serveAgain(name: string | undefined, reason: string): void {
    this.#refused.delete(name);
    this.#context.events.emit('operation', { operation: name as string, state: 'closed', reason });
  }

  #failed(name: string | undefined, order: number, judgement: Judgement, now: number): void {
    if (name === undefined) return;
    const operation = this.#watched.use(name, () => new FailingOperation(this.#context, name));
    const reason = operation.failed(order, this.#servedOrder, now);
    operation.seenAt = now;
    if (!reason || this.#refused.size >= MOST_OPERATIONS) return;
    operation.open(reason, this.#owner.opening(judgement, now));
    this.#watched.delete(name);
    this.#refused.set(name, operation);
    this.#context.events.emit('operation', { operation: name, state: 'open', reason });
  }

  #sweep(now: number): void {
    this.#sweptAt = now;
    for (const [name, { seenAt, isFailing }] of this.#watched) {
      if (now - seenAt >= FORGOTTEN_AFTER[isFailing ? 'failing' : 'recovered']) this.#watched.delete(name);
    }
    for (const [name, { seenAt }] of this.#refused) {
      if (now - seenAt >= FORGOTTEN_AFTER.refused) this.#serveAgain(name, 'nothing has called it for five minutes');
    }
  }
}

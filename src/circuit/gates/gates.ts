import type { Opening, State } from '../../breaker/state.js';
import type { Judgement } from '../../breaker/verdict.js';
import type { Refusal } from '../errors.js';
import type { Assessment } from '../verdict.js';
import { Breaker, type BreakerOwner } from './breaker.js';
import { type Decision, type GateContext, Place, type Request, type Role } from './gate.js';
import { Limit } from './limit.js';
import { Operations, type OperationsOwner } from './operations.js';
import { PacerGate } from './pacer.js';

/** What the gates need of their circuit together. */
export interface GatesOwner extends GateContext {
  readonly hasCallersInLine: boolean;
  /** A gate may now admit a call that it has refused. */
  wake(): void;
  /** Probes have closed the circuit while its health check was failing. */
  closedWithoutCheck(): void;
}

/** The gates of one circuit. It asks them in turn, and carries the few facts that one of them needs of another. */
export class Gates implements BreakerOwner, OperationsOwner {
  readonly breaker: Breaker;
  readonly pacer: PacerGate;
  readonly limit: Limit;
  /** It exists only while some operation is in trouble, so a healthy circuit need not read each call's operation. */
  operations: Operations | undefined;
  /** When a call last succeeded. */
  servedAt = -Infinity;
  readonly #owner: GatesOwner;
  #admitted = 0;

  constructor(owner: GatesOwner) {
    this.#owner = owner;
    this.breaker = new Breaker(owner, this);
    this.pacer = new PacerGate(owner);
    this.limit = new Limit(owner);
  }

  /** Gives a place, which the caller holds from now on, or the reason why there is none. */
  decide(request: Request, role: Role, now: number): Decision {
    if (role === 'part') return this.#place(request, role, now);
    const refusal = this.refusal(request, role, now);
    if (refusal) return refusal;
    const place = this.#place(request, role, now);
    this.limit.started(place, now);
    this.breaker.started(place, now);
    this.pacer.started(place, now);
    this.operations?.started(place, now);
    return place;
  }

  refusal(request: Request, role: Role, now: number): Refusal | undefined {
    const ofOperation = this.operations?.refusal(request, role, now);
    // An open circuit's own refusal says more.
    if (ofOperation) return this.breaker.state.kind === 'open' ? this.breaker.error() : ofOperation;
    return (
      this.breaker.refusal(request, role) ??
      this.pacer.refusal(request, role, now) ??
      // Held closed, the circuit has its usual traffic, and a probe is no exception to the limit.
      this.limit.refusal(request, this.breaker.hold ? 'call' : role, now)
    );
  }

  /** Names the kind of call that a gate holds back while it lets others pass, if this request is of such a kind. */
  singlesOut(request: Request, now: number): object | undefined {
    return this.operations?.refusal(request, 'call', now) ?? this.breaker.singlesOut(request, now);
  }

  /** Until then a live call that the breaker refuses may wait instead, since a probe is about to be answered. */
  get probeDueBy(): number {
    const { probedAt } = this.breaker;
    return probedAt > -Infinity && this.#owner.settings.ramp ? probedAt + this.pacer.model.probeTime : -Infinity;
  }

  /** A place for the health check. Only the breaker knows of it. */
  placeForCheck(request: Request, now: number): Place {
    const place = this.#place(request, 'check', now);
    this.breaker.started(place, now);
    return place;
  }

  /** The breaker is last, since its listeners must find the other gates up to date. */
  ended(place: Place, assessment: Assessment | undefined, now: number): void {
    if (place.role === 'part') return;
    if (place.role !== 'check') {
      if (assessment?.verdict === 'failure' && this.#owner.settings.refuseOperations && place.operation !== undefined)
        this.operations ??= new Operations(this.#owner, this);
      if (assessment?.verdict === 'success') this.servedAt = now;
      this.limit.ended(place);
      this.pacer.ended(place, assessment, now);
      this.operations?.ended(place, assessment, now);
      if (this.operations?.isEmpty) this.operations = undefined;
    }
    this.breaker.ended(place, assessment, now);
  }

  /** Gives back all that a place holds, as if it had not been given. */
  withdraw(place: Place, now: number): void {
    if (place.isOver) return;
    place.isOver = true;
    if (place.role !== 'part') this.limit.refund(place);
    this.ended(place, undefined, now);
  }

  bodyEnded(place: Place, assessment: Assessment, now: number): void {
    this.limit.bodyEnded(place);
    this.breaker.bodyEnded(place, assessment, now);
  }

  nextChance(now: number): number {
    const gates = [this.operations, this.breaker, this.pacer, this.limit];
    return Math.min(...gates.map((gate) => gate?.nextChance(now) ?? Infinity));
  }

  /** Follows a change of the settings. */
  reconfigure(now: number): void {
    if (!this.#owner.settings.refuseOperations) this.forgetOperations();
    this.pacer.reconfigure();
    this.limit.reconfigure();
    this.breaker.reconfigure(now);
  }

  forgetOperations(): void {
    const { operations } = this;
    this.operations = undefined;
    operations?.forgetAll();
  }

  #place(request: Request, role: Role, now: number): Place {
    return new Place(request, role, ++this.#admitted, this.breaker.state.epoch, now);
  }

  // What the breaker asks for.

  get probesAtOnce(): number {
    return this.pacer.model.probesAtOnce;
  }

  stateChanged(isRecovery: boolean): void {
    const { breaker, pacer } = this;
    const { clock, settings } = this.#owner;
    if (breaker.visible === 'closed') pacer.model.closed(settings.ramp && isRecovery, breaker.fleet, clock.now());
    else pacer.model.opened(!breaker.hold, clock.now());
  }

  wake(): void {
    this.#owner.wake();
  }

  closedWithoutCheck(): void {
    this.#owner.closedWithoutCheck();
  }

  // What the operations ask for.

  get circuitState(): State {
    return this.breaker.state;
  }

  get isHeld(): boolean {
    return this.breaker.hold !== undefined;
  }

  get hasCallersInLine(): boolean {
    return this.#owner.hasCallersInLine;
  }

  opening(judgement: Judgement, now: number): Opening {
    return this.breaker.opening(judgement, now);
  }
}

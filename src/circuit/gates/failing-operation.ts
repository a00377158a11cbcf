import { afterFinding, probeFinding } from '../../breaker/probes.js';
import { initialState, type Opening, opened, type State, stateAt } from '../../breaker/state.js';
import { countCall, createCounts, DEFAULT_RULES, evidenceOf, failureTrip, type TripRules } from '../../breaker/trip.js';
import type { Judgement } from '../../breaker/verdict.js';
import { CircuitOpenError } from '../errors.js';
import type { GateContext, Place } from './gate.js';
import { DEFAULT_TERM } from './lease.js';

/** An operation is refused only while it does nothing but fail. So it has no rule for a rate, and one probe decides. */
const RULES: TripRules = { ...DEFAULT_RULES, rate: undefined };
const PROBES = { calls: 1, successRatio: 1 };

/** The breaker of one operation that has failed lately. An `order` is a call's number among those that have started. */
export class FailingOperation {
  readonly refusal: CircuitOpenError;
  /** When it last failed or was refused. */
  seenAt = 0;
  /** Until then it gives way to other work, after a failed probe that opened neither it nor the circuit. */
  suspendedUntil = -Infinity;
  #state: State = initialState(0);
  readonly #counts = createCounts(RULES);
  #servedOrder = 0;
  /** The highest order among its failures and the service's successes, when it began to fail or last failed alone. */
  #failedOrder = 0;
  #hasFailedAlone = false;
  #probe: Place | undefined;
  #probedAt = 0;

  constructor({ name: circuit, clock }: GateContext, name: string) {
    const problem = `refuses the operation ${JSON.stringify(name)}, which keeps failing`;
    this.refusal = new CircuitOpenError(circuit, problem, () => this.retryAfter(clock.now()));
  }

  /** Whether its latest call failed. */
  get isFailing(): boolean {
    return this.#counts.streak > 0;
  }

  stateAt(now: number): State {
    return stateAt(this.#state, now);
  }

  retryAfter(now: number): number {
    const probeAt = this.#state.kind === 'open' ? this.#state.probeAt : now;
    return Math.ceil(Math.max(probeAt, this.suspendedUntil, now) - now);
  }

  /** A probe that hangs keeps the next one out for one term only. */
  get nextProbeAt(): number {
    if (this.#probe?.isOver === false) return this.#probedAt + DEFAULT_TERM;
    return this.#state.kind === 'open' ? this.#state.probeAt : -Infinity;
  }

  isDueForProbe(now: number): boolean {
    return now >= this.nextProbeAt && this.stateAt(now).kind === 'half-open';
  }

  probeWith(place: Place | undefined, now: number): void {
    this.#probe = place;
    this.#probedAt = now;
  }

  isProbedBy(place: Place): boolean {
    return place === this.#probe;
  }

  /** Returns whether it is still refused. */
  probed(judgement: Judgement, opening: Opening): boolean {
    const state = this.stateAt(opening.now);
    this.#probe = undefined;
    if (state.kind === 'half-open') this.#state = afterFinding(state, probeFinding(judgement, false), PROBES, opening);
    return this.#state.kind !== 'closed';
  }

  served(order: number, now: number): void {
    this.#servedOrder = Math.max(this.#servedOrder, order);
    this.#hasFailedAlone = false;
    countCall(this.#counts, RULES, false, false, now);
  }

  /**
   * Counts a failure, and gives the reason to refuse the operation, if there is one. `servedOrder` is the highest order
   * among the service's successes.
   *
   * It fails _alone_ if another call has both started and succeeded since it began to fail, or last failed alone. No
   * failure in an outage does. The streak is counted from the first such failure, and only another one can complete it.
   */
  failed(order: number, servedOrder: number, now: number): string | undefined {
    // A call that started later has succeeded, so this failure is old news.
    if (order < this.#servedOrder) return undefined;
    const failsAlone = this.isFailing && servedOrder > this.#failedOrder;
    if (failsAlone || !this.isFailing) this.#failedOrder = Math.max(this.#failedOrder, order, servedOrder);
    if (failsAlone && !this.#hasFailedAlone) this.#counts.streak = 0;
    this.#hasFailedAlone ||= failsAlone;
    countCall(this.#counts, RULES, true, false, now);
    return failsAlone ? failureTrip(evidenceOf(this.#counts, RULES, now), RULES) : undefined;
  }

  open(reason: string, opening: Opening): void {
    this.#state = opened(this.#state, `${reason}, while other calls succeeded`, opening);
  }
}

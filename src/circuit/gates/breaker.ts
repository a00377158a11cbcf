import { FailingCheck } from '../../breaker/failing-check.js';
import {
  afterFinding,
  CLASSIFIED_AS_OUTAGE,
  decided,
  healthFinding,
  mayProbe,
  probeFinding,
} from '../../breaker/probes.js';
import {
  type Cause,
  type Closed,
  closed,
  type Hold,
  initialState,
  isReset,
  type Opening,
  RAN_OUT,
  type State,
  type StateName,
  stateAt,
  timeLeft,
  tripped,
} from '../../breaker/state.js';
import {
  type Counts,
  countCall,
  createCounts,
  evidenceOf,
  failureTrip,
  isSlow,
  slownessTrip,
} from '../../breaker/trip.js';
import { grantedWait, JUDGED, type Judgement, type LastFailure } from '../../breaker/verdict.js';
import type { FleetLink } from '../../fleet/link.js';
import { randomOf } from '../../support/clock.js';
import { ownerAmong } from '../../support/scope.js';
import { longestStall } from '../../support/stalls.js';
import { CircuitOpenError } from '../errors.js';
import { type Assessment, HEARS } from '../verdict.js';
import type { Gate, GateContext, Place, Request, Role } from './gate.js';
import { HeldSuccesses } from './held-successes.js';
import { Lease } from './lease.js';

export interface BreakerOwner {
  /** How many probes may run together, unless the user has said. */
  readonly probesAtOnce: number;
  /** The state that callers meet has changed, and no listener knows yet. A recovery is a closing that nobody forced. */
  stateChanged(isRecovery: boolean): void;
  closedWithoutCheck(): void;
  wake(): void;
}

/** Keeps the state that the pure functions of `breaker/` move, together with the hold and the probes' leases. */
export class Breaker implements Gate {
  readonly #context: GateContext;
  readonly #owner: BreakerOwner;
  #state: State;
  #hold: Hold | undefined;
  #counts: Counts | undefined;
  #leases: Set<Lease> | undefined;
  #refusal: CircuitOpenError | undefined;
  #heldSuccesses: HeldSuccesses | undefined;
  readonly #failingCheck = new FailingCheck();
  lastFailure: LastFailure | undefined;
  /** What a snapshot gives in place of the state's own cause until the state next changes, such as the end of a hold. */
  cause: Cause | undefined;
  /** Set if the circuit has a store. */
  fleet: FleetLink | undefined;

  constructor(context: GateContext, owner: BreakerOwner) {
    this.#context = context;
    this.#owner = owner;
    this.#state = initialState(context.clock.now());
  }

  get state(): State {
    return this.#state;
  }

  get hold(): Hold | undefined {
    return this.#hold;
  }

  get counts(): Counts | undefined {
    return this.#counts;
  }

  /** The state that callers meet. */
  get visible(): StateName {
    return this.#hold?.state ?? this.#state.kind;
  }

  /** Only a call's verdict, an operator or the fleet can change this. Time cannot. */
  get isClosedWithoutHold(): boolean {
    return this.#state.kind === 'closed' && !this.#hold;
  }

  /** Applies what the passing of time has changed. */
  refresh(now: number): void {
    const hold = this.#hold;
    if (hold?.until !== undefined && now >= hold.until) {
      // In the order they happened, or a cooldown that ended beneath the hold would be announced as an opening.
      this.#enter(stateAt(this.#state, hold.until));
      // A listener may have replaced it meanwhile.
      if (this.#hold === hold) this.setHold(undefined, { reason: RAN_OUT, since: hold.until });
    }
    if (this.#leases) this.#expireLeases(this.#leases, now);
    this.#enter(stateAt(this.#state, now));
  }

  nextChance(now: number): number {
    const leaseEnds = [...(this.#leases ?? [])].map(({ until }) => until);
    const probeAt = this.#state.kind === 'open' ? this.#state.probeAt : Infinity;
    const skipAt = this.#failingCheck.skipAt ?? now;
    return Math.min(probeAt, skipAt > now ? skipAt : Infinity, this.#hold?.until ?? Infinity, ...leaseEnds);
  }

  roleOf(request: Request, now: number): Role {
    if (this.isClosedWithoutHold) return 'call';
    this.refresh(now);
    if (this.#hold?.state === 'open') return 'none';
    const role = this.#roleWithoutHold(!request.needsHealthCheck && this.#failingCheck.maySkip(this.#state, now), now);
    // Held closed, calls still serve as probes, so that the state beneath the hold stays true.
    return this.#hold && role !== 'probe' ? 'call' : role;
  }

  /** As `roleOf`, for a request that the running code makes. That code may have been called from a probe. */
  roleOnArrival(request: Request, now: number): Role {
    if (this.isClosedWithoutHold) return 'call';
    this.refresh(now);
    const isInsideProbe = this.#leases !== undefined && !request.isBackground && ownerAmong(this.#leases);
    if (!isInsideProbe) return this.roleOf(request, now);
    return this.#hold ? 'call' : 'part';
  }

  isCheckDue(now: number): boolean {
    return this.roleOf({ needsHealthCheck: true }, now) === 'check';
  }

  /** While other calls may probe without the health check, those that need it are a kind of their own. */
  singlesOut(request: Request, now: number): object | undefined {
    return request.needsHealthCheck && this.#failingCheck.maySkip(this.#state, now) ? this.#failingCheck : undefined;
  }

  get isProbing(): boolean {
    return (this.#leases?.size ?? 0) > 0;
  }

  /** When the latest of the probes in flight started. A health check is no probe, and a hold makes probes irrelevant. */
  get probedAt(): number {
    if (!this.#leases || this.#hold) return -Infinity;
    return Math.max(...Array.from(this.#leases, ({ probedAt }) => probedAt));
  }

  refusal(_request: Request, role: Role): CircuitOpenError | undefined {
    return role === 'none' || role === 'check' ? this.error() : undefined;
  }

  started(place: Place, now: number): void {
    if (place.role === 'call') return;
    const lease = new Lease(place.role === 'probe' ? now : -Infinity);
    const state = this.#state;
    lease.startTerm(place.request.timeout ?? this.#context.settings.timeout, now);
    place.lease = lease;
    // The probe skips the check. It has its lease from the start of the half-open state, or a waiter would run the check.
    if (state.kind === 'open') this.#enter(stateAt({ ...state, probeAt: now }, now), new Set([lease]));
    this.#leases ??= new Set();
    this.#leases.add(lease);
    place.epoch = this.#state.epoch;
  }

  ended(place: Place, assessment: Assessment | undefined, now: number): void {
    if (place.lease) this.#leases?.delete(place.lease);
    if (!assessment) return;
    const judgement = this.#hear(place, assessment, now);
    const slow = this.#isSlow(assessment.latency, now);
    const isBad = judgement.verdict === 'failure' || judgement.trip || slow;
    if (place.hasOpenBody && !isBad && !place.lease && place.epoch === this.#state.epoch) {
      this.#heldSuccesses ??= new HeldSuccesses();
      this.#countSuccesses(this.#heldSuccesses.hold(place), now);
      return;
    }
    if (isBad) this.#countSuccesses(this.#heldSuccesses?.callFailed(), now);
    this.#record(place, judgement, slow, now);
  }

  /** `held-successes.ts` says how a body counts. */
  bodyEnded(place: Place, assessment: Assessment, now: number): void {
    if (assessment.verdict === 'success') {
      this.#countSuccesses(this.#heldSuccesses?.bodyCompleted(place), now);
      return;
    }
    this.#countSuccesses(this.#heldSuccesses?.bodyBroke(place), now);
    this.#record(place, this.#hear(place, assessment, now), false, now);
  }

  /** The error for every call refused in this state. */
  error(): CircuitOpenError {
    this.#refusal ??= new CircuitOpenError(
      this.#context.name,
      this.#whyRefused(),
      () => this.retryAfter(this.#context.clock.now()),
      this.#hold ? undefined : this.lastFailure?.summary,
    );
    return this.#refusal;
  }

  retryAfter(now: number): number {
    if (this.#hold?.state === 'closed') return 0;
    const probeAt = this.#state.kind === 'open' ? this.#state.probeAt : now;
    // Nobody knows when an open-ended hold will end; the longest cooldown is a fair time to ask again.
    const holdEnd = this.#hold ? (this.#hold.until ?? now + this.#context.settings.cooldown.max) : now;
    return Math.ceil(Math.max(probeAt, holdEnd, now) - now);
  }

  /** `cause` is that of the new hold, or of the old one's end. With `isRepeat`, listeners have heard of it already. */
  setHold(hold: Hold | undefined, cause: Cause, isRepeat = false): void {
    const { events, clock } = this.#context;
    const { reason } = cause;
    const from = this.visible;
    const isNews = !isRepeat && (hold ?? this.#hold);
    if (this.#hold) this.cause = cause;
    this.#hold = hold;
    this.#refusal = undefined;
    const to = this.visible;
    if (to !== from) {
      this.#state = { ...this.#state, epoch: this.#state.epoch + 1 };
      this.#leases = undefined;
      this.#heldSuccesses = undefined;
      this.#owner.stateChanged(to === 'closed' && !hold);
    } else if (hold?.state === 'closed') {
      // It ends a ramp, though the state stays the same.
      this.#owner.stateChanged(false);
    }
    events.together(() => {
      if (to !== from) events.emit('state', { from, to, reason });
      if (!isNews) return;
      events.emit('hold', {
        hold: hold && { state: hold.state, reason, timeLeft: timeLeft(hold, clock.now()) },
        reason,
      });
    });
    this.#owner.wake();
  }

  reset(now: number): void {
    this.lastFailure = undefined;
    this.#move({ ...closed(this.#state, 'reset', now), openings: 0 });
  }

  /** Takes the fleet's state. With `isProgress` it is the same half-open, and the running probes still count. */
  adopt(state: State, failure: LastFailure | undefined, isProgress: boolean): void {
    const { kind, epoch } = this.#state;
    if (state.kind !== 'closed') this.lastFailure = failure;
    this.#enter({ ...state, epoch: isProgress && kind === state.kind ? epoch : epoch + 1 });
  }

  /** Follows a change of the settings. */
  reconfigure(now: number): void {
    const { trip, probes } = this.#context.settings;
    this.#counts &&= createCounts(trip, this.#counts);
    // With fewer probes asked for, those already judged may be enough, and no further one would be admitted.
    if (this.#state.kind === 'half-open') this.#move(decided(this.#state, probes, this.opening(JUDGED.ignore, now)));
  }

  #expireLeases(leases: Set<Lease>, now: number): void {
    for (const lease of leases) {
      if (now < lease.until) continue;
      leases.delete(lease);
      lease.onLapse?.(now);
    }
  }

  #whyRefused(): string {
    if (this.#hold) return `is held open: ${this.#hold.reason}`;
    if (this.#state.kind === 'open') return `is open: ${this.#state.reason}`;
    return 'is half-open: other calls are finding out whether the service is back';
  }

  #roleWithoutHold(skipsCheck: boolean, now: number): Role {
    const state = this.#state;
    if (state.kind === 'closed') return 'call';
    // Asked while open too, so that the process has its turn by the time the cooldown ends.
    if (this.fleet?.askToProbe(now) === false) return 'none';
    if (state.kind === 'open') return skipsCheck ? 'probe' : 'none';

    const running = this.#leases?.size ?? 0;
    const { healthCheck, probes } = this.#context.settings;
    if (healthCheck && !state.checked && !this.#hold) {
      if (running > 0) return 'none';
      return skipsCheck ? 'probe' : 'check';
    }
    const { concurrency = this.#owner.probesAtOnce } = probes;
    return mayProbe(state, { ...probes, concurrency }, running) ? 'probe' : 'none';
  }

  /** Gives what the breaker is to count of an assessment. Refusals quote the last failure of all but a single host. */
  #hear({ epoch }: Place, assessment: Assessment, now: number): Judgement {
    const { blame, failure } = assessment;
    if (failure && blame !== 'host' && epoch === this.#state.epoch) this.lastFailure = { summary: failure, at: now };
    return HEARS[blame].breaker ? assessment : JUDGED.ignore;
  }

  /** A call is slow only by the time in which this process was running, and so could hear its answer. */
  #isSlow(latency: number, now: number): boolean {
    const { clock, settings } = this.#context;
    return isSlow(settings.trip, latency) && isSlow(settings.trip, latency - longestStall(clock, now - latency));
  }

  /** A verdict counts only in the epoch in which its call was admitted. */
  #record({ epoch, role }: Place, judgement: Judgement, slow: boolean, now: number): void {
    if (this.#hold) this.refresh(now);
    const state = this.#state;
    if (epoch !== state.epoch) return;
    if (state.kind === 'closed') this.#recordWhileClosed(state, judgement, slow, now);
    // A probe that outlived its lease is still heard: else a slow service could never be found well.
    else if (role !== 'call') this.#recordProbe(role === 'check', judgement, slow, now);
  }

  #countSuccesses(successes: number | undefined, now: number): void {
    for (let left = successes ?? 0; left > 0 && this.#state.kind === 'closed'; left--) this.#count(false, false, now);
  }

  #count(failed: boolean, slow: boolean, now: number): Counts {
    const rules = this.#context.settings.trip;
    this.#counts ??= createCounts(rules);
    const counts = this.#counts;
    countCall(counts, rules, failed, slow, now);
    this.fleet?.count(failed, slow, now);
    return counts;
  }

  #recordWhileClosed(state: Closed, judgement: Judgement, slow: boolean, now: number): void {
    const rules = this.#context.settings.trip;
    const failed = judgement.verdict === 'failure';
    let reason = judgement.trip ? CLASSIFIED_AS_OUTAGE : undefined;

    if (failed || judgement.verdict === 'success') {
      const counts = this.#count(failed, slow, now);
      if (failed) reason ??= failureTrip(evidenceOf(counts, rules, now), rules);
      if (slow) reason ??= slownessTrip(evidenceOf(counts, rules, now), rules);
    }
    if (reason) this.#move(tripped(state, reason, Boolean(this.#counts?.successes), this.opening(judgement, now)));
  }

  #recordProbe(isHealthCheck: boolean, judgement: Judgement, slow: boolean, now: number): void {
    if (this.#state.kind !== 'half-open') return;
    const finding = isHealthCheck ? healthFinding(judgement) : probeFinding(judgement, slow);
    const opening = this.opening(judgement, now);
    const cooldown = isHealthCheck ? opening.cooldown : this.#failingCheck.probed(finding, opening.cooldown);
    this.#move(afterFinding(this.#state, finding, this.#context.settings.probes, { ...opening, cooldown }));
  }

  /** What the cooldown depends on, if the circuit or one of its operations were to open now. */
  opening(judgement: Judgement, now: number): Opening {
    const { clock, settings } = this.#context;
    return { now, cooldown: settings.cooldown, random: randomOf(clock), retryAfter: grantedWait(judgement) };
  }

  /** Enters a state that this process has come to by itself, which its fleet must hear of. */
  #move(next: State): void {
    if (next !== this.#state) this.fleet?.moved(this.#state, next, this.lastFailure);
    this.#enter(next);
  }

  #enter(next: State, leases?: Set<Lease>): void {
    const previous = this.#state;
    if (next === previous) return;
    this.#state = next;
    const isCheckInDoubt = this.#failingCheck.follow(previous, next, this.#context.settings.cooldown);
    if (next.epoch === previous.epoch) return;

    this.cause = undefined;
    this.#leases = leases;
    this.#heldSuccesses = undefined;
    this.#refusal = undefined;
    if (next.kind === 'closed') this.#counts = undefined;
    if (!this.#hold) this.#owner.stateChanged(next.kind === 'closed' && !isReset(next));
    if (next.kind !== previous.kind) {
      const change = { from: previous.kind, to: next.kind, reason: next.reason };
      this.#context.events.emit(this.#hold ? 'overridden' : 'state', change);
    }
    if (isCheckInDoubt) this.#owner.closedWithoutCheck();
    this.#owner.wake();
  }
}

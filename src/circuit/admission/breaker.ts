import { nextSkipAt, skipGap } from '../../breaker/failing-check.js';
import {
  afterFinding,
  CHECK_FAILED,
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
import type { Core } from '../core.js';
import { CircuitOpenError } from '../errors.js';
import { whileWorkWaits } from '../settings.js';
import { reportWrongCheck } from './health-check.js';
import { Lease } from './lease.js';
import { followState } from './pacing.js';

/**
 * How a call may pass: as an ordinary `call`, as a `probe`, as `part` of the probe that made it,
 * after a health `check`, or not at all.
 */
export type Passage = 'call' | 'probe' | 'part' | 'check' | 'refused';

/** Keeps the state that the pure functions of `breaker/` move, together with the hold and the probes' leases. */
export class Breaker {
  readonly #core: Core;
  #state: State;
  #hold: Hold | undefined;
  #counts: Counts | undefined;
  #leases: Set<Lease> | undefined;
  #refusal: CircuitOpenError | undefined;
  /** From when a call may probe without the health check, while that keeps failing. */
  #skipCheckAt: number | undefined;
  /** Whether such a call of this process has passed, since the circuit last opened. */
  #hasPassedUnchecked = false;
  lastFailure: LastFailure | undefined;
  /** What a snapshot gives in place of the state's own cause until the state next changes, such as the end of a hold. */
  cause: Cause | undefined;
  /** Set if the circuit has a store. */
  fleet: FleetLink | undefined;

  constructor(core: Core) {
    this.#core = core;
    this.#state = initialState(core.clock.now());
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

  /** When time alone may next let a refused call through. */
  nextChance(now: number): number {
    const leaseEnds = [...(this.#leases ?? [])].map(({ until }) => until);
    const probeAt = this.#state.kind === 'open' ? this.#state.probeAt : Infinity;
    const skipAt = this.#skipCheckAt ?? now;
    return Math.min(probeAt, skipAt > now ? skipAt : Infinity, this.#hold?.until ?? Infinity, ...leaseEnds);
  }

  /** Without `mayBePart`, the call is no part of a probe that happens to be running this code. */
  passage(now: number, mayBePart: boolean, needsHealthCheck = false): Passage {
    if (this.isClosedWithoutHold) return 'call';
    this.refresh(now);
    if (this.#hold?.state === 'open') return 'refused';
    const passage = this.#passageWithoutHold(mayBePart, !needsHealthCheck && this.maySkipCheck(now), now);
    // Held closed, calls still serve as probes, so that the state beneath the hold stays true.
    return this.#hold && passage !== 'probe' ? 'call' : passage;
  }

  /** Whether a call may probe without the health check. That also ends a cooldown which the check has caused. */
  maySkipCheck(now: number): boolean {
    const { kind, reason } = this.#state;
    return now >= (this.#skipCheckAt ?? Infinity) && (kind === 'half-open' || reason === CHECK_FAILED);
  }

  /** Whether the running code was called from one of this circuit's probes. */
  get isInsideProbe(): boolean {
    return this.#leases !== undefined && ownerAmong(this.#leases) !== undefined;
  }

  get isProbing(): boolean {
    return (this.#leases?.size ?? 0) > 0;
  }

  /** The attempt that is given the lease sets its end. */
  takeLease(isHealthCheck: boolean, now: number): Lease {
    const lease = new Lease(isHealthCheck);
    const state = this.#state;
    // The probe skips the check. It has its lease from the start of the half-open state, or a waiter would run the check.
    if (state.kind === 'open') this.#enter(stateAt({ ...state, probeAt: now }, now), new Set([lease]));
    this.#leases ??= new Set();
    this.#leases.add(lease);
    return lease;
  }

  freeLease(lease: Lease): void {
    this.#leases?.delete(lease);
  }

  /** Takes in the verdict on a call that was admitted in `epoch`. */
  record(epoch: number, lease: Lease | undefined, judgement: Judgement, duration: number, now: number): void {
    if (this.#hold) this.refresh(now);
    const state = this.#state;
    if (epoch !== state.epoch) return;

    const slow = isSlow(this.#core.settings.trip, duration);
    if (state.kind === 'closed') {
      this.#recordWhileClosed(state, judgement, slow, now);
    } else if (lease) {
      // A probe that outlived its lease is still heard: else a slow service could never be found well.
      this.freeLease(lease);
      this.#recordProbe(lease, judgement, slow, now);
    }
  }

  /** The error for every call refused in this state. */
  refusal(): CircuitOpenError {
    this.#refusal ??= new CircuitOpenError(
      this.#core.name,
      this.#whyRefused(),
      () => this.retryAfter(this.#core.clock.now()),
      this.#hold ? undefined : this.lastFailure?.summary,
    );
    return this.#refusal;
  }

  retryAfter(now: number): number {
    if (this.#hold?.state === 'closed') return 0;
    const probeAt = this.#state.kind === 'open' ? this.#state.probeAt : now;
    // Nobody knows when an open-ended hold will end; the longest cooldown is a fair time to ask again.
    const holdEnd = this.#hold ? (this.#hold.until ?? now + this.#core.settings.cooldown.max) : now;
    return Math.ceil(Math.max(probeAt, holdEnd, now) - now);
  }

  /** `cause` is that of the new hold, or of the old one's end. With `isRepeat`, listeners have heard of it already. */
  setHold(hold: Hold | undefined, cause: Cause, isRepeat = false): void {
    const { events, clock } = this.#core;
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
      followState(this.#core, to === 'closed' && !hold);
    } else if (hold?.state === 'closed') {
      // It ends a ramp, though the state stays the same.
      followState(this.#core, false);
    }
    events.together(() => {
      if (to !== from) events.emit('state', { from, to, reason });
      if (!isNews) return;
      events.emit('hold', {
        hold: hold && { state: hold.state, reason, timeLeft: timeLeft(hold, clock.now()) },
        reason,
      });
    });
    this.#core.waiters?.serve();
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
    const { trip, probes } = this.#core.settings;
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

  #passageWithoutHold(mayBePart: boolean, skipsCheck: boolean, now: number): Passage {
    const state = this.#state;
    if (state.kind === 'closed') return 'call';
    if (mayBePart && this.isInsideProbe) return 'part';
    // Asked while open too, so that the process has its turn by the time the cooldown ends.
    if (this.fleet?.askToProbe(now) === false) return 'refused';
    if (state.kind === 'open') return skipsCheck ? 'probe' : 'refused';

    const running = this.#leases?.size ?? 0;
    const { healthCheck, probes } = this.#core.settings;
    if (healthCheck && !state.checked && !this.#hold) {
      if (running > 0) return 'refused';
      return skipsCheck ? 'probe' : 'check';
    }
    const { concurrency = this.#core.pacer.probesAtOnce } = probes;
    return mayProbe(state, { ...probes, concurrency }, running) ? 'probe' : 'refused';
  }

  #count(failed: boolean, slow: boolean, now: number): Counts {
    const rules = this.#core.settings.trip;
    this.#counts ??= createCounts(rules);
    const counts = this.#counts;
    countCall(counts, rules, failed, slow, now);
    this.fleet?.count(failed, slow, now);
    return counts;
  }

  #recordWhileClosed(state: Closed, judgement: Judgement, slow: boolean, now: number): void {
    const rules = this.#core.settings.trip;
    const failed = judgement.verdict === 'failure';
    let reason = judgement.trip ? CLASSIFIED_AS_OUTAGE : undefined;

    if (failed || judgement.verdict === 'success') {
      const counts = this.#count(failed, slow, now);
      if (failed) reason ??= failureTrip(evidenceOf(counts, rules, now), rules);
      if (slow) reason ??= slownessTrip(evidenceOf(counts, rules, now), rules);
    }
    if (reason) this.#move(tripped(state, reason, Boolean(this.#counts?.successes), this.opening(judgement, now)));
  }

  #recordProbe({ isHealthCheck }: Lease, judgement: Judgement, slow: boolean, now: number): void {
    if (this.#state.kind !== 'half-open') return;
    const finding = isHealthCheck ? healthFinding(judgement) : probeFinding(judgement, slow);
    const opening = this.opening(judgement, now);
    let { cooldown } = opening;
    if (this.#skipCheckAt !== undefined) {
      this.#hasPassedUnchecked ||= finding.kind === 'passed';
      // No call ends the cooldown after a real probe early, since the service may have asked for it. So it is kept short.
      if (!isHealthCheck) cooldown = { ...cooldown, max: Math.min(cooldown.max, skipGap(cooldown)) };
    }
    this.#move(afterFinding(this.#state, finding, this.#core.settings.probes, { ...opening, cooldown }));
  }

  /** What the cooldown depends on, if the circuit or one of its operations were to open now. */
  opening(judgement: Judgement, now: number): Opening {
    const { clock, settings, waiters, backgroundCallers } = this.#core;
    const isWorkWaiting = waiters || backgroundCallers > 0 || this.fleet?.hasWaitingWork;
    const cooldown = isWorkWaiting ? whileWorkWaits(settings) : settings.cooldown;
    return { now, cooldown, random: randomOf(clock), retryAfter: grantedWait(judgement) };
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
    this.#skipCheckAt = nextSkipAt(this.#skipCheckAt, previous, next, this.#core.settings.cooldown);
    if (next.epoch === previous.epoch) return;

    const isCheckInDoubt = this.#hasPassedUnchecked && next.kind === 'closed';
    this.#hasPassedUnchecked = false;
    this.cause = undefined;
    this.#leases = leases;
    this.#refusal = undefined;
    if (next.kind === 'closed') this.#counts = undefined;
    if (!this.#hold) followState(this.#core, next.kind === 'closed' && !isReset(next));
    if (next.kind !== previous.kind) {
      const change = { from: previous.kind, to: next.kind, reason: next.reason };
      this.#core.events.emit(this.#hold ? 'overridden' : 'state', change);
    }
    if (isCheckInDoubt) void reportWrongCheck(this.#core);
    this.#core.waiters?.serve();
  }
}

import { JUDGED, type Judgement, type Verdict } from '../../breaker/verdict.js';
import { answerOf, discardResponse } from '../../http/answer.js';
import { type Lane, Pacer } from '../../pacer/pacer.js';
import { isAnyTimeout, unlessAborted } from '../../support/abort.js';
import { longestStall } from '../../support/stalls.js';
import { Attempt, type AttemptHost } from '../attempt/attempt.js';
import { isUnserved } from '../attempt/classify.js';
import { Deadlines } from '../attempt/deadlines.js';
import { summarize } from '../attempt/failure-summary.js';
import { CircuitBusyError, CircuitDisposedError, ProcessStalledError, type Refusal } from '../errors.js';
import type { HealthCheck } from '../options.js';
import type { Outcome } from '../outcome.js';
import { mostInFlight } from '../settings.js';
import type { Wiring } from '../wiring.js';
import { Breaker, type BreakerHost, type Passage } from './breaker.js';
import { DEFAULT_TERM } from './lease.js';
import { Limit, type Overstay } from './limit.js';
import type { Request } from './line.js';
import { type Decision, Waiters } from './waiters.js';

export type { Decision };

/**
 * Shown each request for a place, in the async context of the caller who makes it. Events cannot promise that:
 * a timeout comes from a timer that all calls share, and a waiter is refused by whoever wakes it.
 */
export type Witness = (decision: Decision | Promise<Decision>) => void;

/** Decides which calls go to the service, by the breaker, the limit and the pacer, and hears how they end. */
export class Admission implements AttemptHost, BreakerHost {
  readonly wiring: Wiring;
  readonly breaker: Breaker;
  readonly limit: Limit;
  readonly totals: Record<Verdict | 'refused', number> = {
    success: 0,
    failure: 0,
    throttled: 0,
    ignore: 0,
    refused: 0,
  };
  witness: Witness | undefined;
  /** How many backlogs deliver through the circuit. */
  backlogs = 0;
  #onServed: Set<(now: number) => void> | undefined;
  #deadlines: Deadlines | undefined;
  #waiters: Waiters | undefined;
  #pacing: Pacer | undefined;
  #reportedStallAt = -Infinity;
  #busy: CircuitBusyError | undefined;
  #isDisposed = false;

  constructor(wiring: Wiring) {
    this.wiring = wiring;
    this.breaker = new Breaker(wiring, this);
    this.limit = new Limit(wiring);
  }

  get deadlines(): Deadlines {
    return this.#deadlines ?? this.#startDeadlines();
  }

  get waiting(): number {
    return this.#waiters?.callers ?? 0;
  }

  /** Background waiters too. */
  get hasWaiters(): boolean {
    return this.#waiters !== undefined;
  }

  get isDisposed(): boolean {
    return this.#isDisposed;
  }

  /** Answers at once, unless the caller has to wait. Throws if the caller has given up, or the circuit is disposed. */
  admit(request: Request): Decision | Promise<Decision> {
    const decision = this.#admitIfCalm(request) ?? this.#admit(request);
    if (this.witness && !request.isBackground) this.witness(decision);
    return decision;
  }

  async whenAdmitting(request: Request): Promise<void> {
    this.#receive(request);
    // Else a probe would wait for its own end.
    if (this.breaker.passage(this.wiring.clock.now(), true) === 'part') return;
    const crowded = this.#waiters?.refusal();
    if (crowded) throw crowded;
    await this.#wait(({ watchers }) => watchers.join(request));
  }

  /** The pacer, if anything still needs it. */
  pacingAt(now: number): Pacer | undefined {
    if (this.#pacing?.isNeeded(now) === false && this.breaker.visible === 'closed') this.#pacing = undefined;
    return this.#pacing;
  }

  settle(attempt: Attempt, outcome: Outcome, workGoesOn: boolean): Overstay | undefined {
    if (attempt.isPartOfProbe) return undefined;
    if (this.#onServed) this.#tellIfServed(attempt, outcome);
    const isPlainSuccess = attempt.judgement === JUDGED.success && !attempt.lease && !attempt.paced;
    if (!isPlainSuccess || !this.#isCalm()) return this.#settle(attempt, outcome, workGoesOn);
    this.limit.leave();
    this.totals.success++;
    this.breaker.recordSuccess(attempt.epoch, this.deadlines.time.rough());
    return undefined;
  }

  /** Calls `listener` once, when a call next succeeds with something better than a redirect or a 4xx. */
  onNextServed(listener: (now: number) => void): void {
    this.#onServed ??= new Set();
    this.#onServed.add(listener);
  }

  #tellIfServed({ judgement, lease }: Attempt, outcome: Outcome): void {
    if (judgement?.verdict !== 'success' || lease?.isHealthCheck) return;
    const answer = answerOf(outcome);
    if (answer && (answer.status >= 300 || answer.isRedirected)) return;
    for (const listener of this.#onServed ?? []) listener(this.wiring.clock.now());
    this.#onServed = undefined;
  }

  endOverstay(overstay: Overstay): void {
    this.limit.endOverstay(overstay);
    this.serveWaiters();
  }

  withdraw({ isPartOfProbe, admittedAt, lease, paced }: Attempt): void {
    if (isPartOfProbe) return;
    this.limit.leave();
    this.limit.refund(admittedAt);
    if (lease) this.breaker.freeLease(lease);
    paced?.pacer.ended(paced, 'ignore', 0, this.wiring.clock.now());
    this.serveWaiters();
    if (this.#isDisposed) this.#deadlines?.rest();
  }

  turned(isRecovery: boolean): void {
    const { wiring, breaker } = this;
    const now = wiring.clock.now();
    const ramps = wiring.settings.ramp && (isRecovery || breaker.visible === 'half-open');
    if (breaker.visible === 'open') this.#pacing = this.#pacing?.successor(!breaker.hold, now);
    // Already when half-open, since the probes give the first latencies.
    if (ramps) this.#pacing ??= this.#newPacer(now);
    if (breaker.visible === 'closed')
      this.#pacing?.circuitClosed(ramps, ramps ? breaker.fleet?.shareRamp(now) : undefined, now);
  }

  /** Gives waiting callers the places that are free, or the news that the circuit has opened. */
  serveWaiters(): void {
    if (!this.#waiters || this.#waiters.serveAgainIfServing()) return;
    const now = this.wiring.clock.now();
    // Listeners hear of what time has changed first: one that sent a waiter away in mid-decision would strand its place.
    this.breaker.refresh(now);
    const waiters = this.#waiters;
    if (!waiters) return;
    waiters.serve(now);
    if (waiters.size === 0) this.#waiters = undefined;
    else if (this.breaker.passage(now, false) === 'check') void this.#checkHealth(now);
  }

  dispose(): void {
    this.#isDisposed = true;
    this.#waiters?.rejectAll(new CircuitDisposedError(this.wiring.name));
    this.serveWaiters();
    this.#deadlines?.rest();
  }

  /**
   * A circuit is calm for most of its life. A call then needs only a free place, and a success is only counted:
   * nobody needs its duration, so a rough time does.
   */
  #isCalm(): boolean {
    if (!this.breaker.isFreelyClosed || this.#pacing || this.#waiters || this.#isDisposed) return false;
    return !this.wiring.settings.trip.slow && !this.wiring.events.isHeard('call');
  }

  #admitIfCalm({ signal, wait, timeout = this.wiring.settings.timeout }: Request): Attempt | undefined {
    if (wait !== undefined || signal?.aborted || !this.#isCalm() || !this.limit.enterIfPlain()) return undefined;
    const { time } = this.deadlines;
    return new Attempt(this, this.breaker.state.epoch, undefined, timeout, timeout ? time.exact() : time.rough());
  }

  #admit(request: Request): Decision | Promise<Decision> {
    this.#receive(request);
    const now = this.deadlines.time.exact();
    const passage = this.breaker.passage(now, !request.isBackground);
    if (laneOf(request) === 'waiting' && passage !== 'part') return this.#admitPatient(request, passage, now);
    if (passage === 'check') return this.#admitAfterCheck(request, now);
    const decision = this.#decide(request, passage, now);
    if (decision instanceof Attempt) return decision;
    const mayWait = (this.#waiters?.live.size ?? 0) < this.wiring.settings.limit.waiting;
    return mayWait && decision instanceof CircuitBusyError ? this.#admitLater(request) : this.#refuse(decision);
  }

  #receive({ signal }: Request): void {
    if (signal?.aborted) throw signal.reason;
    if (this.#isDisposed) throw new CircuitDisposedError(this.wiring.name);
    // Those already in line get whatever time has freed.
    this.serveWaiters();
  }

  #admitAfterCheck(request: Request, now: number): Promise<Decision> {
    return unlessAborted(this.#checkHealth(now), request.signal).then(() => this.#admit(request));
  }

  #admitLater(request: Request): Promise<Decision> {
    return this.#wait(({ live }) => live.join(request));
  }

  #admitPatient(request: Request, passage: Passage, now: number): Decision | Promise<Decision> {
    const decision = this.#waiters?.isAnyInLine ? undefined : this.#decide(request, passage, now);
    if (decision instanceof Attempt) return decision;
    const crowded = !request.isBackground && this.#waiters?.refusal();
    if (crowded) return this.#refuse(crowded);

    const lastWord = (): Refusal => {
      if (this.breaker.visible !== 'closed') return this.#refuse(this.breaker.refusal());
      return this.#refuse(new CircuitBusyError(this.wiring.name, `no place came free within ${request.wait} ms`));
    };
    return this.#wait(({ patient }) => patient.join(request, lastWord));
  }

  #decide(request: Request, passage: Passage, now: number): Decision {
    const { breaker } = this;
    const timeout = request.timeout ?? this.wiring.settings.timeout;
    if (passage === 'part') {
      const part = new Attempt(this, breaker.state.epoch, undefined, timeout, now);
      part.isPartOfProbe = true;
      return part;
    }

    const lane = laneOf(request);
    const refusal = this.#refusal(lane, passage, now);
    if (refusal) return refusal;
    this.limit.enter(now);
    const lease = passage === 'probe' ? breaker.takeLease(false) : undefined;
    const attempt = new Attempt(this, breaker.state.epoch, lease, timeout, now);
    attempt.paced = this.#pacing?.started(lane, now);
    return attempt;
  }

  #refusal(lane: Lane, passage: Passage, now: number): Refusal | undefined {
    if (passage === 'refused' || passage === 'check') return this.breaker.refusal();
    if (passage === 'probe' && !this.breaker.hold) return this.limit.refusal(true, now);

    const isPaced = lane !== 'live' || this.wiring.settings.limit.concurrency === 'auto';
    if (isPaced) this.#pacing ??= this.#newPacer(now);
    const pacing = this.#pacing && (isPaced ? this.#pacing : this.pacingAt(now));
    if (pacing?.mayStart(lane, now) !== false) return this.limit.refusal(false, now);
    this.#busy ??= new CircuitBusyError(this.wiring.name, 'the service has as many calls as it can take for now');
    return this.#busy;
  }

  #newPacer(now: number): Pacer {
    return new Pacer(() => {
      const { settings } = this.wiring;
      const { ramp, timeout, limit } = settings;
      return {
        mostInFlight: mostInFlight(settings),
        timeout: timeout || Infinity,
        ramp,
        isAuto: limit.concurrency === 'auto',
      };
    }, now);
  }

  #refuse(refusal: Refusal): Refusal {
    this.totals.refused++;
    this.wiring.events.emit('refusal', refusal);
    return refusal;
  }

  #settle(attempt: Attempt, outcome: Outcome, workGoesOn: boolean): Overstay | undefined {
    const { breaker, limit } = this;
    const { clock, events } = this.wiring;
    const { epoch, lease } = attempt;
    const judgement = attempt.judgement as Judgement;
    const now = clock.now();
    const duration = attempt.duration(now);
    const isCall = !lease?.isHealthCheck;

    if (isUnserved(judgement) && epoch === breaker.state.epoch) breaker.lastFailure = summarize(outcome);
    const overstay = isCall && workGoesOn ? limit.overstay(now) : undefined;
    if (isCall) {
      limit.leave();
      this.totals[judgement.verdict]++;
    }
    const isExcused =
      judgement.verdict === 'failure' &&
      !judgement.trip &&
      (attempt.isExcused || this.#ranOutInStall(outcome, duration, now));
    const heard = isExcused ? JUDGED.ignore : judgement;
    // A call is slow only by the time that this process was there to hear its answer.
    const slowerThan = this.wiring.settings.trip.slow?.slowerThan ?? Infinity;
    const awake = duration > slowerThan ? duration - longestStall(clock, now - duration) : duration;
    attempt.paced?.pacer.ended(attempt.paced, heard.verdict, duration, now);
    breaker.record(epoch, lease, heard, awake, now);
    this.serveWaiters();
    if (isCall && events.isHeard('call')) {
      events.emit('call', { verdict: judgement.verdict, duration, probe: lease !== undefined });
    }
    if (this.#isDisposed) this.#deadlines?.rest();
    return overstay;
  }

  /** Whether a call ended by a timeout, ours or its client's, after one stall of this process had taken half its time. */
  #ranOutInStall(outcome: Outcome, duration: number, now: number): boolean {
    const { clock, events, name } = this.wiring;
    const stall = longestStall(clock, now - duration);
    if (stall === 0 || stall < duration / 2 || !isAnyTimeout(summarize(outcome))) return false;
    // Once for all the calls that were under way.
    if (now - duration > this.#reportedStallAt) {
      this.#reportedStallAt = now;
      events.emit('error', new ProcessStalledError(name, stall));
    }
    return true;
  }

  #wait<T>(join: (waiters: Waiters) => Promise<T>): Promise<T> {
    const { breaker, limit } = this;
    this.#waiters ??= new Waiters(this.wiring, {
      decide: (request, now) => this.#decide(request, breaker.passage(now, false), now),
      hasRoom: (now) => !this.#refusal('watcher', breaker.passage(now, false), now),
      owesTurn: () => this.#pacing?.owesTurn ?? false,
      refuse: (refusal) => this.#refuse(refusal),
      nextChance: (now) =>
        Math.min(breaker.nextChance(), limit.nextChance(now), this.#pacing?.nextChance(now) ?? Infinity),
      wake: () => this.serveWaiters(),
    });
    const answer = join(this.#waiters);
    this.serveWaiters();
    return answer;
  }

  /** Never rejects: the result goes to the breaker. */
  async #checkHealth(now: number): Promise<void> {
    const { settings } = this.wiring;
    const lease = this.breaker.takeLease(true);
    const check = new Attempt(this, this.breaker.state.epoch, lease, settings.timeout || DEFAULT_TERM, now);
    await check.run(settings.healthCheck as HealthCheck, undefined).then(discardResponse, () => {});
  }

  /** An idle circuit has none, and so no timer and little heap. */
  #startDeadlines(): Deadlines {
    this.#deadlines = new Deadlines(this.wiring.clock, () => {
      this.#deadlines = undefined;
    });
    return this.#deadlines;
  }
}

function laneOf({ wait }: Request): Lane {
  return wait === undefined || wait === false ? 'live' : 'waiting';
}

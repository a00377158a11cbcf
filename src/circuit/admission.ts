import { JUDGED, type Judgement, type Verdict } from '../breaker/verdict.js';
import { discardResponse, isResponse } from '../http/answer.js';
import { unlessAborted } from './abort.js';
import { Attempt, type AttemptHost, DEFAULT_LEASE } from './attempt.js';
import { Breaker, type BreakerHost, type Passage } from './breaker.js';
import { classify, isUnserved } from './classify.js';
import { Deadlines } from './deadlines.js';
import { CircuitBusyError, CircuitDisposedError, type Refusal } from './errors.js';
import { summarize } from './failure-summary.js';
import { Limit } from './limit.js';
import type { HealthCheck, Outcome } from './options.js';
import { type Lane, Pacing } from './pacing.js';
import { type Decision, type Request, Waiters } from './waiters.js';
import type { Wiring } from './wiring.js';

/** The most callers of `wait` and `whenAdmitting` at once. */
const MOST_WAITERS = 100_000;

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
  #deadlines: Deadlines | undefined;
  #waiters: Waiters | undefined;
  #pacing: Pacing | undefined;
  #isServing = false;
  #isServingDue = false;
  #isDisposed = false;

  constructor(wiring: Wiring) {
    this.wiring = wiring;
    this.breaker = new Breaker(wiring, this);
    this.limit = new Limit(wiring);
  }

  get deadlines(): Deadlines {
    this.#deadlines ??= new Deadlines(this.wiring.clock, () => {
      this.#deadlines = undefined;
    });
    return this.#deadlines;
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
    const decision = this.#admit(request);
    if (this.witness && !request.isBackground) this.witness(decision);
    return decision;
  }

  #admit(request: Request): Decision | Promise<Decision> {
    this.#receive(request);
    const { settings } = this.wiring;
    const { time } = this.deadlines;
    const isTimed = (request.timeout ?? settings.timeout) !== false || settings.limit.rate || request.wait;
    const now = !isTimed && this.#onlyCounts() ? time.rough() : time.exact();
    const passage = this.breaker.passage(now, !request.isBackground);
    if (laneOf(request) === 'waiting' && passage !== 'part') return this.#admitPatient(request, passage, now);
    if (passage === 'check') {
      return unlessAborted(this.#checkHealth(now), request.signal).then(() => this.#admit(request));
    }
    const decision = this.#decide(request, passage, now);
    if (decision instanceof Attempt) return decision;
    if (decision instanceof CircuitBusyError && (this.#waiters?.live.size ?? 0) < this.wiring.settings.limit.waiting) {
      return this.#wait(({ live }) => live.join(request));
    }
    return this.#refuse(decision);
  }

  async whenAdmitting(request: Request): Promise<void> {
    this.#receive(request);
    // Else a probe would wait for its own end.
    if (this.breaker.passage(this.wiring.clock.now(), true) === 'part') return;
    const crowded = this.#crowded();
    if (crowded) throw crowded;
    await this.#wait(({ watchers }) => watchers.join(request));
  }

  /** The pacer, if anything still needs it. */
  pacingAt(now: number): Pacing | undefined {
    if (this.#pacing?.isNeeded(now) === false && this.breaker.visible === 'closed') this.#pacing = undefined;
    return this.#pacing;
  }

  classify(attempt: Attempt, outcome: Outcome): Judgement {
    if (!attempt.lease?.isHealthCheck) return classify(this.wiring, outcome);
    const { value } = outcome;
    const failed = 'error' in outcome || value === false || (isResponse(value) && !value.ok);
    return failed ? JUDGED.failure : JUDGED.success;
  }

  settle(attempt: Attempt, outcome: Outcome, workGoesOn: boolean): (() => void) | undefined {
    if (attempt.isPartOfProbe) return undefined;
    const { breaker, limit } = this;
    const { clock, events } = this.wiring;
    const { epoch, lease } = attempt;
    const judgement = attempt.judgement as Judgement;
    const now = judgement.verdict === 'success' && this.#onlyCounts() ? this.deadlines.time.rough() : clock.now();
    const duration = attempt.duration(now);
    const isCall = !lease?.isHealthCheck;

    if (isUnserved(judgement) && epoch === breaker.state.epoch) {
      breaker.lastFailure = 'error' in outcome ? summarize(outcome.error, true) : summarize(outcome.value, false);
    }
    const overstay = isCall && workGoesOn ? limit.overstay(now) : undefined;
    if (isCall) {
      limit.leave();
      this.totals[judgement.verdict]++;
    }
    const heard = attempt.isExcused && judgement.verdict === 'failure' && !judgement.trip ? JUDGED.ignore : judgement;
    attempt.paced?.owner.leave(attempt.paced, heard.verdict, duration, now);
    breaker.record(epoch, lease, heard, duration, now);
    this.serveWaiters();
    if (isCall && events.isHeard('call')) {
      events.emit('call', { verdict: judgement.verdict, duration, probe: lease !== undefined });
    }
    if (this.#isDisposed) this.#deadlines?.rest();

    if (!overstay) return undefined;
    return () => {
      limit.endOverstay(overstay);
      this.serveWaiters();
    };
  }

  withdraw({ isPartOfProbe, admittedAt, lease, paced }: Attempt): void {
    if (isPartOfProbe) return;
    this.limit.leave();
    this.limit.refund(admittedAt);
    if (lease) this.breaker.freeLease(lease);
    paced?.owner.leave(paced, 'ignore', 0, this.wiring.clock.now());
    this.serveWaiters();
    if (this.#isDisposed) this.#deadlines?.rest();
  }

  turned(isRecovery: boolean): void {
    const { wiring, breaker } = this;
    const now = wiring.clock.now();
    const ramps = wiring.settings.ramp && (isRecovery || breaker.visible === 'half-open');
    if (breaker.visible === 'open') this.#pacing = this.#pacing?.successor(!breaker.hold, now);
    // Already when half-open, since the probes give the first latencies.
    if (ramps) this.#pacing ??= new Pacing(wiring, now);
    if (breaker.visible === 'closed') this.#pacing?.circuitClosed(ramps, breaker.fleet, now);
  }

  /** Gives waiting callers the places that are free, or the news that the circuit has opened. */
  serveWaiters(): void {
    if (!this.#waiters) return;
    // A listener that hears of a waiter's refusal may change the circuit, and so ask for the waiters to be served.
    this.#isServingDue = true;
    if (this.#isServing) return;
    const now = this.wiring.clock.now();
    // Listeners hear of what time has changed first: one that sent a waiter away in mid-decision would strand its place.
    this.breaker.refresh(now);
    const waiters = this.#waiters;
    if (!waiters) return;
    this.#isServing = true;
    do {
      this.#isServingDue = false;
      waiters.serve(this.#pacing?.owesTurn ?? false, now);
    } while (this.#isServingDue);
    this.#isServing = false;

    if (waiters.size === 0) this.#waiters = undefined;
    else if (this.breaker.passage(now, false) === 'check') void this.#checkHealth(now);
  }

  dispose(): void {
    this.#isDisposed = true;
    this.#waiters?.rejectAll(new CircuitDisposedError(this.wiring.name));
    this.serveWaiters();
    this.#deadlines?.rest();
  }

  /** Whether a success will only be counted in a window, for which a rough time does. Nobody needs its duration. */
  #onlyCounts(): boolean {
    const { breaker, wiring } = this;
    if (breaker.state.kind !== 'closed' || breaker.hold || this.#pacing) return false;
    return !wiring.settings.trip.slow && !wiring.events.isHeard('call');
  }

  #receive({ signal }: Request): void {
    if (signal?.aborted) throw signal.reason;
    if (this.#isDisposed) throw new CircuitDisposedError(this.wiring.name);
    // Those already in line get whatever time has freed.
    if (this.#waiters) this.serveWaiters();
  }

  #admitPatient(request: Request, passage: Passage, now: number): Decision | Promise<Decision> {
    const decision = this.#waiters?.isAnyInLine ? undefined : this.#decide(request, passage, now);
    if (decision instanceof Attempt) return decision;
    const crowded = !request.isBackground && this.#crowded();
    if (crowded) return this.#refuse(crowded);

    const lastWord = (): Refusal => {
      if (this.breaker.visible !== 'closed') return this.#refuse(this.breaker.refusal());
      return this.#refuse(new CircuitBusyError(this.wiring.name, `no place came free within ${request.wait} ms`));
    };
    return this.#wait(({ patient }) => patient.join(request, lastWord));
  }

  #crowded(): CircuitBusyError | undefined {
    if (this.waiting - (this.#waiters?.live.size ?? 0) < MOST_WAITERS) return undefined;
    return new CircuitBusyError(this.wiring.name, `${MOST_WAITERS} callers are waiting already`);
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
    attempt.paced = this.#pacing?.enter(lane, now);
    return attempt;
  }

  #refusal(lane: Lane, passage: Passage, now: number): Refusal | undefined {
    if (passage === 'refused' || passage === 'check') return this.breaker.refusal();
    if (passage === 'probe' && !this.breaker.hold) return this.limit.refusal(true, now);

    const isPaced = lane !== 'live' || this.wiring.settings.limit.concurrency === 'auto';
    if (isPaced) this.#pacing ??= new Pacing(this.wiring, now);
    const pacing = this.#pacing && (isPaced ? this.#pacing : this.pacingAt(now));
    return pacing?.refusal(lane, now) ?? this.limit.refusal(false, now);
  }

  #wait<T>(join: (waiters: Waiters) => Promise<T>): Promise<T> {
    const { breaker, limit } = this;
    this.#waiters ??= new Waiters(this.wiring.clock, {
      decide: (request, now) => this.#decide(request, breaker.passage(now, false), now),
      hasRoom: (now) => !this.#refusal('watcher', breaker.passage(now, false), now),
      refuse: (refusal) => this.#refuse(refusal),
      nextChance: (now) =>
        Math.min(breaker.nextChance(), limit.nextChance(now), this.#pacing?.nextChance(now) ?? Infinity),
      wake: () => this.serveWaiters(),
    });
    const answer = join(this.#waiters);
    this.serveWaiters();
    return answer;
  }

  #refuse(refusal: Refusal): Refusal {
    this.totals.refused++;
    this.wiring.events.emit('refusal', refusal);
    return refusal;
  }

  /** Never rejects: the result goes to the breaker. */
  async #checkHealth(now: number): Promise<void> {
    const { settings } = this.wiring;
    const timeout = settings.timeout || DEFAULT_LEASE;
    const lease = this.breaker.takeLease(true);
    const check = new Attempt(this, this.breaker.state.epoch, lease, timeout, now);
    await check.run(settings.healthCheck as HealthCheck, undefined).then(discardResponse, () => {});
  }
}

function laneOf({ wait }: Request): Lane {
  return wait === undefined || wait === false ? 'live' : 'waiting';
}

import { JUDGED, type Judgement, type Verdict } from '../breaker/verdict.js';
import { discardResponse, isResponse } from '../http/answer.js';
import { Alarm } from '../time/alarm.js';
import { unlessAborted } from './abort.js';
import { Attempt, type AttemptHost } from './attempt.js';
import { Breaker, type Passage } from './breaker.js';
import type { AdmissionOptions } from './call-options.js';
import { classify, isUnserved } from './classify.js';
import { Deadlines } from './deadlines.js';
import { CircuitBusyError, CircuitDisposedError, isRefusal, type Refusal } from './errors.js';
import { summarize } from './failure-summary.js';
import { Limit } from './limit.js';
import { Line } from './line.js';
import type { HealthCheck, Outcome } from './options.js';
import type { Wiring } from './wiring.js';

/** How long a probe with no timeout holds its lease, and how long its health check may take. */
const DEFAULT_LEASE = 10_000;

export type Decision = Attempt | Refusal;

/** Decides which calls go to the service, by the breaker and then the limit, and hears how they end. */
export class Admission implements AttemptHost {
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
  #deadlines: Deadlines | undefined;
  #line: Line<AdmissionOptions, Decision> | undefined;
  #alarm: Alarm | undefined;
  #isServing = false;
  #isDisposed = false;

  constructor(wiring: Wiring) {
    this.wiring = wiring;
    this.breaker = new Breaker(wiring, () => this.serveLine());
    this.limit = new Limit(wiring);
  }

  get deadlines(): Deadlines {
    this.#deadlines ??= new Deadlines(this.wiring.clock);
    return this.#deadlines;
  }

  get waiting(): number {
    return this.#line?.size ?? 0;
  }

  /** Answers at once, unless the caller has to wait. Throws if the caller has given up, or the circuit is disposed. */
  admit(request: AdmissionOptions): Decision | Promise<Decision> {
    if (request.signal?.aborted) throw request.signal.reason;
    if (this.#isDisposed) throw new CircuitDisposedError(this.wiring.name);
    // Those already in line get whatever time has freed.
    if (this.waiting > 0) this.serveLine();

    const now = this.wiring.clock.now();
    const passage = this.breaker.passage(now);
    if (passage === 'check') {
      return unlessAborted(this.#checkHealth(now), request.signal).then(() => this.admit(request));
    }
    const decision = this.#decide(request, passage, now);
    if (decision instanceof Attempt) return decision;
    if (decision instanceof CircuitBusyError && this.waiting < this.wiring.settings.limit.waiting) {
      return this.#wait(request);
    }
    return this.#refuse(decision);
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
    const now = clock.now();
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
    breaker.record(epoch, lease, judgement, duration, now);
    this.serveLine();
    if (isCall && events.isHeard('call')) {
      events.emit('call', { verdict: judgement.verdict, duration, probe: lease !== undefined });
    }
    if (this.#isDisposed) this.#deadlines?.rest();

    if (!overstay) return undefined;
    return () => {
      limit.endOverstay(overstay);
      this.serveLine();
    };
  }

  /** Gives waiting callers the places that are free, or the news that the circuit has opened. */
  serveLine(): void {
    // A listener that hears of a waiter's refusal may ask for the line to be served.
    if (!this.#line || this.#isServing) return;
    const now = this.wiring.clock.now();
    // Listeners hear of what time has changed first: one that sent a waiter away in mid-decision would strand its place.
    this.breaker.refresh(now);
    const line = this.#line;
    if (!line) return;
    this.#isServing = true;
    line.serve((request) => {
      const passage = this.breaker.passage(now);
      // A waiter is no part of the probe whose end happens to wake it.
      const decision = this.#decide(request, passage === 'part' ? 'refused' : passage, now);
      if (decision instanceof CircuitBusyError) return undefined;
      return isRefusal(decision) ? this.#refuse(decision) : decision;
    });
    this.#isServing = false;

    if (line.size > 0) {
      this.#alarm ??= new Alarm(this.wiring.clock, () => this.serveLine());
      this.#alarm.set(Math.min(this.breaker.nextChance(), this.limit.nextChance(now)), now);
    } else {
      this.#alarm?.clear();
      this.#line = undefined;
    }
  }

  dispose(): void {
    this.#isDisposed = true;
    this.#line?.rejectAll(new CircuitDisposedError(this.wiring.name));
    this.serveLine();
    this.#deadlines?.rest();
  }

  #decide(request: AdmissionOptions, passage: Passage, now: number): Decision {
    const { breaker, limit } = this;
    if (passage === 'refused' || passage === 'check') return breaker.refusal();
    const timeout = request.timeout ?? this.wiring.settings.timeout;
    if (passage === 'part') {
      const part = new Attempt(this, breaker.state.epoch, undefined, timeout, now);
      part.isPartOfProbe = true;
      return part;
    }

    const busy = limit.refusal(passage === 'probe' && !breaker.hold, now);
    if (busy) return busy;
    limit.enter(now);
    const lease = passage === 'probe' ? breaker.takeLease(now + (timeout || DEFAULT_LEASE), false) : undefined;
    return new Attempt(this, breaker.state.epoch, lease, timeout, now);
  }

  #wait(request: AdmissionOptions): Promise<Decision> {
    this.#line ??= new Line(() => this.serveLine());
    const decision = this.#line.join(request);
    this.serveLine();
    return decision;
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
    const lease = this.breaker.takeLease(now + timeout, true);
    const check = new Attempt(this, this.breaker.state.epoch, lease, timeout, now);
    await check.run(settings.healthCheck as HealthCheck, undefined).then(discardResponse, () => {});
  }
}

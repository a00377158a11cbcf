import { type FailureSummary, grantedWait, type Judgement } from '../../breaker/verdict.js';
import type { RefusalReason } from '../../pacer/lanes.js';
import type { PacerRules } from '../../pacer/limits.js';
import type { Ending, Lane, Ticket } from '../../pacer/paced-call.js';
import { Pacer } from '../../pacer/pacer.js';
import { CircuitBusyError, type Refusal } from '../errors.js';
import { mostInFlight } from '../settings.js';
import { type Assessment, HEARS } from '../verdict.js';
import { type Gate, type GateContext, isLive, type Place, type Request, type Role } from './gate.js';

const NO_VERDICT: Ending = { verdict: 'ignore', latency: 0, isUnavailable: false, retryAfter: 0 };

/** Holds calls back to what the service can take. The model in `pacer/` finds out how much that is. */
export class PacerGate implements Gate {
  readonly #context: GateContext;
  #model: Pacer | undefined;
  #running = 0;
  /** Each is made once, and shared by the calls that get it. */
  #refusals: Partial<Record<RefusalReason, CircuitBusyError>> | undefined;

  constructor(context: GateContext) {
    this.#context = context;
  }

  /** It is made on first use, so that an idle circuit takes little heap. */
  get model(): Pacer {
    this.#model ??= new Pacer(this.#rules());
    return this.#model;
  }

  refusal(request: Request, _role: Role, now: number): CircuitBusyError | undefined {
    // A call that can be put off need not be one of those that try a pause.
    const keepsToPause = request.isDeferrable && this.model.pauseLeft(now) > 0;
    const reason = keepsToPause ? 'pause' : this.model.refusalReason(laneOf(request), now);
    return reason && this.#refusalFor(reason);
  }

  /** Whether waiting work could start now. Asking does not claim a turn. */
  hasRoom(now: number): boolean {
    return this.model.refusalReason('watcher', now) === undefined;
  }

  /** Whether a live call that got this refusal may wait a moment for a place instead. */
  isBrief(refusal: Refusal): boolean {
    return refusal === this.#refusals?.briefly;
  }

  get briefRefusal(): CircuitBusyError {
    return this.#refusalFor('briefly');
  }

  started(place: Place, now: number): void {
    const ticket = this.model.started(laneOf(place.request), place, ++this.#running, now);
    if (place.request.isBackground && typeof ticket === 'object') ticket.workedSince = Infinity;
    place.ticket = ticket;
  }

  /** A replay takes its place first and its entry later. The pacer counts no time in between. */
  workStarted({ ticket }: Place, now: number): void {
    if (typeof ticket === 'object') ticket.workedSince = now;
  }

  /** Whether a service that is up has turned the call away for going too fast. It changes nothing. */
  isOverload({ ticket }: Place, judgement: Judgement, failure: FailureSummary, now: number): boolean {
    return ticket !== undefined && this.model.isOverload(ticket, endingOf(judgement, 0, failure), now);
  }

  ended(place: Place, assessment: Assessment | undefined, now: number): void {
    const ticket = place.ticket as Ticket;
    this.#running--;
    if (!assessment || !HEARS[assessment.blame].pacer) this.model.ended(ticket, NO_VERDICT, now);
    else if (assessment.verdict === 'success' && typeof ticket === 'number') this.model.served(now);
    else this.model.ended(ticket, endingOf(assessment, assessment.latency, assessment.failure), now);
  }

  nextChance(now: number): number {
    return this.model.nextChance(now);
  }

  reconfigure(): void {
    this.model.rules = this.#rules();
  }

  #rules(): PacerRules {
    const { settings } = this.#context;
    return {
      mostInFlight: mostInFlight(settings),
      timeout: settings.timeout || Infinity,
      start: settings.limit.start ?? 0,
      ramp: settings.ramp,
      isAuto: settings.limit.concurrency === 'auto',
    };
  }

  #refusalFor(reason: RefusalReason): CircuitBusyError {
    const { name, clock } = this.#context;
    const pauseLeft = (): number => Math.ceil(this.model.pauseLeft(clock.now()));
    this.#refusals ??= {};
    this.#refusals[reason] ??=
      reason === 'pause'
        ? new CircuitBusyError(name, 'the service has asked for a pause', pauseLeft)
        : new CircuitBusyError(name, 'the service has as many calls as it can take for now');
    return this.#refusals[reason];
  }
}

function laneOf(request: Request): Lane {
  return isLive(request) ? 'live' : 'waiting';
}

function endingOf(judgement: Judgement, latency: number, failure: FailureSummary | undefined): Ending {
  const { verdict, trip } = judgement;
  const isUnavailable = verdict === 'failure' && !trip && failure?.status === 503;
  return { verdict, latency, isUnavailable, retryAfter: grantedWait(judgement) };
}

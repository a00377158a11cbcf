import { JUDGED, type Judgement } from '../../breaker/verdict.js';
import type { Outcome } from '../../http/outcome.js';
import type { Ticket } from '../../pacer/paced-call.js';
import { isTimeout, onAbort } from '../../support/abort.js';
import type { Alarm } from '../../support/alarm.js';
import { isRequestBound } from '../../support/clock.js';
import { Presence, requestEnded } from '../../support/presence.js';
import { longestStall } from '../../support/stalls.js';
import type { Lease } from '../admission/lease.js';
import type { Overstay } from '../admission/limit.js';
import type { Request } from '../admission/request.js';
import type { Core } from '../core.js';
import { CallTimeoutError } from '../errors.js';
import type { Route } from '../host-link.js';
import { classify, judgeHealth } from './classify.js';
import { type CallContext, Context, type Controls } from './context.js';
import type { Timed } from './deadlines.js';
import { OpenBody } from './open-body.js';
import type { AttemptResult } from './result.js';
import { refund, release, settle } from './settle.js';

/** The work that a circuit protects. */
export type Action<T> = (context: CallContext) => T;

/**
 * One admitted try at the service, from its start to its verdict. Once it has a verdict, it is its own `AttemptResult`.
 * It binds methods where closures would do, since V8 allocates for a closure even on calls that never reach it.
 */
export class Attempt implements Timed, Controls {
  readonly epoch: number;
  readonly lease: Lease | undefined;
  readonly admittedAt: number;
  /** Whether `admittedAt` may be up to 20 ms early, since nothing goes by this attempt's duration. */
  readonly isRough: boolean;
  /** It was made from inside a probe, whose verdict speaks for both. */
  isPartOfProbe = false;
  isExcused = false;
  isOperationRefused = false;
  /** It is missing for a health check and for a part of a probe, which the pacer does not hear of. */
  ticket: Ticket | undefined;
  number = 1;
  isSent: boolean | undefined;
  /** The rest of its answer, if more was to come when the action ended. */
  body: OpenBody | undefined;
  /** Where it goes, if the circuit has hosts. */
  readonly route: Route | undefined;
  /** These two are set once, when the attempt is over. */
  outcome: Outcome | undefined;
  judgement: Judgement | undefined;

  readonly timeout: number | false;
  deadline = Infinity;
  ownAlarm: Alarm | undefined;
  previous: Timed | undefined;
  next: Timed | undefined;

  readonly #core: Core;
  /** It is missing while the timeout is paused. */
  #startedAt: number | undefined;
  /** The timeout is extended once, to make up for a stall of this process. */
  #isExtended = false;
  #request: Request | undefined;
  #controller: AbortController | undefined;
  #stopWatching: (() => void) | undefined;
  #onAbort: ((reason: unknown) => void) | undefined;
  #onResult: ((result: AttemptResult) => void) | undefined;
  /** These settle the promise that `run` or `runForCaller` gave. Only the second has a `#reject`. */
  #resolve: ((value: never) => void) | undefined;
  #reject: ((reason: unknown) => void) | undefined;
  #overstay: Overstay | undefined;
  #presence: Presence | undefined;
  #discard: ((outcome: Outcome) => void) | undefined;

  constructor(core: Core, lease: Lease | undefined, timeout: number | false, now: number, isRough = false) {
    this.#core = core;
    this.epoch = core.breaker.state.epoch;
    this.lease = lease;
    this.admittedAt = now;
    this.isRough = isRough;
    this.timeout = timeout;
    this.route = core.settings.hosts?.route(core, this);
    if (isRequestBound(core.clock)) this.#presence = new Presence(this.#endWithRequest.bind(this));
    else if (lease) lease.onLapse = this.#expireIfOverdue.bind(this);
    this.#startedAt = now;
    if (!isRough) this.#startTimeout(now);
    else if (timeout !== false) core.deadlines.addRoughly(this, timeout, now);
  }

  get isProbe(): boolean {
    return this.lease !== undefined;
  }

  /** The kind of call. An HTTP request works it out at each reading, so read it only where it is needed. */
  get operation(): string | undefined {
    return this.#request?.operation;
  }

  /** It is made on first use, since on Node 20 a signal costs several times as much as the rest of a call. */
  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    return this.#controller.signal;
  }

  duration(now: number): number {
    return Math.max(now - (this.#startedAt ?? now), 0);
  }

  /**
   * Lets the caller's signal abort the attempt. If the caller has given up since the admission, it withdraws and
   * throws.
   */
  begin(request: Request): void {
    const { signal } = request;
    this.#request = request;
    if (this.#presence) this.#moveToThisRequest(this.#presence);
    if (!signal || this.judgement) return;
    if (signal.aborted) {
      this.withdraw();
      throw signal.reason;
    }
    this.#watch(signal);
  }

  /** Runs `action`. Resolves when that ends, or at the timeout or an abort if either comes first. It never rejects. */
  run(action: Action<unknown>): Promise<AttemptResult> {
    // A health check has no `begin`.
    this.#presence?.claim();
    return new Promise((resolve) => {
      this.#resolve = resolve;
      this.#start(action);
    });
  }

  /** As `run`, but the promise settles with the outcome's own value or error. */
  runForCaller(action: Action<unknown>): Promise<unknown> {
    // If nothing can come before the action's end, there is no race, and the action's own promise will do.
    if (this.timeout === false && !this.#stopWatching) return this.#follow(action);
    return new Promise((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
      this.#start(action);
    });
  }

  /** The work has ended. If the attempt was given up on before, that verdict stands. */
  end(outcome: Outcome, judgement?: Judgement): void {
    this.#presence?.leave();
    if (!this.judgement) {
      this.#stop();
      judgement ??= this.lease?.isHealthCheck ? judgeHealth(outcome) : classify(this.#core, outcome);
      // A classifier that looks at the circuit may have had an overdue probe judged already.
      if (!this.judgement) this.#conclude(outcome, judgement);
    }
    this.#discard?.(outcome);
    if (!this.#overstay) return;
    this.#core.limit.endOverstay(this.#overstay);
    this.#overstay = undefined;
    this.#core.waiters?.serve();
  }

  /** Gives back an attempt that was never started, as if it had not been admitted. */
  withdraw(): void {
    if (this.judgement) return;
    this.#stop();
    this.#presence?.leave();
    this.judgement = JUDGED.ignore;
    refund(this.#core, this);
  }

  /** Stops running work that is no longer needed. It gets no verdict and keeps no place, and `discard` gets its outcome. */
  cancel(discard: (outcome: Outcome) => void): void {
    if (this.judgement) return;
    this.#stop();
    this.judgement = JUDGED.ignore;
    this.#presence?.leave();
    this.#discard = discard;
    const error = new DOMException('Another attempt has answered the call', 'AbortError');
    this.outcome = { error };
    this.route?.settle(this as AttemptResult, this.#core.clock.now());
    release(this.#core, this);
    this.abortSignal(error);
  }

  /** The caller has given up. */
  abort(reason: unknown): void {
    if (!this.judgement) this.#giveUp(reason, isTimeout(reason) ? JUDGED.failure : JUDGED.ignore);
  }

  /** The deadline has passed. After a stall, the answer may be waiting to be read, so the attempt gets more time. */
  expire(): void {
    const { clock, name } = this.#core;
    const timeout = this.timeout as number;
    const stall = this.#isExtended ? 0 : longestStall(clock, this.deadline - timeout);
    if (stall === 0) {
      this.#giveUp(new CallTimeoutError(name, timeout), JUDGED.failure);
      return;
    }
    this.#stopTimeout();
    this.#isExtended = true;
    const now = clock.now();
    this.#core.deadlines.add(this, now + Math.min(stall, timeout), false, now);
  }

  /** Calls `listener` with the result, before the circuit acts on it. A withdrawn attempt has none. */
  onResult(listener: (result: AttemptResult) => void): void {
    const earlier = this.#onResult;
    if (this.outcome) listener(this as AttemptResult);
    else this.#onResult = earlier ? inTurn(earlier, listener) : listener;
  }

  onAbort(handler: (reason: unknown) => void): void {
    if (this.#controller?.signal.aborted) handler(this.#controller.signal.reason);
    else this.#onAbort = handler;
  }

  openBody(): OpenBody {
    this.body = new OpenBody(this.#core, this);
    return this.body;
  }

  /** Tells the work to stop. It gives no verdict. */
  abortSignal(reason: unknown): void {
    this.#controller ??= new AbortController();
    this.#controller.abort(reason);
    this.#onAbort?.(reason);
  }

  pauseTimeout(): void {
    if (this.judgement) return;
    this.#stopTimeout();
    this.#startedAt = undefined;
    this.deadline = Infinity;
  }

  restartTimeout(): void {
    if (this.judgement) return;
    this.#stopTimeout();
    this.#startTimeout(this.#core.clock.now());
  }

  /**
   * For a place that is taken before its work is at hand. Until `startWork`, neither the timeout nor the pacer counts
   * time.
   */
  awaitWork(): void {
    this.pauseTimeout();
    if (typeof this.ticket === 'object') this.ticket.workedSince = Infinity;
  }

  startWork(): void {
    this.restartTimeout();
    if (typeof this.ticket === 'object') this.ticket.workedSince = this.#core.clock.now();
  }

  /** A caller that waited for its place may have timed out before it came to run. Then no work starts or goes on. */
  #start(action: Action<unknown>): void {
    if (!this.outcome) {
      this.#follow(action);
      return;
    }
    this.end(this.outcome);
    this.#answer(this.outcome);
  }

  /** Starts the work. If the attempt has a promise of its own, the one that this returns never rejects. */
  #follow(action: Action<unknown>): Promise<unknown> {
    const context = new Context(this);
    const fail = this.#fail.bind(this);
    try {
      const routed = this.route ? this.route.withFailover(action) : action;
      const work = this.lease ? this.lease.openScope(routed, context) : routed(context);
      return Promise.resolve(work).then(this.#succeed.bind(this), fail);
    } catch (error) {
      // It ends at once, so that the very next call meets a circuit that knows of it.
      this.end({ error });
      return Promise.reject(error).catch(fail);
    }
  }

  #succeed(value: unknown): unknown {
    this.end({ value });
    return value;
  }

  #fail(error: unknown): void {
    this.end({ error });
    if (!this.#resolve) throw error;
  }

  /** A caller that waited may have been admitted by another request, whose timer it cannot rely on. */
  #moveToThisRequest(presence: Presence): void {
    presence.claim((now) => now >= (this.#overstay?.until ?? Infinity) && presence.leave());
    if (!this.ownAlarm) return;
    this.#stopTimeout();
    this.#core.deadlines.add(this, this.deadline, false, this.#core.clock.now());
  }

  /** The work was dropped with its request, which says nothing of the service. */
  #endWithRequest(): void {
    this.end({ error: requestEnded() }, JUDGED.ignore);
  }

  #watch(signal: AbortSignal): void {
    this.#stopWatching = onAbort(signal, () => this.abort(signal.reason));
  }

  #startTimeout(now: number): void {
    const timeout = this.timeout;
    this.#startedAt = now;
    this.#isExtended = false;
    this.lease?.startTerm(timeout, now);
    if (timeout !== false) this.#core.deadlines.add(this, now + timeout, timeout === this.#core.settings.timeout, now);
  }

  #stopTimeout(): void {
    if (this.timeout !== false) this.#core.deadlines.remove(this);
  }

  #stop(): void {
    this.#stopTimeout();
    this.#stopWatching?.();
  }

  #expireIfOverdue(now: number): void {
    if (!this.judgement && now >= this.deadline) this.expire();
  }

  /** Ends the attempt while its work goes on. The work keeps its place in the limit until it ends too. */
  #giveUp(reason: unknown, judgement: Judgement): void {
    this.#stop();
    if (!this.isPartOfProbe && !this.lease?.isHealthCheck) this.#overstay = this.#core.limit.overstay();
    this.#conclude({ error: reason }, judgement);
    this.abortSignal(reason);
  }

  #conclude(outcome: Outcome, judgement: Judgement): void {
    this.outcome = outcome;
    this.judgement = judgement;
    this.lease?.closeScope();
    this.#onResult?.(this as AttemptResult);
    settle(this.#core, this as Attempt & AttemptResult);
    this.#answer(outcome);
  }

  #answer(outcome: Outcome): void {
    if (!this.#reject) this.#resolve?.(this as never);
    else if ('error' in outcome) this.#reject(outcome.error);
    else this.#resolve?.(outcome.value as never);
  }
}

function inTurn<T>(first: (value: T) => void, second: (value: T) => void): (value: T) => void {
  return (value) => {
    first(value);
    second(value);
  };
}

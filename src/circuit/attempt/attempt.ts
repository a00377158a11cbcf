import { JUDGED, type Judgement } from '../../breaker/verdict.js';
import type { PacedCall } from '../../pacer/pacer.js';
import { isTimeout, onAbort } from '../../support/abort.js';
import type { Alarm } from '../../support/alarm.js';
import { longestStall } from '../../support/stalls.js';
import type { Lease } from '../admission/lease.js';
import type { Overstay } from '../admission/limit.js';
import { CallTimeoutError } from '../errors.js';
import type { Outcome } from '../outcome.js';
import type { Wiring } from '../wiring.js';
import { classify, judgeHealth } from './classify.js';
import { type CallContext, Context, type Controls } from './context.js';
import type { Deadlines, Timed } from './deadlines.js';

/** The work that a circuit protects. */
export type Action<T> = (context: CallContext) => T;

/** What an attempt needs of whoever admitted it. */
export interface AttemptHost {
  readonly wiring: Wiring;
  readonly deadlines: Deadlines;
  /** Takes the verdict. If the work goes on all the same, it keeps a place until `endOverstay`. */
  settle(attempt: Attempt, outcome: Outcome, workGoesOn: boolean): Overstay | undefined;
  endOverstay(overstay: Overstay): void;
  withdraw(attempt: Attempt): void;
}

/**
 * One admitted try at the service, from its start to its verdict.
 * It binds methods where closures would do, since V8 allocates for a closure even on calls that never reach it.
 */
export class Attempt implements Timed, Controls {
  readonly epoch: number;
  readonly lease: Lease | undefined;
  /** Made from inside a probe, whose verdict speaks for both. */
  isPartOfProbe = false;
  /** Its failure may be its own fault, and so moves neither the breaker nor the pacer. */
  isExcused = false;
  readonly admittedAt: number;
  paced: PacedCall | undefined;
  number = 1;
  /** Whether any of the request has left this process, if the transport has said. */
  isSent: boolean | undefined;
  /** Set once, when the attempt is over. */
  judgement: Judgement | undefined;
  /** For a witness, who follows this one attempt. */
  onVerdict: ((outcome: Outcome) => void) | undefined;

  ownAlarm: Alarm | undefined;
  previous: Timed | undefined;
  next: Timed | undefined;

  readonly #host: AttemptHost;
  readonly #timeout: number | false;
  /** Missing while the timeout is paused. */
  #startedAt: number | undefined;
  /** Added to the timeout, once, to make up for a stall of this process. */
  #extension = 0;
  #controller: AbortController | undefined;
  #stopWatching: (() => void) | undefined;
  /** These two settle the caller's promise, if that is in a race with the work. */
  #resolve: ((value: unknown) => void) | undefined;
  #reject: ((reason: unknown) => void) | undefined;
  #overstay: Overstay | undefined;
  #onAbort: ((reason: unknown) => void) | undefined;

  constructor(host: AttemptHost, epoch: number, lease: Lease | undefined, timeout: number | false, now: number) {
    this.#host = host;
    this.epoch = epoch;
    this.lease = lease;
    this.admittedAt = now;
    this.#timeout = timeout;
    if (lease) lease.onLapse = this.#expireIfOverdue.bind(this);
    this.#startTimeout(now);
  }

  /** Made on first use: on Node 20 a signal costs several times as much as the rest of a call. */
  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    return this.#controller.signal;
  }

  get deadline(): number {
    return (this.#startedAt ?? Infinity) + (this.#timeout || Infinity) + this.#extension;
  }

  duration(now: number): number {
    return now - (this.#startedAt ?? now);
  }

  /** Settles as `action` does, unless the timeout, the caller's signal or `abort` comes first. */
  run(action: Action<unknown>, signal: AbortSignal | undefined): Promise<unknown> {
    return new Promise((resolve, reject) => {
      this.begin(signal);
      this.#resolve = resolve;
      this.#reject = reject;
      this.#follow(action);
    });
  }

  /** As `run`, for a caller that cannot give up. With no timeout either, there is no race, and so one promise less. */
  runToEnd(action: Action<unknown>): Promise<unknown> {
    return this.#timeout === false ? this.#follow(action) : this.run(action, undefined);
  }

  /** Ties the attempt to its caller. Throws if it was given up on between its admission and now. */
  begin(signal: AbortSignal | undefined): void {
    if (!this.judgement && !signal?.aborted) {
      if (signal) this.#watch(signal);
      return;
    }
    const { reason } = this.judgement ? this.signal : (signal as AbortSignal);
    this.end({ error: reason }, JUDGED.ignore);
    throw reason;
  }

  /** The work has ended. If the attempt was given up on before, its verdict stands. */
  end(outcome: Outcome, judgement?: Judgement): void {
    if (!this.judgement) {
      this.#stop();
      judgement ??= this.lease?.isHealthCheck ? judgeHealth(outcome) : classify(this.#host.wiring, outcome);
      // A classifier that looks at the circuit may have had an overdue probe judged already.
      if (!this.judgement) this.#conclude(judgement, outcome, false);
    }
    if (!this.#overstay) return;
    this.#host.endOverstay(this.#overstay);
    this.#overstay = undefined;
  }

  /** Gives back an attempt that was never started, as if it had not been admitted. */
  withdraw(): void {
    if (this.judgement) return;
    this.#stop();
    this.judgement = JUDGED.ignore;
    this.#host.withdraw(this);
  }

  /** The caller has given up. */
  abort(reason: unknown): void {
    if (!this.judgement) this.#giveUp(reason, isTimeout(reason) ? JUDGED.failure : JUDGED.ignore);
  }

  /** If the process has stalled meanwhile, the answer may be waiting to be read, or the request may not have left yet. */
  expire(): void {
    const { clock, name } = this.#host.wiring;
    const timeout = this.#timeout as number;
    const stall = this.#extension === 0 ? longestStall(clock, this.#startedAt as number) : 0;
    if (stall === 0) {
      this.#giveUp(new CallTimeoutError(name, timeout), JUDGED.failure);
      return;
    }
    const now = clock.now();
    this.#stopTimeout();
    this.#extension = now - this.deadline + Math.min(stall, timeout);
    this.#host.deadlines.add(this, false, now);
  }

  onAbort(handler: (reason: unknown) => void): void {
    if (this.#controller?.signal.aborted) handler(this.#controller.signal.reason);
    else this.#onAbort = handler;
  }

  pauseTimeout(): void {
    if (this.judgement) return;
    this.#stopTimeout();
    this.#startedAt = undefined;
  }

  restartTimeout(): void {
    if (this.judgement) return;
    this.#stopTimeout();
    this.#startTimeout(this.#host.wiring.clock.now());
  }

  /** Starts the work. In a race, the promise that this returns never rejects. */
  #follow(action: Action<unknown>): Promise<unknown> {
    const context = new Context(this);
    const fail = this.#fail.bind(this);
    try {
      const work = this.lease ? this.lease.openScope(action, context) : action(context);
      return Promise.resolve(work).then(this.#succeed.bind(this), fail);
    } catch (error) {
      // At once, so that the very next call meets a circuit that knows of it.
      this.end({ error });
      return Promise.reject(error).catch(fail);
    }
  }

  #succeed(value: unknown): unknown {
    this.end({ value });
    return this.#resolve ? this.#resolve(value) : value;
  }

  #fail(error: unknown): void {
    this.end({ error });
    if (!this.#reject) throw error;
    this.#reject(error);
  }

  #watch(signal: AbortSignal): void {
    this.#stopWatching = onAbort(signal, () => this.abort(signal.reason));
  }

  #startTimeout(now: number): void {
    const timeout = this.#timeout;
    this.#startedAt = now;
    this.#extension = 0;
    this.lease?.startTerm(timeout, now);
    if (timeout !== false) this.#host.deadlines.add(this, timeout === this.#host.wiring.settings.timeout, now);
  }

  #stopTimeout(): void {
    if (this.#timeout !== false) this.#host.deadlines.remove(this);
  }

  #stop(): void {
    this.#stopTimeout();
    this.#stopWatching?.();
  }

  #expireIfOverdue(now: number): void {
    if (!this.judgement && now >= this.deadline) this.expire();
  }

  #giveUp(reason: unknown, judgement: Judgement): void {
    this.#stop();
    this.#conclude(judgement, { error: reason }, true);
    this.#controller ??= new AbortController();
    this.#controller.abort(reason);
    this.#reject?.(reason);
    this.#onAbort?.(reason);
  }

  #conclude(judgement: Judgement, outcome: Outcome, workGoesOn: boolean): void {
    this.judgement = judgement;
    this.lease?.closeScope();
    this.onVerdict?.(outcome);
    this.#overstay = this.#host.settle(this, outcome, workGoesOn);
  }
}

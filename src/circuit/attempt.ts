import { JUDGED, type Judgement } from '../breaker/verdict.js';
import type { Alarm } from '../time/alarm.js';
import { isTimeout, onAbort } from './abort.js';
import type { Lease } from './breaker.js';
import { type CallContext, Context, type Controls } from './context.js';
import type { Deadlines, Timed } from './deadlines.js';
import { CallTimeoutError } from './errors.js';
import type { Outcome } from './options.js';
import type { Paced } from './pacing.js';
import { enterProbeScope, leaveProbeScope } from './probe-scope.js';
import type { Wiring } from './wiring.js';

/** How long a probe with no timeout holds its lease, and how long its health check may take. */
export const DEFAULT_LEASE = 10_000;

/** The work that a circuit protects. */
export type Action<T> = (context: CallContext) => T;

/** What an attempt needs of whoever admitted it. */
export interface AttemptHost {
  readonly wiring: Wiring;
  readonly deadlines: Deadlines;
  classify(attempt: Attempt, outcome: Outcome): Judgement;
  /** Takes the verdict. If the work goes on all the same, it returns what to call when that ends. */
  settle(attempt: Attempt, outcome: Outcome, workGoesOn: boolean): (() => void) | undefined;
  withdraw(attempt: Attempt): void;
}

/** One admitted try at the service, from its start to its verdict. */
export class Attempt implements Timed, Controls {
  readonly epoch: number;
  readonly lease: Lease | undefined;
  /** Made from inside a probe, whose verdict speaks for both. */
  isPartOfProbe = false;
  /** Its failure may be its own fault, and so moves neither the breaker nor the pacer. */
  isExcused = false;
  readonly admittedAt: number;
  paced: Paced | undefined;
  number = 1;
  /** Set once, when the attempt is over. */
  judgement: Judgement | undefined;
  /** For a witness, who follows this one attempt. */
  onVerdict: ((outcome: Outcome) => void) | undefined;

  deadline = 0;
  ownAlarm: Alarm | undefined;
  previous: Timed | undefined;
  next: Timed | undefined;

  readonly #host: AttemptHost;
  readonly #timeout: number | false;
  /** Missing while the timeout is paused. */
  #startedAt: number | undefined;
  #controller: AbortController | undefined;
  #stopWatching: (() => void) | undefined;
  #reject: ((reason: unknown) => void) | undefined;
  #onWorkEnd: (() => void) | undefined;
  #onAbort: ((reason: unknown) => void) | undefined;
  #isScoped = false;

  constructor(host: AttemptHost, epoch: number, lease: Lease | undefined, timeout: number | false, now: number) {
    this.#host = host;
    this.epoch = epoch;
    this.lease = lease;
    this.admittedAt = now;
    this.#timeout = timeout;
    if (lease) lease.onLapse = (at) => this.#expireIfOverdue(at);
    this.#startTimeout(now);
  }

  /** Made on first use: on Node 20 a signal costs several times as much as the rest of a call. */
  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    return this.#controller.signal;
  }

  duration(now: number): number {
    return now - (this.#startedAt ?? now);
  }

  /** Settles as `action` does, unless the timeout or the caller's signal comes first. */
  run<T>(action: Action<T>, signal: AbortSignal | undefined): Promise<Awaited<T>> {
    return new Promise((resolve, reject) => {
      this.begin(signal);
      this.#reject = reject;
      const fail = (error: unknown): void => {
        this.end({ error });
        reject(error);
      };
      const succeed = (value: Awaited<T>): void => {
        this.end({ value });
        resolve(value);
      };
      try {
        Promise.resolve(this.#invoke(action)).then(succeed, fail);
      } catch (error) {
        fail(error);
      }
    });
  }

  /** As `run`, for a caller that cannot give up. With no timeout either, there is no race, and so one promise less. */
  runToEnd<T>(action: Action<T>): Promise<Awaited<T>> {
    if (this.#timeout !== false) return this.run(action, undefined);
    const fail = (error: unknown): never => {
      this.end({ error });
      throw error;
    };
    const succeed = (value: Awaited<T>): Awaited<T> => {
      this.end({ value });
      return value;
    };
    try {
      return Promise.resolve(this.#invoke(action)).then(succeed, fail);
    } catch (error) {
      this.end({ error });
      return Promise.reject(error);
    }
  }

  /** Ties the attempt to its caller. Throws if it was given up on between its admission and now. */
  begin(signal: AbortSignal | undefined): void {
    if (!this.judgement && !signal?.aborted) {
      this.#stopWatching = signal && onAbort(signal, () => this.abort(signal.reason));
      return;
    }
    const { reason } = this.judgement ? this.signal : (signal as AbortSignal);
    this.end({ error: reason }, JUDGED.ignore);
    throw reason;
  }

  /** The work has ended. If the attempt was given up on before, its verdict stands. */
  end(outcome: Outcome, judgement?: Judgement): void {
    if (!this.judgement) {
      this.#stopTimeout();
      this.#stopWatching?.();
      this.#conclude(judgement ?? this.#host.classify(this, outcome), outcome, false);
      return;
    }
    this.#onWorkEnd?.();
    this.#onWorkEnd = undefined;
  }

  /** Gives back an attempt that was never started, as if it had not been admitted. */
  withdraw(): void {
    if (this.judgement) return;
    this.#stopTimeout();
    this.#stopWatching?.();
    this.judgement = JUDGED.ignore;
    this.#host.withdraw(this);
  }

  /** The caller has given up. */
  abort(reason: unknown): void {
    if (!this.judgement) this.#giveUp(reason, isTimeout(reason) ? JUDGED.failure : JUDGED.ignore);
  }

  expire(): void {
    this.#giveUp(new CallTimeoutError(this.#host.wiring.name, this.#timeout as number), JUDGED.failure);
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

  #invoke<T>(action: Action<T>): T {
    const context = new Context(this);
    if (!this.lease) return action(context);
    this.#isScoped = true;
    return enterProbeScope(this.lease, () => action(context));
  }

  #startTimeout(now: number): void {
    this.#startedAt = now;
    // A lease is renewed for one term at most, or an upload that trickles in for ever would keep other probes out.
    const term = this.#timeout || DEFAULT_LEASE;
    if (this.lease) this.lease.until = Math.min(now, this.admittedAt + term) + term;
    if (this.#timeout === false) return;
    this.deadline = now + this.#timeout;
    this.#host.deadlines.add(this, this.#timeout === this.#host.wiring.settings.timeout, now);
  }

  #stopTimeout(): void {
    if (this.#timeout !== false) this.#host.deadlines.remove(this);
  }

  #expireIfOverdue(now: number): void {
    const isTimed = this.#timeout !== false && this.#startedAt !== undefined;
    if (isTimed && !this.judgement && now >= this.deadline) this.expire();
  }

  #giveUp(reason: unknown, judgement: Judgement): void {
    this.#stopTimeout();
    this.#stopWatching?.();
    this.#conclude(judgement, { error: reason }, true);
    this.#controller ??= new AbortController();
    this.#controller.abort(reason);
    this.#reject?.(reason);
    this.#onAbort?.(reason);
  }

  #conclude(judgement: Judgement, outcome: Outcome, workGoesOn: boolean): void {
    this.judgement = judgement;
    if (this.#isScoped) leaveProbeScope();
    this.onVerdict?.(outcome);
    this.#onWorkEnd = this.#host.settle(this, outcome, workGoesOn);
  }
}

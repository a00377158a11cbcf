import { JUDGED, type Judgement } from '../breaker/verdict.js';
import type { Outcome } from '../http/outcome.js';
import { isTimeout, onAbort } from '../support/abort.js';
import { isRequestBound, Presence, requestEnded } from '../support/presence.js';
import { Body } from './body.js';
import { classify, judgeHealth } from './classify.js';
import type { Action, CallContext, OpenBody } from './context.js';
import type { Core } from './core.js';
import type { CallTimeoutError } from './errors.js';
import type { Place } from './gates/gate.js';
import type { Route, RoutedAttempt } from './host-link.js';
import type { AttemptResult } from './result.js';
import { type Settling, settle, withdraw } from './settle.js';
import { Timeout } from './timeout.js';

/** One try at the service, in a place that the gates have given. Its work races its timeout and its caller's signal. */
export class Attempt implements Settling, RoutedAttempt {
  readonly place: Place;
  /** Which of its call's attempts it is, from 1. */
  readonly number: number;
  /** Where it goes, if the circuit has hosts. */
  readonly route: Route | undefined;
  isSent: boolean | undefined;
  hasBody = false;
  protected readonly core: Core;
  readonly #timeout: Timeout;
  readonly #presence: Presence | undefined;
  readonly #stopWatching: (() => void) | undefined;
  #controller: AbortController | undefined;
  #onAbort: ((reason: unknown) => void) | undefined;
  #onResult: ((result: AttemptResult) => void) | undefined;
  /** It hears how the work ends, if the attempt has ended before it. */
  #onLateEnd: ((outcome: Outcome) => void) | undefined;

  /** Starts the timeout. If the caller has given up since the admission, it gives the place back and throws. */
  constructor(core: Core, place: Place, number = 1, now = core.clock.now()) {
    const { signal, timeout = core.settings.timeout } = place.request;
    if (signal?.aborted) {
      withdraw(core, place);
      throw signal.reason;
    }
    this.core = core;
    this.place = place;
    this.number = number;
    this.route = core.settings.hosts?.route(core, this);
    this.#timeout = new Timeout(core, timeout, this);
    if (isRequestBound(core.clock)) this.#presence = new Presence(this.#endWithRequest.bind(this)).claim();
    this.#stopWatching = signal && onAbort(signal, this.#abortBy.bind(this, signal));
    // An overdue probe is judged before another takes its turn. In workerd, only its own request may do that.
    if (place.lease && !this.#presence) place.lease.onLapse = this.#timeout.expire.bind(this.#timeout);
    this.#startTimeout(now);
  }

  /** It is made on first use, since on Node 20 a signal costs several times as much as the rest of a call. */
  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    return this.#controller.signal;
  }

  get isProbing(): boolean {
    return this.place.role !== 'call' && this.place.epoch === this.core.gates.breaker.state.epoch;
  }

  duration(now: number): number {
    return this.#timeout.elapsed(now);
  }

  judge(outcome: Outcome): Judgement {
    return this.place.request.isHealthCheck ? judgeHealth(outcome) : classify(this.core, outcome);
  }

  /** Runs `action`. Resolves when that ends, or at the timeout or an abort if either comes first. It never rejects. */
  run(action: Action<unknown>): Promise<AttemptResult> {
    return new Promise((resolve) => {
      this.#onResult = resolve;
      this.start(action);
    });
  }

  protected start(action: Action<unknown>): void {
    const { route, place } = this;
    const context = new Context(this);
    try {
      const routed = route ? route.withFailover(action) : action;
      const work = place.lease ? place.lease.openScope(routed, context) : routed(context);
      Promise.resolve(work).then(this.#fulfilled.bind(this), this.#rejected.bind(this));
    } catch (error) {
      // It ends at once, so that the very next call meets a circuit that knows of it.
      this.end({ error });
    }
  }

  /** The work has ended. If the attempt was given up on before, that verdict stands. */
  end(outcome: Outcome, judgement?: Judgement): void {
    this.#presence?.leave();
    if (!this.place.isOver) this.#conclude(outcome, judgement ?? this.judge(outcome));
    const onLateEnd = this.#onLateEnd;
    this.#onLateEnd = undefined;
    onLateEnd?.(outcome);
  }

  /** The caller has given up. */
  abort(reason: unknown): void {
    this.#giveUp(reason, isTimeout(reason) ? JUDGED.failure : JUDGED.ignore);
  }

  timedOut(error: CallTimeoutError): void {
    this.#giveUp(error, JUDGED.failure);
  }

  /** Stops running work that is no longer needed. It gets no verdict and keeps no place, and `discard` gets its outcome. */
  cancel(discard: (outcome: Outcome) => void): void {
    if (this.place.isOver) return;
    const error = new DOMException('Another attempt has answered the call', 'AbortError');
    const now = this.core.clock.now();
    this.#stop();
    this.#presence?.leave();
    this.#onLateEnd = discard;
    this.route?.ended({ error }, JUDGED.ignore, false, now);
    this.core.gates.ended(this.place, undefined, now);
    this.core.wake();
    this.abortSignal(error);
  }

  /** Tells the work to stop. It gives no verdict. */
  abortSignal(reason: unknown): void {
    this.#controller ??= new AbortController();
    this.#controller.abort(reason);
    this.#onAbort?.(reason);
  }

  onAbort(handler: (reason: unknown) => void): void {
    if (this.#controller?.signal.aborted) handler(this.#controller.signal.reason);
    else this.#onAbort = handler;
  }

  openBody(): OpenBody {
    this.hasBody = true;
    return new Body(this.core, this);
  }

  pauseTimeout(): void {
    if (!this.place.isOver) this.#timeout.pause();
  }

  restartTimeout(): void {
    if (!this.place.isOver) this.#startTimeout(this.core.clock.now());
  }

  #startTimeout(now: number): void {
    this.place.lease?.startTerm(this.#timeout.length, now);
    this.#timeout.start(now);
  }

  #stop(): void {
    this.place.isOver = true;
    this.#timeout.stop();
    this.#stopWatching?.();
  }

  #fulfilled(value: unknown): void {
    this.end({ value });
  }

  #rejected(error: unknown): void {
    this.end({ error });
  }

  #abortBy(signal: AbortSignal): void {
    this.abort(signal.reason);
  }

  /** The work was dropped with its request, which says nothing of the service. */
  #endWithRequest(): void {
    this.end({ error: requestEnded() }, JUDGED.ignore);
  }

  /** Ends the attempt while its work goes on. The work still counts against the limit until it ends too. */
  #giveUp(reason: unknown, judgement: Judgement): void {
    const { place } = this;
    if (place.isOver) return;
    const overstay = this.core.gates.limit.overstay(place);
    this.#presence?.leaveBy(overstay?.until ?? 0);
    this.#onLateEnd = () => {
      this.core.gates.limit.endOverstay(overstay);
      this.core.wake();
    };
    this.#conclude({ error: reason }, judgement);
    this.abortSignal(reason);
  }

  #conclude(outcome: Outcome, judgement: Judgement): void {
    // A classifier that looks at the circuit may have had an overdue probe judged already.
    if (this.place.isOver) return;
    this.#stop();
    this.place.lease?.closeScope();
    this.report(outcome, judgement);
  }

  protected report(outcome: Outcome, judgement: Judgement): void {
    const result = settle(this.core, this, outcome, judgement);
    this.#onResult?.(result);
  }
}

/** What an action sees of its attempt. All getters, so that a call pays only for what it reads, and can destructure that. */
export class Context implements CallContext {
  readonly #attempt: Attempt;

  constructor(attempt: Attempt) {
    this.#attempt = attempt;
  }

  get signal(): AbortSignal {
    return this.#attempt.signal;
  }

  get attempt(): number {
    return this.#attempt.number;
  }

  get host(): string {
    return this.#attempt.route?.host ?? '';
  }

  /** @internal */
  shareHosts(used: unknown[]): void {
    const { route } = this.#attempt;
    if (route) route.used = used;
  }

  /** @internal */
  onAbort(handler: (reason: unknown) => void): void {
    this.#attempt.onAbort(handler);
  }

  /** @internal */
  recordSent(isSent: boolean): void {
    this.#attempt.isSent = isSent;
  }

  /** @internal */
  openBody(): OpenBody {
    return this.#attempt.openBody();
  }

  get pauseTimeout(): () => void {
    return () => this.#attempt.pauseTimeout();
  }

  get restartTimeout(): () => void {
    return () => this.#attempt.restartTimeout();
  }
}

import type { Judgement } from '../breaker/verdict.js';
import { discardResponse } from '../http/answer.js';
import { isLocalTrouble } from '../http/unreached.js';
import { isTimeout } from '../support/abort.js';
import type { Admission, Decision } from './admission/admission.js';
import { type Action, Attempt } from './attempt/attempt.js';
import { isUnserved } from './attempt/classify.js';
import type { CallOptions } from './call-options.js';
import { CallFailedError, CircuitDisposedError, isRefusal } from './errors.js';
import { RetryBudget, retryDelay, Sleeps } from './layers/retry.js';
import { StaleAnswers } from './layers/stale.js';
import { type Outcome, unwrap } from './outcome.js';

/** How a call ended, after all of its attempts. One that was refused, or ran out of time waiting, has no judgement. */
interface Result {
  readonly outcome: Outcome;
  readonly judgement: Judgement | undefined;
}

type Options = CallOptions<unknown, unknown>;

/** Takes calls through the layers outside the breaker: fallback, then stale answer, then retry. */
export class Caller {
  readonly #admission: Admission;
  #budget: RetryBudget | undefined;
  #sleeps: Sleeps | undefined;
  #stale: StaleAnswers | undefined;

  constructor(admission: Admission) {
    this.#admission = admission;
  }

  /** `scope` keeps the stale answers of one function apart from another's. */
  call(action: Action<unknown>, options: Options, scope: string): Promise<unknown> {
    const isRetried = this.#admission.wiring.settings.retry !== undefined && options.retry !== false;
    if (isRetried || options.fallback || options.stale) return this.#layered(action, options, scope);

    // Most calls have no layers, and cost one promise.
    const decision = this.#admission.admit(options);
    if (decision instanceof Promise) return startLater(decision, action, options);
    return start(decision, action, options);
  }

  /** Ends the calls that are between two attempts. Call it once the admission is disposed. */
  dispose(): void {
    this.#sleeps?.wakeAll();
  }

  async #layered(action: Action<unknown>, options: Options, scope: string): Promise<unknown> {
    const { stale } = options;
    const { clock } = this.#admission.wiring;
    const key = stale ? `${scope} ${typeof stale.key} ${stale.key}` : '';
    if (stale) this.#stale ??= new StaleAnswers(clock);
    let last: Result | undefined;
    try {
      for (let number = 1; ; number++) {
        const pending = this.#admission.admit(options);
        const attempt = pending instanceof Promise ? await pending : pending;
        if (!(attempt instanceof Attempt)) {
          // What the service said tells the caller more than the refusal of a retry.
          last ??= { outcome: { error: attempt }, judgement: undefined };
          break;
        }

        if (options.signal?.aborted && !attempt.judgement) {
          attempt.withdraw();
          throw options.signal.reason;
        }

        if (last) discard(last.outcome);
        if (number === 1) this.#countCall();
        attempt.number = number;
        const claim = stale && this.#stale?.claim(key);
        // Not `outcomeOf`, which would cost every call one more promise.
        let outcome: Outcome;
        try {
          outcome = { value: await attempt.run(action, options.signal) };
        } catch (error) {
          outcome = { error };
        }
        const judgement = attempt.judgement as Judgement;
        last = { outcome, judgement };
        if (claim) this.#stale?.settle(claim, judgement.verdict === 'success' ? outcome : undefined, stale.maxAge);

        const delay = this.#planRetry(number, judgement, options);
        if (delay === undefined) break;
        this.#sleeps ??= new Sleeps();
        if (!this.#admission.isDisposed) await this.#sleeps.sleep(clock, delay, options.signal);
      }
    } catch (error) {
      // The call ends as if its last attempt had been the last one allowed.
      if (last && error instanceof CircuitDisposedError) return this.#answer(last, options, key);
      if (last) discard(last.outcome);
      // A caller whose time runs out gets its fallback, whether that is during an attempt, before one or between two.
      if (!isTimeout(error)) throw error;
      last = { outcome: { error }, judgement: undefined };
    }
    return this.#answer(last, options, key);
  }

  /** What the caller gets: the call's own outcome, unless a stale answer or the fallback stands in for it. */
  #answer(result: Result, { fallback, stale }: Options, key: string): unknown {
    const { outcome } = result;
    if (!needsStandIn(result)) return unwrap(outcome);

    const { name, events } = this.#admission.wiring;
    const old = stale && this.#stale?.recall(key, stale.maxAge);
    if (!old && !fallback) return unwrap(outcome);
    const error = 'error' in outcome ? outcome.error : new CallFailedError(name, outcome.value);
    events.emit('fallback', { source: old ? 'stale' : 'fallback', error });
    // A fallback may read a failed `Response`, or hand it on. Behind a stale answer, nobody will.
    if (!old) return fallback?.(error);
    discard(outcome);
    return stale.mark ? stale.mark(old.value, { age: old.age, error }) : old.value;
  }

  #countCall(): void {
    const { settings, clock } = this.#admission.wiring;
    if (!settings.retry) return;
    this.#budget ??= new RetryBudget();
    this.#budget.countCall(clock.now());
  }

  /** How long to wait before the next attempt, if there is to be one. */
  #planRetry(attemptsMade: number, judgement: Judgement, options: Options): number | undefined {
    const { wiring, breaker } = this.#admission;
    const { retry } = wiring.settings;
    if (!retry || options.retry === false || attemptsMade >= retry.attempts) return undefined;
    if (!isUnserved(judgement) || options.signal?.aborted || this.#admission.isDisposed) return undefined;

    const now = wiring.clock.now();
    breaker.refresh(now);
    if (breaker.visible === 'open' || !this.#budget?.spend(retry.budget, now)) return undefined;
    const delay = retryDelay(retry, attemptsMade, judgement);
    wiring.events.emit('retry', { attempt: attemptsMade + 1, delay });
    return delay;
  }
}

/** Whether the call got no answer from the service for a reason that a stale answer or a fallback is meant for. */
function needsStandIn({ outcome, judgement }: Result): boolean {
  if (!judgement || isUnserved(judgement)) return true;
  return judgement.verdict === 'ignore' && (isRefusal(outcome.error) || isLocalTrouble(outcome.error));
}

/** Frees the connection behind an outcome that nobody will read. Some clients throw an error that holds the answer. */
function discard(outcome: Outcome): void {
  discardResponse('error' in outcome ? outcome.error : outcome.value);
}

function start(decision: Decision, action: Action<unknown>, { signal }: Options): Promise<unknown> {
  if (!(decision instanceof Attempt)) return rejectSoon(decision);
  return signal ? decision.run(action, signal) : decision.runToEnd(action);
}

function startLater(decision: Promise<Decision>, action: Action<unknown>, options: Options): Promise<unknown> {
  return decision.then((later) => start(later, action, options));
}

const resolved = Promise.resolve();

/** Rejects once the caller has had time to listen, which spares the runtime's costly tracking of unheard rejections. */
function rejectSoon(error: unknown): Promise<never> {
  return new Promise((_, reject) => void resolved.then(() => reject(error)));
}

// A call with `wait` outlasts a 429. The service did not carry it out, so it sleeps for its own delay, where it holds up
// nobody, and then joins the queue again. That is no retry: it needs no `retry` option, and spends no attempt or budget.
import { backoffDelay } from '../../breaker/backoff.js';
import { grantedWait } from '../../breaker/verdict.js';
import { onAbort } from '../../support/abort.js';
import { Alarm } from '../../support/alarm.js';
import { randomOf } from '../../support/clock.js';
import { admit } from '../admit.js';
import type { Action } from '../context.js';
import type { Core } from '../core.js';
import { Place, signalForWait } from '../gates/gate.js';
import { type AttemptResult, type Result, withoutAttempt } from '../result.js';
import { RETRY_BACKOFF } from '../settings.js';
import { type Call, step } from './step.js';

/** A service that serves no call for so long has more than a rate in the way, such as an account without credit. */
const LONGEST_UNSERVED = 300_000;

/** A call that is throttled so often while others are served is itself the cause. It may be too large for the quota. */
const MOST_PASSED_OVER = 20;

export function mayRequeue(options: Call): boolean {
  return Boolean(options.wait) && options.retry !== false;
}

/** What one waiting call has met so far. */
export class Requeue {
  /** How many of the call's attempts were throttled. */
  count = 0;
  readonly #core: Core;
  readonly #options: Call;
  readonly #waitEnd: number;
  /** When the call was last throttled, or else when it was made. */
  #throttledAt: number;
  #firstThrottledAt = Infinity;
  #passedOver = 0;

  constructor(core: Core, options: Call, calledAt: number) {
    this.#core = core;
    this.#options = options;
    this.#waitEnd = typeof options.wait === 'number' ? calledAt + options.wait : Infinity;
    this.#throttledAt = calledAt;
  }

  /** Makes the attempt after a throttled one. Gives nothing if the call should end with its 429. It never rejects. */
  async after(previous: AttemptResult, action: Action<unknown>): Promise<Result | undefined> {
    const core = this.#core;
    const options = this.#options;
    const { clock, gates, settings } = core;
    const now = clock.now();
    if (gates.servedAt >= this.#throttledAt) this.#passedOver++;
    this.#throttledAt = now;
    this.#firstThrottledAt = Math.min(this.#firstThrottledAt, now);
    const signal = signalForWait(options);
    if (this.#passedOver >= MOST_PASSED_OVER || now >= this.#giveUpAt || core.isDisposed) return undefined;
    if (signal?.aborted) return withoutAttempt(signal.reason);

    const backoff = backoffDelay(settings.retry?.backoff ?? RETRY_BACKOFF, this.count++, randomOf(clock));
    // A backoff of 0 must not make a loop that never yields to a timer.
    const delay = Math.max(backoff, grantedWait(previous.judgement), 1);
    const waiting = new AbortController();
    const stopWatching = signal && onAbort(signal, () => waiting.abort(signal.reason));
    const alarm = new Alarm(clock, (at) => (at >= this.#giveUpAt ? waiting.abort() : alarm.set(this.#giveUpAt, at)));
    alarm.set(this.#giveUpAt, now);
    try {
      core.events.emit('retry', { attempt: previous.number + 1, delay });
      // A listener may have disposed of the circuit, which wakes only those who are asleep already.
      if (!core.isDisposed) await core.sleeps.sleep(clock, delay, waiting.signal);
      const { operation, cost } = options;
      const decision = await admit(core, { wait: true, operation, cost, signal: waiting.signal });
      if (decision instanceof Place) decision.request = options;
      return step(core, action, options, previous, decision);
    } catch (error) {
      return waiting.signal.aborted && !signal?.aborted ? undefined : withoutAttempt(error);
    } finally {
      alarm.clear();
      stopWatching?.();
    }
  }

  get #giveUpAt(): number {
    return Math.min(this.#waitEnd, Math.max(this.#firstThrottledAt, this.#core.gates.servedAt) + LONGEST_UNSERVED);
  }
}

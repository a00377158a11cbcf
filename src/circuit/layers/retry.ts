import { backoffDelay } from '../../breaker/backoff.js';
import { grantedWait, isUnserved } from '../../breaker/verdict.js';
import { randomOf } from '../../support/clock.js';
import type { Action } from '../context.js';
import type { Core } from '../core.js';
import { CircuitDisposedError, isRefusal } from '../errors.js';
import { signalForWait } from '../gates/gate.js';
import { type AttemptResult, type Result, withoutAttempt } from '../result.js';
import { mayRequeue, Requeue } from './requeue.js';
import { spendRetry } from './retry-budget.js';
import { type Call, discard, step } from './step.js';

/** Whether the call may get more attempts: by the circuit's `retry`, or by its own `wait` after a 429. */
export function mayRetry({ settings }: Core, options: Call): boolean {
  return (settings.retry !== undefined && options.retry !== false) || mayRequeue(options);
}

/** Repeats `step` after `first`, until the service serves the call or no more attempts are allowed. Never rejects. */
export async function retry(
  core: Core,
  action: Action<unknown>,
  options: Call,
  first: Result,
  calledAt: number,
): Promise<Result> {
  const requeue = mayRequeue(options) ? new Requeue(core, options, calledAt) : undefined;
  let last = first;
  while (last.judgement) {
    const previous = last;
    const next = await (requeue && previous.judgement.verdict === 'throttled'
      ? requeue.after(previous, action)
      : tryAgain(previous, previous.number - (requeue?.count ?? 0), core, action, options));
    if (!next) break;
    last = next;
    if (last.judgement) continue;

    // What the service said tells the caller more than the refusal of a retry.
    const { error } = last.outcome;
    if (isRefusal(error) || error instanceof CircuitDisposedError) return previous;
    discard(previous.outcome, options);
  }
  return last;
}

/** Makes the attempt after `previous`, if there is to be one. `spent` is how many count against `retry.attempts`. */
function tryAgain(
  previous: AttemptResult,
  spent: number,
  core: Core,
  action: Action<unknown>,
  options: Call,
): Promise<Result> | undefined {
  const delay = delayAfter(previous, spent, core, options);
  if (delay === undefined) return undefined;
  core.events.emit('retry', { attempt: previous.number + 1, delay });
  // A listener may have disposed of the circuit, which wakes only those who are asleep already.
  if (core.isDisposed) return undefined;
  return core.sleeps
    .sleep(core.clock, delay, signalForWait(options))
    .then(() => step(core, action, options, previous), withoutAttempt);
}

/** How long to wait before the next attempt, if there is to be one. It takes that attempt from the budget. */
function delayAfter({ judgement }: AttemptResult, spent: number, core: Core, options: Call): number | undefined {
  const { clock, settings } = core;
  const { breaker } = core.gates;
  const { retry } = settings;
  if (!retry || spent >= retry.attempts || options.repeatsOnlyIfThrottled || !isUnserved(judgement)) return undefined;
  // A host that is down speaks only for itself, and the retry goes to another.
  const retryAfter = judgement.blame === 'host' && judgement.verdict === 'failure' ? 0 : (judgement.retryAfter ?? 0);
  // A retry before the time that the service asked for would be turned away too.
  if (retryAfter > retry.backoff.max) return undefined;
  if (signalForWait(options)?.aborted || core.isDisposed) return undefined;

  const now = clock.now();
  breaker.refresh(now);
  if (breaker.visible === 'open' || !spendRetry(core, retry.budget, now)) return undefined;
  return Math.max(backoffDelay(retry.backoff, spent - 1, randomOf(clock)), grantedWait({ retryAfter }));
}

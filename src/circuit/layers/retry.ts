import { backoffDelay } from '../../breaker/backoff.js';
import { grantedWait, isUnserved } from '../../breaker/verdict.js';
import { randomOf } from '../../support/clock.js';
import type { Action } from '../context.js';
import type { Core } from '../core.js';
import { CircuitDisposedError, isRefusal } from '../errors.js';
import { signalForWait } from '../gates/gate.js';
import { type AttemptResult, type Result, withoutAttempt } from '../result.js';
import { spendRetry } from './retry-budget.js';
import { type Call, discard, step } from './step.js';

export function mayRetry({ settings }: Core, options: Call): boolean {
  return settings.retry !== undefined && options.retry !== false;
}

/** Repeats `step` after `first`, until the service serves the call or no more attempts are allowed. Never rejects. */
export async function retry(core: Core, action: Action<unknown>, options: Call, first: Result): Promise<Result> {
  let last = first;
  while (last.judgement) {
    const previous = last;
    const delay = delayAfter(previous, core, options);
    if (delay === undefined) break;
    core.events.emit('retry', { attempt: previous.number + 1, delay });
    // A listener may have disposed of the circuit, which wakes only those who are asleep already.
    if (core.isDisposed) break;
    last = await core.sleeps
      .sleep(core.clock, delay, signalForWait(options))
      .then(() => step(core, action, options, previous), withoutAttempt);
    if (last.judgement) continue;

    // What the service said tells the caller more than the refusal of a retry.
    const { error } = last.outcome;
    if (isRefusal(error) || error instanceof CircuitDisposedError) return previous;
    discard(previous.outcome, options);
  }
  return last;
}

/** How long to wait before the next attempt, if there is to be one. It takes that attempt from the budget. */
function delayAfter({ judgement, number }: AttemptResult, core: Core, options: Call): number | undefined {
  const { clock, settings } = core;
  const { breaker } = core.gates;
  const { retry } = settings;
  if (!retry || number >= retry.attempts || !isUnserved(judgement)) return undefined;
  // A host that is down speaks only for itself, and the retry goes to another.
  const retryAfter = judgement.blame === 'host' && judgement.verdict === 'failure' ? 0 : (judgement.retryAfter ?? 0);
  // A retry before the time that the service asked for would be turned away too.
  if (retryAfter > retry.backoff.max) return undefined;
  if (signalForWait(options)?.aborted || core.isDisposed) return undefined;

  const now = clock.now();
  breaker.refresh(now);
  if (breaker.visible === 'open' || !spendRetry(core, retry.budget, now)) return undefined;
  return Math.max(backoffDelay(retry.backoff, number - 1, randomOf(clock)), grantedWait({ retryAfter }));
}

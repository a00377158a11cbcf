import { backoffDelay } from '../../breaker/backoff.js';
import { grantedWait, isUnserved } from '../../breaker/verdict.js';
import { addCall, createWindow, slide } from '../../breaker/window.js';
import { randomOf } from '../../support/clock.js';
import { Sleeps } from '../../support/sleeps.js';
import { signalForWait } from '../admission/request.js';
import type { Action } from '../attempt/attempt.js';
import { type AttemptResult, type Result, withoutAttempt } from '../attempt/result.js';
import type { Core } from '../core.js';
import { CircuitDisposedError, isRefusal } from '../errors.js';
import { type Call, discard, type Step } from './step.js';

const BUDGET_SPAN = { window: 10_000 };

/** So many retries are allowed within the span whatever the budget, since a fifth of thin traffic is none. */
const BUDGET_FLOOR = 10;

/** What the retries of one circuit share. */
export class Retries {
  readonly sleeps = new Sleeps();
  /** Counts every attempt. The retries are the marked ones. */
  readonly #attempts = createWindow(BUDGET_SPAN);

  countCall(now: number): void {
    addCall(this.#attempts, false, now);
  }

  /** Takes one retry from the budget, if any is left. It keeps retries from multiplying a struggling service's load. */
  spend(share: number, now: number): boolean {
    slide(this.#attempts, now);
    const { calls, marked: retries } = this.#attempts;
    if (retries + 1 > Math.max(BUDGET_FLOOR, share * (calls - retries))) return false;
    addCall(this.#attempts, true, now);
    return true;
  }
}

export function mayRetry({ settings }: Core, options: Call): boolean {
  return settings.retry !== undefined && options.retry !== false;
}

export function countFirstAttempt(core: Core, now: number): void {
  if (core.settings.retry) retriesOf(core).countCall(now);
}

/** Repeats `step` after `first`, until the service serves the call or no more attempts are allowed. Never rejects. */
export async function retry(
  step: Step,
  core: Core,
  action: Action<unknown>,
  options: Call,
  first: Result,
): Promise<Result> {
  let last = first;
  while (last.judgement) {
    const previous = last;
    const delay = delayAfter(previous, core, options);
    if (delay === undefined) break;
    core.events.emit('retry', { attempt: previous.number + 1, delay });
    // A listener may have disposed of the circuit, which wakes only those who are asleep already.
    if (core.isDisposed) break;
    last = await retriesOf(core)
      .sleeps.sleep(core.clock, delay, signalForWait(options))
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
function delayAfter({ judgement, number, route }: AttemptResult, core: Core, options: Call): number | undefined {
  const { breaker, clock, settings } = core;
  const { retry } = settings;
  if (!retry || number >= retry.attempts || !isUnserved(judgement)) return undefined;
  // A host that is down speaks only for itself, and the retry goes to another.
  const retryAfter = route?.isHostsFault && judgement.verdict === 'failure' ? 0 : (judgement.retryAfter ?? 0);
  // A retry before the time that the service asked for would be turned away too.
  if (retryAfter > retry.backoff.max) return undefined;
  if (signalForWait(options)?.aborted || core.isDisposed) return undefined;

  const now = clock.now();
  breaker.refresh(now);
  if (breaker.visible === 'open' || !retriesOf(core).spend(retry.budget, now)) return undefined;
  return Math.max(backoffDelay(retry.backoff, number - 1, randomOf(clock)), grantedWait({ retryAfter }));
}

function retriesOf(core: Core): Retries {
  core.retries ??= new Retries();
  return core.retries;
}

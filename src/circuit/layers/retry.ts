import { backoffDelay } from '../../breaker/backoff.js';
import { grantedWait, type Judgement } from '../../breaker/verdict.js';
import { addCall, createWindow, slide } from '../../breaker/window.js';
import { unlessAborted } from '../../support/abort.js';
import { Alarm } from '../../support/alarm.js';
import type { Clock } from '../../support/clock.js';
import type { RetrySettings } from '../settings.js';

const BUDGET_SPAN = { window: 10_000 };

/** Retries allowed within the span whatever the budget, since a fifth of thin traffic is none. */
const BUDGET_FLOOR = 10;

/** Keeps retries to a share of the calls, so that they cannot multiply the load on a struggling service. */
export class RetryBudget {
  /** Every attempt; retries are the marked ones. */
  readonly #attempts = createWindow(BUDGET_SPAN);

  countCall(now: number): void {
    addCall(this.#attempts, false, now);
  }

  /** Takes one retry from the budget, if there is one left. */
  spend(share: number, now: number): boolean {
    slide(this.#attempts, now);
    const { calls, marked: retries } = this.#attempts;
    if (retries + 1 > Math.max(BUDGET_FLOOR, share * (calls - retries))) return false;
    addCall(this.#attempts, true, now);
    return true;
  }
}

export function retryDelay({ backoff }: RetrySettings, attemptsMade: number, judgement: Judgement): number {
  return Math.max(backoffDelay(backoff, attemptsMade - 1, Math.random()), grantedWait(judgement));
}

/** The waits between attempts. */
export class Sleeps {
  readonly #wakers = new Set<() => void>();

  /** Resolves after `ms` or at `wakeAll`, and rejects if the signal aborts first. It leaves no timer behind. */
  async sleep(clock: Clock, ms: number, signal: AbortSignal | undefined): Promise<void> {
    let wake!: () => void;
    const woken = new Promise<void>((resolve) => {
      wake = () => resolve();
    });
    const alarm = new Alarm(clock, wake);
    const now = clock.now();
    alarm.set(now + ms, now);
    this.#wakers.add(wake);
    try {
      await unlessAborted(woken, signal);
    } finally {
      alarm.clear();
      this.#wakers.delete(wake);
    }
  }

  wakeAll(): void {
    for (const wake of this.#wakers) wake();
  }
}

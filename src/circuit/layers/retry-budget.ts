import { addCall, createWindow, slide } from '../../breaker/window.js';
import { type Core, perCircuit } from '../core.js';

const BUDGET_SPAN = { window: 10_000 };

/** So many retries are allowed within the span whatever the budget, since a fifth of thin traffic is none. */
const BUDGET_FLOOR = 10;

/** Counts every attempt. The retries are the marked ones. */
const attemptsOf = /* @__PURE__ */ perCircuit(() => createWindow(BUDGET_SPAN));

export function countFirstAttempt(core: Core, now: number): void {
  if (core.settings.retry) addCall(attemptsOf(core), false, now);
}

/** Takes one retry from the budget, if any is left. It keeps retries from multiplying a struggling service's load. */
export function spendRetry(core: Core, share: number, now: number): boolean {
  const attempts = attemptsOf(core);
  slide(attempts, now);
  const { calls, marked: retries } = attempts;
  if (retries + 1 > Math.max(BUDGET_FLOOR, share * (calls - retries))) return false;
  addCall(attempts, true, now);
  return true;
}

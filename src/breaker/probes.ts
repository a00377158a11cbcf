import { closed, type HalfOpen, type Opening, opened, type State } from './state.js';
import { grantedWait, type Judgement } from './verdict.js';

/** How a half-open circuit finds out whether the service is back. */
export interface ProbeRules {
  /** How many probes are used to decide whether to close. */
  readonly calls: number;
  /** How many may run at once. By default it is as many as the service handled at once while it was healthy. */
  readonly concurrency: number;
  /** The share of `calls` that must succeed. */
  readonly successRatio: number;
}

export type ProbeCounts = Omit<ProbeRules, 'concurrency'>;

/**
 * What a half-open circuit learns from a probe or a health check. `checked` means that the health check passed, and
 * `nothing` that the result does not count.
 */
export type Finding =
  | { readonly kind: 'passed' | 'checked' | 'nothing' }
  | { readonly kind: 'failed'; readonly reason: string }
  /** Opens the circuit whatever the other probes say. */
  | { readonly kind: 'reopen'; readonly reason: string };

export const CLASSIFIED_AS_OUTAGE = 'a call was classified as an outage';
export const CHECK_FAILED = 'the health check failed';

/** Whether another probe may start while `running` are in flight. */
export function mayProbe(state: HalfOpen, rules: ProbeRules, running: number): boolean {
  return running < rules.concurrency && running + state.passed + state.failed < rules.calls;
}

export function probeFinding(judgement: Judgement, slow: boolean): Finding {
  if (judgement.trip) return { kind: 'reopen', reason: CLASSIFIED_AS_OUTAGE };
  switch (judgement.verdict) {
    case 'success':
      return slow ? { kind: 'failed', reason: 'a probe was slow' } : { kind: 'passed' };
    case 'failure':
      return { kind: 'failed', reason: 'a probe failed' };
    case 'throttled':
      return grantedWait(judgement) > 0 ? { kind: 'reopen', reason: 'a probe was told to wait' } : { kind: 'nothing' };
    case 'ignore':
      return { kind: 'nothing' };
  }
}

export function healthFinding({ verdict }: Judgement): Finding {
  return verdict === 'success' ? { kind: 'checked' } : { kind: 'reopen', reason: CHECK_FAILED };
}

export function afterFinding(state: HalfOpen, finding: Finding, rules: ProbeCounts, opening: Opening): State {
  switch (finding.kind) {
    case 'nothing':
      return state;
    case 'checked':
      return { ...state, checked: true };
    case 'passed':
      return decided({ ...state, checked: true, passed: state.passed + 1 }, rules, opening);
    case 'failed':
      return decided({ ...state, failed: state.failed + 1 }, rules, opening, finding.reason);
    case 'reopen':
      return opened(state, finding.reason, opening);
  }
}

/**
 * Closes or opens the circuit as soon as the remaining probes cannot change the result. For example, if 3 of 4 probes
 * must pass, it closes at the third success and opens at the second failure.
 */
export function decided(state: HalfOpen, rules: ProbeCounts, opening: Opening, whyFailed = 'a probe failed'): State {
  const { passed, failed } = state;
  if (passed / rules.calls >= rules.successRatio) {
    return closed(state, passed === 1 ? 'a probe succeeded' : `${passed} probes succeeded`, opening.now);
  }
  if ((rules.calls - failed) / rules.calls < rules.successRatio) return opened(state, whyFailed, opening);
  return state;
}

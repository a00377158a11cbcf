import type { Outcome } from '../http/outcome.js';
import type { Assessment } from './verdict.js';

/** How an attempt ended, and what the circuit made of it. */
export interface AttemptResult {
  readonly outcome: Outcome;
  readonly judgement: Assessment;
  /** What was asked for. */
  readonly request: { readonly operation?: string | undefined };
  /** Which of its call's attempts it was, from 1. */
  readonly number: number;
  readonly isProbe: boolean;
  /** Whether any of the request left this process, if the transport recorded that. */
  readonly isSent: boolean | undefined;
  /** The `epoch` of the circuit's state when the attempt was admitted. */
  readonly epoch: number;
}

/** A call that ended before an attempt: it was refused, its caller gave up, the circuit was disposed, or it got a kept answer. */
interface NoAttempt {
  readonly outcome: Outcome;
  readonly judgement: undefined;
}

export type Result = AttemptResult | NoAttempt;

/**
 * Is called for each request for a place, in the async context of the caller who makes it. Events cannot promise that:
 * a timeout comes from a timer that all calls share, and a waiting caller is refused by whoever wakes it.
 * The function that it returns hears the attempt's result, or the refusal. Neither function may throw.
 */
export type Observer = (isBackground: boolean) => ((result: Result) => void) | undefined;

export function withoutAttempt(error: unknown): Result {
  return { outcome: { error }, judgement: undefined };
}

import type { FailureSummary } from '../breaker/verdict.js';
import { answerIn } from '../http/answer.js';
import type { Outcome } from './outcome.js';

interface Failure {
  readonly name?: unknown;
  readonly code?: unknown;
  readonly cause?: Failure;
}

export function summarize(outcome: Outcome): FailureSummary {
  try {
    const status = answerIn(outcome.error ?? outcome.value)?.status;
    // A returned value is the user's data, in which `name` may well be a person's.
    const error = outcome.error as Failure | undefined;
    const name = identifier(error?.name);
    // fetch keeps the network's code on the cause.
    const code = identifier(error?.code) ?? identifier(error?.cause?.code);
    return Object.freeze({ ...(name && { name }), ...(code && { code }), ...(status && { status }) });
  } catch {
    // A getter threw. The failure counts all the same.
    return {};
  }
}

function identifier(value: unknown): string | undefined {
  return typeof value === 'string' && /^[\w.-]{1,64}$/.test(value) ? value : undefined;
}

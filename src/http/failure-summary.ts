import type { FailureSummary } from '../breaker/verdict.js';
import { answerOf } from './answer.js';
import { causeOf, type ErrorFacts } from './causes.js';
import type { Outcome } from './outcome.js';

export function summarize(outcome: Outcome): FailureSummary {
  try {
    const status = answerOf(outcome)?.status;
    // A returned value is the user's data, in which `name` may well be a person's.
    const error = outcome.error as ErrorFacts | undefined;
    const name = identifier(error?.name);
    const code = codeOf(status === 0 ? (error ?? (outcome.value as ErrorFacts)) : error);
    return Object.freeze({ ...(name && { name }), ...(code && { code }), ...(status && { status }) });
  } catch {
    // A getter threw. The failure counts all the same.
    return {};
  }
}

/** fetch keeps the network's code on the cause, and an SDK wraps fetch's error once more. */
function codeOf(error: ErrorFacts | undefined, depth = 2): string | undefined {
  if (!error) return undefined;
  // undici gives some of these no code.
  if (error.name === 'HTTPParserError') return identifier(error.code) ?? error.name;
  return identifier(error.code) ?? (depth > 0 ? codeOf(causeOf(error), depth - 1) : undefined);
}

function identifier(value: unknown): string | undefined {
  return typeof value === 'string' && /^[\w.-]{1,64}$/.test(value) ? value : undefined;
}

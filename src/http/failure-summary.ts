import type { FailureSummary } from '../breaker/verdict.js';
import { answerOf, errorIn } from './answer.js';
import { causeOf, type ErrorFacts } from './causes.js';
import { databaseErrorOf } from './database-errors.js';
import type { Outcome } from './outcome.js';

export function summarize(outcome: Outcome): FailureSummary {
  try {
    const answer = answerOf(outcome);
    const status = answer?.status;
    // A returned value is the user's data, in which `name` may well be a person's.
    const name = identifier((outcome.error as ErrorFacts | undefined)?.name);
    const error = errorIn(outcome, answer) as ErrorFacts | undefined;
    const code = identifier(databaseErrorOf(error)?.code) ?? codeOf(error);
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

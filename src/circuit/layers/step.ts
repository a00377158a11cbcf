import { discardResponse } from '../../http/discard.js';
import type { Outcome } from '../../http/outcome.js';
import { admit } from '../admit.js';
import { Attempt } from '../attempt.js';
import type { Action } from '../context.js';
import type { Core } from '../core.js';
import { type Decision, Place, type Request } from '../gates/gate.js';
import { type AttemptResult, type Result, withoutAttempt } from '../result.js';
import { countFirstAttempt } from './retry-budget.js';

/** Makes the answer that a caller gets in place of `error`. */
export type StandIn = (error: unknown) => unknown;

/** One call's entry in the cache of last good answers. The library and the gateway each make its key in their own way. */
export interface StaleEntry {
  /** Hears that an attempt starts, or has started as number `order`. The answer to the later attempt is the newer. */
  attemptStarts?(order?: number): void;
  /** Hears how the call ended, exactly once, and may keep its answer. */
  settle(result: Result): void;
  /** The way to give the last good answer, if there is one that may be given. */
  recall?(): StandIn | undefined;
}

/** Says which calls are equal. The key has its scope in it. */
export interface Coalescing {
  readonly key: string;
  readonly for: number | undefined;
  /** The arguments of a protected function. They may hold a signal of the caller's. */
  readonly args?: readonly unknown[];
}

/** The options of one call, as the layers take them. They have been checked. */
export interface Call extends Request {
  readonly retry?: false | undefined;
  /** For a request that is not idempotent. A throttled one was not carried out, so `wait` may still send it again. */
  readonly repeatsOnlyIfThrottled?: boolean | undefined;
  readonly hedge?: false | undefined;
  readonly coalesce?: Coalescing | undefined;
  readonly stale?: StaleEntry | undefined;
  readonly fallback?: StandIn | undefined;
  /** Frees a value that nobody will read. By default it frees the connection behind an HTTP client's answer. */
  readonly discard?: ((value: unknown) => void) | undefined;
}

/**
 * What the layers build on: it asks for a place, and makes one attempt if it gets one. It never throws or rejects, since
 * a refusal is a result too. `previous` is the attempt that this one repeats. Whoever has asked for the place already
 * passes the answer as `admitted`.
 */
export function step(
  core: Core,
  action: Action<unknown>,
  options: Call,
  previous?: AttemptResult,
  admitted?: Decision | Promise<Decision>,
): Result | Promise<Result> {
  try {
    const decision = admitted ?? admit(core, options);
    if (decision instanceof Promise)
      return decision.then((made) => step(core, action, options, previous, made), withoutAttempt);
    return decision instanceof Place ? begin(core, decision, options, previous).run(action) : withoutAttempt(decision);
  } catch (error) {
    return withoutAttempt(error);
  }
}

/** Begins a call's first attempt, or the one after `previous`. It throws if the caller has given up. */
export function begin(core: Core, place: Place, options: Call, previous?: AttemptResult): Attempt {
  const attempt = new Attempt(core, place, (previous?.number ?? 0) + 1);
  options.stale?.attemptStarts?.();
  // Not sooner, since the caller gets the previous answer if the retry is refused.
  if (previous) discard(previous.outcome, options);
  else countFirstAttempt(core, place.admittedAt);
  return attempt;
}

/** Frees what an outcome holds, since nobody will read it. Some clients throw an error that holds the answer. */
export function discard(outcome: Outcome, options: Call): void {
  if ('error' in outcome) discardResponse(outcome.error);
  else (options.discard ?? discardResponse)(outcome.value);
}

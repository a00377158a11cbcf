import { discardResponse } from '../../http/discard.js';
import type { Outcome } from '../../http/outcome.js';
import type { Decision } from '../admission/admit.js';
import type { Request } from '../admission/request.js';
import type { Action } from '../attempt/attempt.js';
import type { AttemptResult, Result } from '../attempt/result.js';
import type { Core } from '../core.js';

/**
 * Asks for a place and makes one attempt. It never throws or rejects: a refusal is a result too.
 * `previous` is the attempt that this one repeats, whose answer is discarded once this one has its place. For a hedge it is
 * still running, and has no outcome yet. A layer that has asked for the place itself passes the answer as `admitted`.
 */
export type Step = (
  core: Core,
  action: Action<unknown>,
  options: Call,
  previous: AttemptResult | undefined,
  admitted?: Decision | Promise<Decision>,
) => Result | Promise<Result>;

/** Makes the answer that a caller gets in place of `error`. */
export type StandIn = (error: unknown) => unknown;

/** One call's entry in a cache of last good answers. The library has one such cache, and the gateway another. */
export interface StaleEntry {
  /** Hears that an attempt starts, or has started as number `order`. The answer to the later attempt is the newer. */
  attemptStarts?(order?: number): void;
  /** Hears how the call ended, exactly once, and may keep its answer. */
  settle(result: Result): void;
  /** The way to give the last good answer, if there is one that may be given. */
  recall(): StandIn | undefined;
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
  readonly hedge?: false | undefined;
  readonly coalesce?: Coalescing | undefined;
  readonly stale?: StaleEntry | undefined;
  readonly fallback?: StandIn | undefined;
  /** Frees a value that nobody will read. By default it frees the connection behind an HTTP client's answer. */
  readonly discard?: ((value: unknown) => void) | undefined;
}

/** Frees what an outcome holds, since nobody will read it. Some clients throw an error that holds the answer. */
export function discard(outcome: Outcome, options: Call): void {
  if ('error' in outcome) discardResponse(outcome.error);
  else (options.discard ?? discardResponse)(outcome.value);
}

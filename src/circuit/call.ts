// One call, from top to bottom. `run`, the adapters and the gateway all come through here. `acquire` and a backlog's
// permits take the first three steps themselves, and have no layers.
//
//   call            this file
//   ├ admit         admission/admit.ts    asks the breaker, the pacer and the limit; may wait; may refuse
//   ├ attempt.run   attempt/attempt.ts    runs the action, in a race with the timeout and the caller's signal
//   ├ settle        attempt/settle.ts     gives the verdict to the breaker and the pacer, and frees the place
//   ├ hedge         layers/hedge.ts       takes those three steps a second time, beside an attempt that is late
//   ├ retry         layers/retry.ts       takes those three steps again, if the service did not serve the call
//   ├ coalesce      layers/coalesce.ts    lets equal calls share all of the above
//   └ standIn       layers/stand-in.ts    gives a stale answer or the fallback, if it still has not
import { unwrap } from '../http/outcome.js';
import { admit, type Decision } from './admission/admit.js';
import { type Action, Attempt } from './attempt/attempt.js';
import { type AttemptResult, type Result, withoutAttempt } from './attempt/result.js';
import type { Core } from './core.js';
import { coalesce } from './layers/coalesce.js';
import { hedge, mayHedge } from './layers/hedge.js';
import { countFirstAttempt, mayRetry, retry } from './layers/retry.js';
import { needsStandIn, standIn } from './layers/stand-in.js';
import { type Call, discard } from './layers/step.js';

/** Gives what the caller should get: the action's own value or error, a refusal, a stale answer or the fallback. */
export function call(core: Core, action: Action<unknown>, options: Call): Promise<unknown> {
  const hasLayers =
    mayRetry(core, options) || mayHedge(core, options) || options.fallback || options.stale || options.coalesce;
  return hasLayers
    ? callWithLayers(core, core.settings.hosts?.forOneCall(action) ?? action, options)
    : callWithoutLayers(core, action, options);
}

/** It takes one `then`, where `async` functions would cost a served call twice as much. */
function callWithLayers(core: Core, action: Action<unknown>, options: Call): Promise<unknown> {
  const answer = (result: Result): unknown => {
    options.stale?.settle(result);
    return needsStandIn(result) ? standIn(core, result.outcome, options) : unwrap(result.outcome);
  };
  return options.coalesce
    ? Promise.resolve(coalesce(allAttempts, core, action, options)).then(answer)
    : attempts(core, action, options, answer);
}

/** Makes all the attempts that a call gets, and gives the last result to `next`. */
function attempts<T>(core: Core, action: Action<unknown>, options: Call, next: (result: Result) => T): Promise<T> {
  const first = mayHedge(core, options) ? hedge(step, core, action, options) : step(core, action, options, undefined);
  return Promise.resolve(first).then((result) =>
    mayRetry(core, options) && needsStandIn(result)
      ? retry(step, core, action, options, result).then(next)
      : next(result),
  );
}

function allAttempts(core: Core, action: Action<unknown>, options: Call): Promise<Result> {
  return attempts(core, action, options, (result) => result);
}

/** The `Step` that the layers build on: it asks for a place, and makes one attempt if it gets one. */
function step(
  core: Core,
  action: Action<unknown>,
  options: Call,
  previous: AttemptResult | undefined,
  admitted?: Decision | Promise<Decision>,
): Result | Promise<Result> {
  try {
    const decision = admitted ?? admit(core, options);
    if (decision instanceof Promise) return stepLater(core, action, options, previous, decision);
    if (!(decision instanceof Attempt)) return withoutAttempt(decision);
    decision.begin(options);
    // Either attempt of a hedged call may give the answer, so that is only as new as the first.
    if (!previous || previous.outcome) options.stale?.attemptStarts?.();
    if (previous) {
      // Not sooner, since the caller gets the previous answer if the retry is refused.
      if (previous.outcome) discard(previous.outcome, options);
      decision.number = previous.number + 1;
    } else {
      countFirstAttempt(core, decision.admittedAt);
    }
    return decision.run(action);
  } catch (error) {
    return withoutAttempt(error);
  }
}

function stepLater(
  core: Core,
  action: Action<unknown>,
  options: Call,
  previous: AttemptResult | undefined,
  decision: Promise<Decision>,
): Promise<Result> {
  return decision.then((admitted) => step(core, action, options, previous, admitted), withoutAttempt);
}

/**
 * The one shortcut in a call's path. With no layers, nothing needs the `Result`, so the attempt can settle the caller's
 * promise itself. That saves a promise and a turn of the microtask queue, which are a fifth of what a call costs.
 */
function callWithoutLayers(core: Core, action: Action<unknown>, options: Call, admitted?: Decision): Promise<unknown> {
  const decision = admitted ?? admit(core, options);
  if (decision instanceof Promise) return callLater(core, action, options, decision);
  if (!(decision instanceof Attempt)) return rejectSoon(decision);
  decision.begin(options);
  return decision.runForCaller(action);
}

function callLater(core: Core, action: Action<unknown>, options: Call, decision: Promise<Decision>): Promise<unknown> {
  return decision.then((admitted) => callWithoutLayers(core, action, options, admitted));
}

const resolved = Promise.resolve();

/** Rejects once the caller has had time to listen, which spares the runtime's costly tracking of unheard rejections. */
function rejectSoon(error: unknown): Promise<never> {
  return new Promise((_, reject) => void resolved.then(() => reject(error)));
}

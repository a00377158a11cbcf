// One call, from top to bottom. `run`, the adapters and the gateway all come through here. `acquire` and a backlog's
// permits take the first three steps themselves, and have no layers.
//
//   call         this file
//   ├ admit      admit.ts             asks the gates for a place; may wait in the queue; may refuse
//   ├ attempt    attempt.ts           runs the action, in a race with the timeout and the caller's signal
//   ├ settle     settle.ts            has verdict.ts assess the outcome, tells the gates, and frees the place
//   ├ hedge      layers/hedge.ts      takes those three steps a second time, beside an attempt that is late
//   ├ retry      layers/retry.ts      takes those three steps again, if the service did not serve the call
//   │            layers/requeue.ts    does so for a call with `wait` that was throttled
//   ├ coalesce   layers/coalesce.ts   lets equal calls share all of the above
//   └ standIn    layers/fallback.ts   gives a stale answer or the fallback, if it still has not
//
// A call that needs no layer takes the same steps with fewer promises: see shortcut.ts.
import { unwrap } from '../http/outcome.js';
import { admit } from './admit.js';
import type { Action } from './context.js';
import type { Core } from './core.js';
import { Place } from './gates/gate.js';
import { coalesce } from './layers/coalesce.js';
import { needsStandIn, standIn } from './layers/fallback.js';
import { hedge, mayHedge } from './layers/hedge.js';
import { mayRetry, retry } from './layers/retry.js';
import { type Call, step } from './layers/step.js';
import type { Result } from './result.js';
import { DirectAttempt } from './shortcut.js';

/** Gives what the caller should get: the action's own value or error, a refusal, a stale answer or the fallback. */
export function call(core: Core, action: Action<unknown>, options: Call): Promise<unknown> {
  const hasLayers =
    mayRetry(core, options) || mayHedge(core, options) || options.fallback || options.stale || options.coalesce;
  return hasLayers
    ? callWithLayers(core, core.settings.hosts?.forOneCall(action) ?? action, options)
    : callWithoutLayers(core, action, options);
}

function callWithLayers(core: Core, action: Action<unknown>, options: Call): Promise<unknown> {
  const last = options.coalesce ? coalesce(attempts, core, action, options) : attempts(core, action, options);
  // A timeout comes from a timer that all calls share. This promise keeps what follows in the caller's async context.
  return Promise.resolve(last).then((result) => {
    options.stale?.settle(result);
    return needsStandIn(result) ? standIn(core, result.outcome, options) : unwrap(result.outcome);
  });
}

/** Makes all the attempts that a call gets, and gives the last result. It never throws or rejects. */
function attempts(core: Core, action: Action<unknown>, options: Call): Result | Promise<Result> {
  // Only a call that waits needs the time, and reading the clock is not free.
  const calledAt = options.wait ? core.clock.now() : 0;
  const first = mayHedge(core, options) ? hedge(core, action, options) : step(core, action, options);
  if (!mayRetry(core, options)) return first;
  return Promise.resolve(first).then((result) =>
    needsStandIn(result) ? retry(core, action, options, result, calledAt) : result,
  );
}

function callWithoutLayers(core: Core, action: Action<unknown>, options: Call): Promise<unknown> {
  const decision = admit(core, options);
  if (decision instanceof Place) return new DirectAttempt(core, decision, 1, decision.admittedAt).answer(action);
  return outcomeOf(step(core, action, options, undefined, decision));
}

async function outcomeOf(result: Result | Promise<Result>): Promise<unknown> {
  return unwrap((await result).outcome);
}

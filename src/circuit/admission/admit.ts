// Takes a request for a place to its decision: at once if it can, and otherwise after a wait or a health check.

import { unlessAborted } from '../../support/abort.js';
import { isRequestBound } from '../../support/clock.js';
import { Presence, SUSPECT_GRACE } from '../../support/presence.js';
import { Sleeps } from '../../support/sleeps.js';
import { Attempt } from '../attempt/attempt.js';
import { type Observer, withoutAttempt } from '../attempt/result.js';
import type { Core } from '../core.js';
import { CircuitDisposedError } from '../errors.js';
import { admitOperation } from './admit-operation.js';
import { type Decision, decide, refuse } from './decide.js';
import { checkHealth } from './health-check.js';
import { laneOf, type Request, signalForWait } from './request.js';
import { mayWaitFor, waitersOf } from './waiters.js';

export type { Decision };

/** Answers at once, unless the caller has to wait. Throws if the caller has given up, or the circuit is disposed. */
export function admit(core: Core, request: Request): Decision | Promise<Decision> {
  const decision = core.operations ? admitOperation(core, request, decideOrWait) : decideOrWait(core, request);
  if (core.observers) for (const observer of core.observers) show(observer, request, decision);
  return decision;
}

/** Resolves once there is room for a call. It takes no place. */
export async function whenAdmitting(core: Core, request: Request): Promise<void> {
  arrive(core, request);
  // Otherwise a probe would wait for its own end.
  if (core.breaker.passage(core.clock.now(), true) === 'part') return;
  const tooMany = core.waiters?.refusal();
  if (tooMany) throw tooMany;
  await waitersOf(core).watch(request);
}

function decideOrWait(core: Core, request: Request, isLastTry = false): Decision | Promise<Decision> {
  arrive(core, request);
  const hasSuspects = isRequestBound(core.clock) && Presence.sweep(core.clock.now());
  const lane = laneOf(request);
  const rough = core.roughStart(request.timeout ?? core.settings.timeout, lane);
  const now = rough ?? core.deadlines.time.exact();
  const passage = core.breaker.passage(now, !request.isBackground, request.needsHealthCheck);

  if (lane === 'waiting' && passage !== 'part') {
    const decision = core.waiters?.isAnyInLine ? undefined : decide(core, request, passage, now, rough !== undefined);
    if (decision instanceof Attempt) return decision;
    const tooMany = !request.isBackground && core.waiters?.refusal();
    return tooMany ? refuse(core, tooMany) : waitersOf(core).joinPatient(request);
  }

  if (passage === 'check') return decideAfterHealthCheck(core, request, now);
  const decision = decide(core, request, passage, now, rough !== undefined);
  if (decision instanceof Attempt) return decision;
  if (hasSuspects && !isLastTry) return decideAfterSweep(core, request);
  return (
    (mayWaitFor(core, request, decision) && waitersOf(core).joinLive(request, decision, now)) || refuse(core, decision)
  );
}

function arrive(core: Core, { signal }: Request): void {
  if (signal?.aborted) throw signal.reason;
  if (core.isDisposed) throw new CircuitDisposedError(core.name);
  // Those who are already in line get whatever places time has freed.
  core.waiters?.serve();
}

function decideAfterHealthCheck(core: Core, request: Request, now: number): Promise<Decision> {
  return unlessAborted(checkHealth(core, now), signalForWait(request)).then(() => decideOrWait(core, request));
}

/** The place that the call lacks may be held by a request that has ended. That is known in a moment. */
async function decideAfterSweep(core: Core, request: Request): Promise<Decision> {
  await new Sleeps().sleep(core.clock, SUSPECT_GRACE, signalForWait(request));
  return decideOrWait(core, request, true);
}

function show(observer: Observer, request: Request, decision: Decision | Promise<Decision>): void {
  const listener = observer(request.isBackground === true);
  if (!listener) return;
  const follow = (made: Decision): void =>
    made instanceof Attempt ? made.onResult(listener) : listener(withoutAttempt(made));
  // A caller who gives up waiting gets the rejection itself.
  if (decision instanceof Promise) decision.then(follow, () => {});
  else follow(decision);
}

// Takes a request for a place to its decision: at once if it can, and otherwise after a wait or a health check.
import { unlessAborted } from '../support/abort.js';
import { SUSPECT_GRACE, sweepEndedRequests } from '../support/presence.js';
import type { Core } from './core.js';
import { CircuitDisposedError } from './errors.js';
import { type Decision, isLive, Place, type Request, signalForWait } from './gates/gate.js';
import { type Observer, withoutAttempt } from './result.js';

/** Answers at once, unless the caller has to wait. Throws if the caller has given up, or the circuit is disposed. */
export function admit(core: Core, request: Request): Decision | Promise<Decision> {
  const decision = decideOrWait(core, request);
  if (core.observers) for (const observer of core.observers) show(observer, request, decision);
  return decision;
}

/** Resolves once there is room for a call. It takes no place. */
export async function whenAdmitting(core: Core, request: Request): Promise<void> {
  arrive(core, request);
  // Otherwise a probe would wait for its own end.
  if (core.gates.breaker.roleOnArrival(request, core.clock.now()) !== 'part') await core.queue.watch(request);
}

function decideOrWait(core: Core, request: Request, isLastTry = false): Decision | Promise<Decision> {
  arrive(core, request);
  const { clock, gates } = core;
  const mayFreePlaces = sweepEndedRequests(clock);
  const now = clock.now();
  const role = gates.breaker.roleOnArrival(request, now);

  if (!isLive(request) && role !== 'part') {
    const decision = core.waiting?.isAnyInLine ? undefined : gates.decide(request, role, now);
    return decision instanceof Place ? decision : core.queue.joinPatient(request);
  }
  if (role === 'check') return decideAfter(core.checkHealth(now), core, request, false);
  const decision = gates.decide(request, role, now);
  if (decision instanceof Place) return decision;
  if (mayFreePlaces && !isLastTry) return decideAfter(core.sleeps.sleep(clock, SUSPECT_GRACE), core, request, true);
  gates.limit.missed(request, decision, now);
  return core.queue.joinLive(request, decision, now) ?? core.refuse(decision);
}

function arrive(core: Core, { signal }: Request): void {
  if (signal?.aborted) throw signal.reason;
  if (core.isDisposed) throw new CircuitDisposedError(core.name);
  // Those who are already in line get whatever places time has freed.
  core.wake();
}

function decideAfter(wait: Promise<void>, core: Core, request: Request, isLastTry: boolean): Promise<Decision> {
  return unlessAborted(wait, signalForWait(request)).then(() => decideOrWait(core, request, isLastTry));
}

function show(observer: Observer, request: Request, decision: Decision | Promise<Decision>): void {
  const listener = observer(request.isBackground === true);
  if (!listener) return;
  const follow = (made: Decision): void =>
    made instanceof Place ? made.onResult(listener) : listener(withoutAttempt(made));
  // A caller who gives up waiting gets the rejection itself.
  if (decision instanceof Promise) decision.then(follow, () => {});
  else follow(decision);
}

// Whether a call may start right now. The breaker is asked first, then the pacer, and then the limit.
import type { Lane } from '../../pacer/paced-call.js';
import { Attempt } from '../attempt/attempt.js';
import type { Core } from '../core.js';
import type { Refusal } from '../errors.js';
import type { Passage } from './breaker.js';
import { pacerRefusal, pauseRefusal } from './pacing.js';
import { laneOf, type Request } from './request.js';

export type Decision = Attempt | Refusal;

/** Gives an attempt, which holds its place from now on, or the reason why there is none. `passage` is the breaker's answer. */
export function decide(core: Core, request: Request, passage: Passage, now: number, isRough = false): Decision {
  const timeout = request.timeout ?? core.settings.timeout;
  if (passage === 'part') {
    const part = new Attempt(core, undefined, timeout, now);
    part.isPartOfProbe = true;
    return part;
  }

  const lane = laneOf(request);
  const refusal = (request.isDeferrable && pauseRefusal(core, now)) || refusalFor(core, lane, passage, now);
  if (refusal) return refusal;
  core.limit.enter(now);
  const attempt = new Attempt(
    core,
    passage === 'probe' ? core.breaker.takeLease(false, now) : undefined,
    timeout,
    now,
    isRough,
  );
  attempt.ticket = core.pacer.started(lane, attempt, core.limit.running, now);
  return attempt;
}

/** Why a call in `lane` cannot start now, if it cannot. */
export function refusalFor(core: Core, lane: Lane, passage: Passage, now: number): Refusal | undefined {
  const { breaker, limit } = core;
  if (passage === 'refused' || passage === 'check') return breaker.refusal();
  return pacerRefusal(core, lane, now) ?? limit.refusal(passage === 'probe' && !breaker.hold, now);
}

/** Counts and announces a refusal that a caller is about to get. */
export function refuse(core: Core, refusal: Refusal): Refusal {
  core.totals.refused++;
  core.events.emit('refusal', refusal);
  return refusal;
}

// What a circuit tells its pacer, and what it makes of the answers.

import type { Hindrance } from '../../pacer/lanes.js';
import type { Lane } from '../../pacer/paced-call.js';
import type { PacerRules } from '../../pacer/rules.js';
import type { Core } from '../core.js';
import { CircuitBusyError } from '../errors.js';
import { mostInFlight, type Settings } from '../settings.js';

/** The refusals of calls that the pacer holds back. Each is made once, and tells those who get it what to do next. */
export type PacerRefusals = Partial<Record<Hindrance, CircuitBusyError>>;

export function pacerRules(settings: Settings): PacerRules {
  const { ramp, timeout, limit } = settings;
  return {
    mostInFlight: mostInFlight(settings),
    timeout: timeout || Infinity,
    ramp,
    isAuto: limit.concurrency === 'auto',
  };
}

export function pacerRefusal(core: Core, lane: Lane, now: number): CircuitBusyError | undefined {
  const hindrance = core.pacer.hindrance(lane, now);
  return hindrance && refusalFor(core, hindrance);
}

/** The refusal of a call that can be put off, and so need not be one of those that try a pause. */
export function pauseRefusal(core: Core, now: number): CircuitBusyError | undefined {
  return core.pacer.pauseLeft(now) > 0 ? refusalFor(core, 'pause') : undefined;
}

/** The state that callers meet has changed, and no listener knows yet. A recovery is a closing that nobody forced. */
export function followState(core: Core, isRecovery: boolean): void {
  const { breaker, pacer, settings } = core;
  const now = core.clock.now();
  if (breaker.visible !== 'closed') {
    pacer.opened(!breaker.hold, now);
    return;
  }
  pacer.closed(settings.ramp && isRecovery, breaker.fleet, now);
}

function refusalFor(core: Core, hindrance: Hindrance): CircuitBusyError {
  const { name, pacer, clock } = core;
  core.pacerRefusals ??= {};
  core.pacerRefusals[hindrance] ??=
    hindrance === 'pause'
      ? new CircuitBusyError(name, 'the service has asked for a pause', () => Math.ceil(pacer.pauseLeft(clock.now())))
      : new CircuitBusyError(name, 'the service has as many calls as it can take for now');
  return core.pacerRefusals[hindrance];
}

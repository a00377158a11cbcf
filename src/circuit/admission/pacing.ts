// When a circuit has a pacer. It has one only while a ramp, waiting work or `concurrency: 'auto'` needs it.
import { type Lane, Pacer } from '../../pacer/pacer.js';
import type { Core } from '../core.js';
import type { CircuitBusyError } from '../errors.js';
import { mostInFlight } from '../settings.js';

/** The pacer, if anything still needs it. */
export function pacerAt(core: Core, now: number): Pacer | undefined {
  if (core.pacer?.isNeeded(now) === false && core.breaker.visible === 'closed') core.pacer = undefined;
  return core.pacer;
}

export function pacerRefusal(core: Core, lane: Lane, now: number): CircuitBusyError | undefined {
  const isPaced = lane !== 'live' || core.settings.limit.concurrency === 'auto';
  if (isPaced) core.pacer ??= newPacer(core, now);
  const pacer = core.pacer && (isPaced ? core.pacer : pacerAt(core, now));
  return pacer?.mayStart(lane, now) === false ? core.limit.paced : undefined;
}

/** The state that callers meet has changed, and no listener knows yet. A recovery is a closing that nobody forced. */
export function followState(core: Core, isRecovery: boolean): void {
  const { breaker, settings } = core;
  const now = core.clock.now();
  const ramps = settings.ramp && (isRecovery || breaker.visible === 'half-open');
  if (breaker.visible === 'open') core.pacer = core.pacer?.successor(!breaker.hold, now);
  // The pacer starts while the circuit is half-open, since the probes give the first latencies.
  if (ramps) core.pacer ??= newPacer(core, now);
  if (breaker.visible === 'closed')
    core.pacer?.circuitClosed(ramps, ramps ? breaker.fleet?.shareRamp(now) : undefined, now);
}

function newPacer(core: Core, now: number): Pacer {
  return new Pacer(() => {
    const { ramp, timeout, limit } = core.settings;
    const isAuto = limit.concurrency === 'auto';
    return { mostInFlight: mostInFlight(core.settings), timeout: timeout || Infinity, ramp, isAuto };
  }, now);
}

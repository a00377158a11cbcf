import type { Replica } from '../fleet/link.js';
import type { Core } from './core.js';

/** A circuit as its fleet sees it. */
export function replicaOf(core: Core): Replica {
  const { name, clock, events } = core;
  const { breaker, pacer } = core.gates;
  return {
    name,
    clock,
    rules: () => ({ trip: core.settings.trip, cooldown: core.settings.cooldown }),
    state: () => breaker.state,
    lastFailure: () => breaker.lastFailure,
    isProbing: () => breaker.isProbing,
    isWaiting: () => core.waiting !== undefined && breaker.hold?.state !== 'open',
    adopt: (state, failure, isProgress) => breaker.adopt(state, failure, isProgress),
    hold: () => breaker.hold,
    adoptHold: (hold, cause, isRepeat) => breaker.setHold(hold, cause, isRepeat),
    adoptCause(cause) {
      if (cause.since > (breaker.cause?.since ?? -Infinity)) breaker.cause = cause;
    },
    usual: () => pacer.model.usual,
    inherit: (usual, ramp) => pacer.model.inherit(usual, ramp, clock.now()),
    wake: () => core.wake(),
    storeChanged(status) {
      events.emit('store', status);
      // Without a store, waiting callers need no turn to probe.
      core.wake();
    },
    report: (error) => events.emit('error', error),
  };
}

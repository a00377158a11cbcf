import type { Replica } from '../../fleet/link.js';
import type { Admission } from './admission.js';

export const RELEASED = 'the hold was released';

/** A circuit as its fleet sees it. */
export function replicaOf(admission: Admission): Replica {
  const { wiring, breaker } = admission;
  const { name, clock, events } = wiring;
  return {
    name,
    clock,
    rules: () => ({ trip: wiring.settings.trip, cooldown: wiring.settings.cooldown }),
    state: () => breaker.state,
    lastFailure: () => breaker.lastFailure,
    isBusy: () => breaker.isProbing || (admission.hasWaiters && breaker.hold?.state !== 'open'),
    adopt: (state, failure, isProgress) => breaker.adopt(state, failure, isProgress),
    adoptHold: (hold) => breaker.setHold(hold, hold?.reason ?? RELEASED),
    wake: () => admission.serveWaiters(),
    storeChanged(status) {
      events.emit('store', status);
      // Without a store, waiting callers need no turn to probe.
      admission.serveWaiters();
    },
    report: (error) => events.emit('error', error),
  };
}

// An operator's hold has to outlast a restart, or the next process would replay its backlog to the held service.
import type { BacklogStore } from '../../backlog/store.js';
import type { FleetLink, FleetStore, Replica } from '../../fleet/link.js';
import type { Circuit } from '../../index.js';
import type { OpenedBacklogStore } from './open.js';
import { UNREACHABLE } from './outage.js';

/** A store that keeps a circuit's hold, and nothing else. The circuit opens, probes and ramps as it does without one. */
export function holdsIn(store: FleetStore): FleetStore {
  return { join: (replica) => joinForHolds(store, replica) };
}

function joinForHolds(store: FleetStore, replica: Replica): FleetLink {
  const link: FleetLink = store.join({
    ...replica,
    isProbing: () => false,
    isWaiting: () => false,
    adopt() {},
    adoptCause() {},
    inherit() {},
    // The backlogs report the loss of their store. The status changes just after the error, in the same turn.
    report: (error) => queueMicrotask(() => link.status.store !== 'lost' && replica.report(error)),
  });
  let changes = 0;
  let confirmed = 0;

  return {
    get status() {
      return { ...link.status, isApart: false, size: 1, leader: undefined };
    },
    count() {},
    moved() {},
    askToProbe: () => true,
    joinRamp: (probes) => ({ probes, share: undefined }),
    ready: () => link.ready(),
    held(hold) {
      changes++;
      link.held(hold);
    },
    // With nothing to write, neither of these waits for a store that is down.
    async flush() {
      const sent = changes;
      if (sent > confirmed && (await link.flush())) confirmed = Math.max(confirmed, sent);
      return confirmed >= sent;
    },
    async leave() {
      const leaving = link.leave();
      return confirmed === changes || leaving;
    },
  };
}

/**
 * The same store, in which a backlog commits nothing until its circuit has read its hold. Only a commit can claim an
 * entry, so none is replayed before then. It is one object for all the backlogs, since they share a store's poll.
 */
export function afterHolds(store: OpenedBacklogStore, circuitOf: (backlog: string) => Circuit): BacklogStore {
  async function readHold(circuit: Circuit): Promise<void> {
    const status = () => circuit.snapshot().fleet;
    if (status()?.store === 'connected' || (await circuit.ready())) return;
    const problem = store.explain(status()?.problem ?? 'it has not answered yet');
    throw Object.assign(new Error(problem), { code: UNREACHABLE });
  }

  return {
    ...store,
    backlog(name) {
      const storage = store.backlog(name);
      const circuit = circuitOf(name);
      let isHoldRead = false;
      return {
        ...storage,
        async commit(batch) {
          if (!isHoldRead) await readHold(circuit);
          isHoldRead = true;
          return storage.commit(batch);
        },
      };
    },
  };
}

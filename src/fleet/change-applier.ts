import type { State } from '../breaker/state.js';
import type { Document } from './document.js';
import { convertHold, convertState, convertTime } from './fleet-time.js';
import type { Replica } from './link.js';
import type { Transition } from './reconcile.js';

/** Applies each change of the shared state or hold to this process's breaker, once. */
export class ChangeApplier {
  readonly #replica: Replica;
  /** The shared state that was last applied, or that the breaker had already reached by itself. */
  state: State | undefined;
  /** The `holdAt` of the document whose hold was last applied. */
  holdAt: number | undefined;

  constructor(replica: Replica) {
    this.#replica = replica;
  }

  applyHold({ hold, holdAt }: Document, offset: number): void {
    if (holdAt === this.holdAt) return;
    this.holdAt = holdAt;
    const local = convertHold(hold, -offset);
    this.#replica.adoptHold((local?.until ?? Infinity) > this.#replica.clock.now() ? local : undefined);
  }

  /** `sent` is the breaker's own transition, if the document has just been updated with one. */
  applyState({ state, failure }: Document, sent: Transition | undefined, offset: number): void {
    const before = this.state;
    this.state = state;
    const isProgress = state.epoch === before?.epoch;
    const isKnown = isProgress
      ? probesOf(state) === probesOf(before)
      : this.#isOldClosing(state, sent, !before, offset);
    if (!isKnown) this.#replica.adopt(convertState(state, -offset), failure, isProgress);
  }

  /**
   * Whether the shared state is a closing that the breaker is already in, or has tripped since. Applying it would wipe
   * the breaker's counts, or undo its trip.
   */
  #isOldClosing(shared: State, sent: Transition | undefined, isFirst: boolean, offset: number): boolean {
    if (shared.kind !== 'closed') return false;
    if (sent?.isTrip) return convertTime(sent.state.since, offset) >= shared.since;
    return this.#replica.state().kind === 'closed' && (isFirst || sent !== undefined);
  }
}

/** A key that changes whenever a half-open state counts a probe or a health check. */
function probesOf(state: State): string {
  return state.kind === 'half-open' ? `${state.checked} ${state.passed} ${state.failed}` : '';
}

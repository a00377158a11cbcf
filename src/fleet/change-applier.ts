import { initialState, RELEASED, type State } from '../breaker/state.js';
import { type Document, holdEnd, holdInForce } from './document.js';
import { convertCause, convertFailure, convertHold, convertState, convertTime } from './fleet-time.js';
import type { Replica } from './link.js';
import type { HoldChange, Transition } from './reconcile.js';

/** The reason of a circuit whose state has never changed. */
const UNCHANGED = initialState(0).reason;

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

  /** `sent` is this process's own change, if the document has just been updated with one. */
  applyHold(document: Document, sent: HoldChange | undefined, offset: number): void {
    if (document.holdAt === this.holdAt) return;
    this.holdAt = document.holdAt;
    const now = this.#replica.clock.now();
    const end = holdEnd(document, now + offset);
    const local = convertHold(holdInForce(document, now + offset), -offset);
    const cause = local ?? (end ? convertCause(end, -offset) : { reason: RELEASED, since: now });
    const own = this.#replica.hold();
    this.#replica.adoptHold(
      local,
      cause,
      sent !== undefined && own?.state === local?.state && own?.reason === local?.reason,
    );
  }

  /** `sent` is the breaker's own transition, if the document has just been updated with one. */
  applyState({ state, failure }: Document, sent: Transition | undefined, offset: number): void {
    const before = this.state;
    this.state = state;
    const isProgress = state.epoch === before?.epoch;
    const isKnown = isProgress
      ? probesOf(state) === probesOf(before)
      : this.#isOldClosing(state, sent, !before, offset);
    if (!isKnown) this.#replica.adopt(convertState(state, -offset), convertFailure(failure, -offset), isProgress);
  }

  /**
   * Tells the breaker of a cause that its own state does not show: the end of a hold since that state began, or the
   * closing of the fleet before this process started.
   */
  applyCause(document: Document, offset: number): void {
    const { state } = document;
    const own = this.#replica.state();
    const isNewcomer = own.reason === UNCHANGED;
    const since = isNewcomer ? state.since : own.since + offset;
    const end = holdEnd(document, this.#replica.clock.now() + offset);
    if (end && end.since > since) this.#replica.adoptCause(convertCause(end, -offset));
    else if (isNewcomer && state.reason !== UNCHANGED) this.#replica.adoptCause(convertCause(state, -offset));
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

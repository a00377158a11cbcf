import type { State } from '../breaker/state.js';
import type { Document } from './document.js';
import type { Replica } from './link.js';
import type { Move } from './reconcile.js';
import { shift, shiftHold, shiftState } from './shift.js';

/** Hands a breaker each change of the shared state, once. */
export class Follower {
  readonly #replica: Replica;
  /** The shared state that the breaker last took, or had reached by itself. */
  state: State | undefined;
  holdAt: number | undefined;

  constructor(replica: Replica) {
    this.#replica = replica;
  }

  followHold({ hold, holdAt }: Document, offset: number): void {
    if (holdAt === this.holdAt) return;
    this.holdAt = holdAt;
    const local = shiftHold(hold, -offset);
    this.#replica.adoptHold((local?.until ?? Infinity) > this.#replica.clock.now() ? local : undefined);
  }

  /** `sent` is the breaker's own move that the document has just been reconciled with. */
  followState({ state, failure }: Document, sent: Move | undefined, offset: number): void {
    const before = this.state;
    this.state = state;
    const isProgress = state.epoch === before?.epoch;
    const isKnown = isProgress ? probesOf(state) === probesOf(before) : this.#isAhead(state, sent, !before, offset);
    if (!isKnown) this.#replica.adopt(shiftState(state, -offset), failure, isProgress);
  }

  /** Whether a closing is no news to the breaker, which would only lose its counts by taking it. */
  #isAhead(shared: State, sent: Move | undefined, isFirst: boolean, offset: number): boolean {
    if (shared.kind !== 'closed') return false;
    if (sent?.isTrip) return shift(sent.state.since, offset) >= shared.since;
    return this.#replica.state().kind === 'closed' && (isFirst || sent !== undefined);
  }
}

function probesOf(state: State): string {
  return state.kind === 'half-open' ? `${state.checked} ${state.passed} ${state.failed}` : '';
}

import type { AttemptPermit } from '../../circuit/contract.js';
import { type BacklogCore, isReadable, settle } from '../core.js';
import type { Deliverer } from '../deliverer.js';
import { BacklogError } from '../errors.js';
import { type ReplayState, yieldLease } from '../policy/schedule.js';
import type { Claimed, Message } from '../store.js';
import { type HeldEntry, replayEntry } from './attempt.js';
import type { DenialEvidence } from './denial-evidence.js';
import type { RoomShare } from './room.js';

/** An entry that this program cannot read is due again after this long. */
const UNREADABLE_DELAY = 1_000;

export type ClaimedEntry = Claimed & Message;

/** What deliveries need of their replayer. */
interface Owner {
  readonly evidence: DenialEvidence;
  readonly share: RoomShare;
  ended(isDelivered: boolean): void;
}

/**
 * Delivers the entries that a commit has claimed, one with each permit. A key's next entry is claimed only in the commit
 * that removes the one before. Claiming further ahead would be quicker, but a crash would then repeat an entry after a
 * later one of its key had arrived.
 */
export class Deliveries {
  readonly #core: BacklogCore;
  readonly #deliverer: Deliverer;
  readonly #state: ReplayState;
  readonly #replayer: Owner;

  constructor(core: BacklogCore, deliverer: Deliverer, state: ReplayState, replayer: Owner) {
    this.#core = core;
    this.#deliverer = deliverer;
    this.#state = state;
    this.#replayer = replayer;
  }

  /** Gives back the permits that are left over. */
  start(claimed: readonly ClaimedEntry[], permits: readonly AttemptPermit[], claimedAt: number): void {
    const { running } = this.#state;
    const held = claimed.map((entry, index) => {
      this.#replayer.share.take(entry.payload.bytes.length);
      running.set(permits[index] as AttemptPermit, Promise.resolve());
      return { entry, claim: this.#core.claims.hold(entry.seq, claimedAt), round: this.#deliverer.gaps.rounds };
    });
    void this.#startInTurn(held, permits);
    for (const permit of permits.slice(held.length)) permit.withdraw();
  }

  /**
   * Each starts a microtask after the last. Otherwise a quick delivery could not end until all had started, and the
   * pacer would take that wait for a queue at the service.
   */
  async #startInTurn(entries: readonly HeldEntry[], permits: readonly AttemptPermit[]): Promise<void> {
    for (const [index, held] of entries.entries()) {
      void this.#deliver(held, permits[index] as AttemptPermit);
      await undefined;
    }
  }

  async #deliver(held: HeldEntry, permit: AttemptPermit): Promise<void> {
    const { claims, clock, settings } = this.#core;
    const state = this.#state;
    const { entry, claim } = held;
    // If this process froze after the claim, another may since have delivered the entry, and later ones of its key.
    const mayDeliver = !state.isStopped && claims.isTrusted(claim, clock.now());
    const isTried = mayDeliver && isReadable(settings, entry);
    let isDelivered = false;
    if (isTried) {
      const delivery = replayEntry(this.#core, this.#deliverer, this.#replayer.evidence, permit, held);
      state.running.set(permit, delivery);
      isDelivered = await delivery;
    } else {
      permit.withdraw();
      if (mayDeliver) this.#leaveUnreadable(held);
      else settle(this.#core, claim, { result: 'release' });
    }
    state.running.delete(permit);
    this.#replayer.share.giveBack(entry.payload.bytes.length);
    // The key probably has a next entry. If a permit is ready for it, one commit both removes this and claims that.
    if (isDelivered && entry.key !== undefined) state.ready++;
    if (isTried) this.#replayer.ended(isDelivered);
  }

  /**
   * Leaves an entry to the kind of program that stored it. It keeps its key, and goes behind the entries that are due.
   */
  #leaveUnreadable({ entry, claim }: HeldEntry): void {
    const { clock, events, settings } = this.#core;
    const { streak, ownFailures } = entry.history;
    const error = 'UNKNOWN_FORMAT: it was left for the kind of program that stored it';
    const failure = { error, kind: 'unreadable', cause: 'UNKNOWN_FORMAT', streak, ownFailures } as const;
    settle(this.#core, claim, { result: { next: UNREADABLE_DELAY, failure } });
    if (this.#state.yieldedAt === -Infinity) {
      const problem =
        'holds entries that it cannot read, and leaves them pending. If a gateway and a program share this name, give each its own';
      events.emit('error', new BacklogError(settings.name, 'INVALID_PAYLOAD', problem));
    }
    this.#state.yieldedAt = yieldLease(this.#state, clock.now());
  }
}

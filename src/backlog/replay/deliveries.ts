import type { AttemptPermit } from '../../circuit/contract.js';
import { type BacklogCore, isReadable, settle } from '../core.js';
import type { Deliverer } from '../deliverer.js';
import { BacklogError } from '../errors.js';
import { afterIo, afterMicrotasks } from '../event-loop.js';
import { type ReplayState, yieldLease } from '../policy/schedule.js';
import type { Claimed, Message } from '../store.js';
import { type HeldEntry, replayEntry } from './attempt.js';
import type { DenialEvidence } from './denial-evidence.js';
import type { HeldClaim, Prefetch } from './prefetch.js';
import type { RoomShare } from './room.js';

/** An entry that this program cannot read is due again after this long. */
const UNREADABLE_DELAY = 1_000;

export type ClaimedEntry = Claimed & Message;

/** What deliveries need of their replayer. */
interface Owner {
  readonly evidence: DenialEvidence;
  readonly share: RoomShare;
  readonly prefetch: Prefetch;
  /** A permit for the first prefetched entry, if there is one. */
  takePermit(): AttemptPermit | undefined;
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
  #isStartingPrefetched = false;
  #wake = (): void => {};

  constructor(core: BacklogCore, deliverer: Deliverer, state: ReplayState, replayer: Owner) {
    this.#core = core;
    this.#deliverer = deliverer;
    this.#state = state;
    this.#replayer = replayer;
  }

  /** Takes charge of the claims and the payloads that a commit has brought. */
  hold(entries: readonly ClaimedEntry[], claimedAt: number): HeldClaim[] {
    return entries.map((entry) => {
      this.#replayer.share.take(entry.payload.bytes.length);
      return { entry, claim: this.#core.claims.hold(entry.seq, claimedAt) };
    });
  }

  /** Gives back the permits that are left over. */
  start(claimed: readonly HeldClaim[], permits: readonly AttemptPermit[]): void {
    for (const permit of permits.slice(0, claimed.length)) this.#state.running.set(permit, Promise.resolve());
    void this.#startInTurn(claimed, permits);
    for (const permit of permits.slice(claimed.length)) permit.withdraw();
  }

  /**
   * Starts the prefetched entries as their permits come, until none is left. Call it from a commit: one loop starts them
   * all, so that they keep the writer's async context, whoever's call has freed the permit.
   */
  async startPrefetched(): Promise<void> {
    const { prefetch } = this.#replayer;
    if (this.#isStartingPrefetched) return;
    this.#isStartingPrefetched = true;
    // The next commit leaves first, so that the store works on it while these are delivered.
    await afterIo();
    while (prefetch.size > 0) {
      const permit = this.#replayer.takePermit();
      if (permit) {
        const { entry, claim } = prefetch.take() as HeldClaim;
        void this.#deliver({ entry, claim, round: this.#deliverer.gaps.rounds, isPrefetched: true }, permit);
      }
      await (permit || prefetch.size === 0 ? undefined : this.#nextPermit());
    }
    this.#isStartingPrefetched = false;
  }

  /** A permit has come for the prefetched entries, or they have been released. */
  wake(): void {
    this.#wake();
  }

  /**
   * A permit that an answer has freed waits until the other answers of that turn have been read. The next deliveries then
   * start together, which takes less processor time, and their start does not count in the latency of those answers.
   * A delivery that does no I/O frees its permit within the same turn, and then there is nothing to wait for.
   */
  async #nextPermit(): Promise<void> {
    let isLaterTurn = false;
    void afterMicrotasks()?.then(() => (isLaterTurn = true));
    await new Promise<void>((resolve) => (this.#wake = resolve));
    if (isLaterTurn) await afterIo();
  }

  /**
   * Each starts a microtask after the last. Otherwise a quick delivery could not end until all had started, and the
   * pacer would take that wait for a queue at the service.
   */
  async #startInTurn(claimed: readonly HeldClaim[], permits: readonly AttemptPermit[]): Promise<void> {
    const round = this.#deliverer.gaps.rounds;
    for (const [index, { entry, claim }] of claimed.entries()) {
      void this.#deliver({ entry, claim, round, isPrefetched: false }, permits[index] as AttemptPermit);
      await undefined;
    }
  }

  async #deliver(held: HeldEntry, permit: AttemptPermit): Promise<void> {
    const { claims, clock, settings } = this.#core;
    const state = this.#state;
    const { entry, claim } = held;
    // If this process froze after the claim, another may since have delivered the entry, and later ones of its key.
    const startedAt = clock.now();
    const mayDeliver = !state.isStopped && claims.isTrusted(claim, startedAt);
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
    if (isDelivered) this.#replayer.prefetch.delivered(clock.now() - startedAt);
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
    const { cause, reason, problem } = whyUnreadable(entry);
    const failure = { error: `${cause}: ${reason}`, kind: 'unreadable', cause, streak, ownFailures } as const;
    settle(this.#core, claim, { result: { next: UNREADABLE_DELAY, failure } });
    if (this.#state.yieldedAt === -Infinity) {
      events.emit('error', new BacklogError(settings.name, 'INVALID_PAYLOAD', problem));
    }
    this.#state.yieldedAt = yieldLease(this.#state, clock.now());
  }
}

/** `reason` is for the entry, and `problem` for the backlog's error. */
function whyUnreadable({ whyUndecrypted: reason }: Claimed): Record<'cause' | 'reason' | 'problem', string> {
  if (reason !== undefined) {
    return { cause: 'CANNOT_DECRYPT', reason, problem: `cannot decrypt an entry, and leaves it pending: ${reason}` };
  }
  return {
    cause: 'UNKNOWN_FORMAT',
    reason: 'it was left for the kind of program that stored it',
    problem:
      'holds entries that it cannot read, and leaves them pending. If a gateway and a program share this name, give each its own',
  };
}

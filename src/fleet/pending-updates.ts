import type { Hold, State } from '../breaker/state.js';
import type { LastFailure } from '../breaker/verdict.js';
import type { Member } from './document.js';
import { convertFailure, convertHold, convertOptional, convertState, convertTime } from './fleet-time.js';
import type { HoldChange, Tally, Transition, Update } from './reconcile.js';

/** After so many failures in a row, a process stops reporting its last success as a sign that the service is up. */
const STREAK_THAT_VOIDS_SUCCESS = 3;

/** Calls that could not be reported for this long are dropped, because they say little about the service now. */
const TALLY_KEEPS_FOR = 5_000;

/** The longest gap between writes that counts towards the fleet's size. After a longer one, the process was idle. */
const LONGEST_GAP = 300_000;

type OpenTally = { -readonly [Field in keyof Omit<Tally, 'number' | 'failure'>]: Tally[Field] };

/** The updates that go into one write. Times are on the process's own clock. */
export interface Batch {
  readonly tally: Tally | undefined;
  readonly transition: Transition | undefined;
  readonly holdChange: HoldChange | undefined;
}

export const EMPTY_BATCH: Batch = { tally: undefined, transition: undefined, holdChange: undefined };

/** What a process has yet to tell its fleet. Updates stay here until they are stored, so a failed write loses none. */
export class PendingUpdates {
  /**
   * The process's id, which is short because it is in every document. It does not come from the clock's `random`: two
   * processes with the same seed must have different ids. Ids are only compared for equality, so a run still replays.
   */
  readonly id = crypto.randomUUID().slice(-12);
  transition: Transition | undefined;
  holdChange: HoldChange | undefined;
  /** When a tally or a transition was last stored. */
  sentAt = -Infinity;
  /** The tally to which calls are being added. */
  #openTally: OpenTally | undefined;
  /** The tally that is being sent. It must not change, because the store may have it already. */
  #sealedTally: Tally | undefined;
  #tallies = 0;
  #streak = 0;
  #succeededAt: number | undefined;
  #troubledAt: number | undefined;

  get hasCalls(): boolean {
    return this.#openTally !== undefined || this.#sealedTally !== undefined;
  }

  get hasBadCalls(): boolean {
    return this.#openTally !== undefined && this.#openTally.failures + this.#openTally.slow > 0;
  }

  /**
   * Counts a call. Returns whether the tally is now due sooner, as it is after its first call and after its first
   * failed or slow call. Every call runs this, so it must stay cheap.
   */
  count(failed: boolean, slow: boolean, epoch: number | undefined, now: number): boolean {
    let isDueSooner = false;
    if (this.#openTally === undefined || this.#openTally.epoch !== epoch) {
      this.#openTally = { epoch, from: now, to: now, calls: 0, failures: 0, slow: 0, streak: 0 };
      isDueSooner = true;
    }
    const tally = this.#openTally;
    if (failed || slow) isDueSooner ||= !this.hasBadCalls;
    tally.to = now;
    tally.calls++;
    if (slow) tally.slow++;
    if (failed) {
      tally.failures++;
      tally.streak++;
      this.#streak++;
    } else {
      if (slow || this.#streak > 0) this.#troubledAt = now;
      tally.streak = 0;
      this.#streak = 0;
      this.#succeededAt = now;
    }
    return isDueSooner;
  }

  /** Assigns the calls that were counted before the first read of the store to the epoch which that read found. */
  firstEpochIs(epoch: number): void {
    if (this.#openTally) this.#openTally.epoch ??= epoch;
  }

  /** Records a transition. It replaces one that is still unsent, and inherits its `isTrip` and `isFailure`. */
  moved(previous: State, state: State, epoch: number | undefined, failure: LastFailure | undefined): void {
    const earlier = this.transition;
    const isClosed = state.kind === 'closed';
    this.#streak = 0;
    this.#succeededAt = isClosed && previous.kind === 'half-open' ? state.since : undefined;
    // An unsent trip is kept, because the fleet cannot use the result of a probe before it has heard of the trip.
    if (earlier?.isTrip && state.kind === 'half-open') return;

    const isTrip = !isClosed && (previous.kind === 'closed' || earlier?.isTrip === true);
    const hasFailed = state.kind === 'half-open' && previous.kind === 'half-open' && state.failed > previous.failed;
    const isFailure = !isClosed && (state.kind === 'open' || hasFailed || earlier?.isFailure === true);
    this.transition = { state, isTrip, isFailure, epoch, failure };
  }

  held(hold: Hold | undefined, replaces: number | undefined, now: number): void {
    this.holdChange = { hold, at: now, replaces };
  }

  /** The updates for the next write. `withCalls` seals the open tally. One that is already sealed is always sent. */
  nextBatch(withCalls: boolean, failure: LastFailure | undefined): Batch {
    if (withCalls && !this.#sealedTally && this.#openTally) {
      this.#sealedTally = { ...this.#openTally, number: ++this.#tallies, failure };
      this.#openTally = undefined;
    }
    return { tally: this.#sealedTally, transition: this.transition, holdChange: this.holdChange };
  }

  /** Converts a batch to fleet time, and adds this process's entry for the list of members. */
  toUpdate(batch: Batch, offset: number, now: number): Pick<Update, keyof Batch | 'member' | 'gap'> {
    const { tally, transition, holdChange: change } = batch;
    const member: Member = {
      id: this.id,
      tally: this.#tallies,
      at: convertTime(now, offset),
      succeededAt: this.#streak < STREAK_THAT_VOIDS_SUCCESS ? convertOptional(this.#succeededAt, offset) : undefined,
      troubledAt: convertOptional(this.#troubledAt, offset),
    };
    return {
      member,
      gap: now - this.sentAt < LONGEST_GAP ? Math.round(now - this.sentAt) : 0,
      tally: tally && {
        ...tally,
        from: convertTime(tally.from, offset),
        to: convertTime(tally.to, offset),
        failure: convertFailure(tally.failure, offset),
      },
      transition: transition && {
        ...transition,
        state: convertState(transition.state, offset),
        failure: convertFailure(transition.failure, offset),
      },
      holdChange: change && { ...change, at: convertTime(change.at, offset), hold: convertHold(change.hold, offset) },
    };
  }

  /** Forgets a batch that the store now has. `holdAt` comes from the document that includes the batch. */
  acknowledge({ tally, transition, holdChange }: Batch, holdAt: number, now: number): void {
    if (tally || transition) this.sentAt = now;
    if (this.#sealedTally === tally) this.#sealedTally = undefined;
    if (this.transition === transition) this.transition = undefined;
    if (this.holdChange === holdChange) this.holdChange = undefined;
    // A hold that changed during the write must replace the one that was sent, whatever their times say.
    else if (holdChange && this.holdChange) this.holdChange = { ...this.holdChange, replaces: holdAt };
  }

  dropOldCalls(now: number): void {
    if (this.#sealedTally && now - this.#sealedTally.from > TALLY_KEEPS_FOR) this.#sealedTally = undefined;
    if (this.#openTally && now - this.#openTally.from > TALLY_KEEPS_FOR) this.#openTally = undefined;
  }
}

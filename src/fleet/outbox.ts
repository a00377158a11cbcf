import type { Hold, State } from '../breaker/state.js';
import type { FailureSummary } from '../breaker/verdict.js';
import type { Member } from './document.js';
import type { HoldChange, Move, News, Tally } from './reconcile.js';
import { shift, shiftHold, shiftOptional, shiftState } from './shift.js';

/** After so many failures in a row, a process's last success no longer vouches for the service. */
const DOUBTFUL_STREAK = 3;

/** Calls that could not be reported for this long are no longer news. */
const TALLY_KEEPS_FOR = 5_000;

/** The longest gap between writes that counts towards the fleet's size. A longer one was idleness. */
const LONGEST_GAP = 300_000;

type Counting = { -readonly [Field in keyof Omit<Tally, 'number' | 'failure'>]: Tally[Field] };

/** What went into one write, on the process's own clock. */
export interface Parcel {
  readonly tally: Tally | undefined;
  readonly move: Move | undefined;
  readonly holdChange: HoldChange | undefined;
}

export const EMPTY_PARCEL: Parcel = { tally: undefined, move: undefined, holdChange: undefined };

/** What a process has yet to tell its fleet. Nothing leaves it until the store has it. */
export class Outbox {
  /** Short, since it is in every document. */
  readonly id = crypto.randomUUID().slice(-12);
  move: Move | undefined;
  holdChange: HoldChange | undefined;
  /** When it last sent a tally or a move. */
  sentAt = -Infinity;
  #counting: Counting | undefined;
  /** No longer added to, since the store may have it already. */
  #sealed: Tally | undefined;
  #tallies = 0;
  #streak = 0;
  #succeededAt: number | undefined;
  #troubledAt: number | undefined;

  get hasCalls(): boolean {
    return this.#counting !== undefined || this.#sealed !== undefined;
  }

  get hasTrouble(): boolean {
    return this.#counting !== undefined && this.#counting.failures + this.#counting.slow > 0;
  }

  /** On every call's path. Says whether the tally falls due sooner: at its first call, and its first that went badly. */
  count(failed: boolean, slow: boolean, epoch: number | undefined, now: number): boolean {
    let isDueSooner = false;
    if (this.#counting === undefined || this.#counting.epoch !== epoch) {
      this.#counting = { epoch, from: now, to: now, calls: 0, failures: 0, slow: 0, streak: 0 };
      isDueSooner = true;
    }
    const tally = this.#counting;
    if (failed || slow) isDueSooner ||= !this.hasTrouble;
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

  /** Calls counted before the first reading belong to the epoch that it shows. */
  firstEpochIs(epoch: number): void {
    if (this.#counting) this.#counting.epoch ??= epoch;
  }

  /** The latest move stands for those before it. */
  moved(previous: State, state: State, epoch: number | undefined, failure: FailureSummary | undefined): void {
    const earlier = this.move;
    const isClosed = state.kind === 'closed';
    this.#streak = 0;
    this.#succeededAt = isClosed && previous.kind === 'half-open' ? state.since : undefined;
    // To a fleet that has not heard of the trip, the probes that followed it mean nothing.
    if (earlier?.isTrip && state.kind === 'half-open') return;

    const isTrip = !isClosed && (previous.kind === 'closed' || earlier?.isTrip === true);
    const hasFailed = state.kind === 'half-open' && previous.kind === 'half-open' && state.failed > previous.failed;
    const isSetback = !isClosed && (state.kind === 'open' || hasFailed || earlier?.isSetback === true);
    this.move = { state, isTrip, isSetback, epoch, failure };
  }

  held(hold: Hold | undefined, replaces: number | undefined, now: number): void {
    this.holdChange = { hold, at: now, replaces };
  }

  /** A tally that was sealed earlier goes in any case. */
  pack(withCalls: boolean, failure: FailureSummary | undefined): Parcel {
    if (withCalls && !this.#sealed && this.#counting) {
      this.#sealed = { ...this.#counting, number: ++this.#tallies, failure };
      this.#counting = undefined;
    }
    return { tally: this.#sealed, move: this.move, holdChange: this.holdChange };
  }

  /** A parcel, and how the process stands, in fleet time. */
  asNews(
    { tally, move, holdChange }: Parcel,
    offset: number,
    now: number,
  ): Pick<News, keyof Parcel | 'member' | 'gap'> {
    const member: Member = {
      id: this.id,
      tally: this.#tallies,
      at: shift(now, offset),
      vouchedAt: this.#streak < DOUBTFUL_STREAK ? shiftOptional(this.#succeededAt, offset) : undefined,
      troubledAt: shiftOptional(this.#troubledAt, offset),
    };
    return {
      member,
      gap: now - this.sentAt < LONGEST_GAP ? Math.round(now - this.sentAt) : 0,
      tally: tally && { ...tally, from: shift(tally.from, offset), to: shift(tally.to, offset) },
      move: move && { ...move, state: shiftState(move.state, offset) },
      holdChange: holdChange && {
        ...holdChange,
        at: shift(holdChange.at, offset),
        hold: shiftHold(holdChange.hold, offset),
      },
    };
  }

  /** `holdAt` is that of the document which has the parcel. */
  delivered({ tally, move, holdChange }: Parcel, holdAt: number, now: number): void {
    if (tally || move) this.sentAt = now;
    if (this.#sealed === tally) this.#sealed = undefined;
    if (this.move === move) this.move = undefined;
    if (this.holdChange === holdChange) this.holdChange = undefined;
    // One made meanwhile follows the one that was sent, even if the store's clock says otherwise.
    else if (holdChange && this.holdChange) this.holdChange = { ...this.holdChange, replaces: holdAt };
  }

  dropOldCalls(now: number): void {
    if (this.#sealed && now - this.#sealed.from > TALLY_KEEPS_FOR) this.#sealed = undefined;
    if (this.#counting && now - this.#counting.from > TALLY_KEEPS_FOR) this.#counting = undefined;
  }
}

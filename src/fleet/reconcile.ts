// How one process's news changes the shared document. Pure, and safe to repeat: it runs again after each lost race.
import type { Backoff } from '../breaker/backoff.js';
import { type Closed, type HalfOpen, type Hold, isReset, type Open, type State, tripped } from '../breaker/state.js';
import { failureTrip, slownessTrip, type TripRules } from '../breaker/trip.js';
import type { FailureSummary } from '../breaker/verdict.js';
import type { Document, Member, Stretch } from './document.js';
import { appended, evidenceIn } from './log.js';
import { fleetSize, isCorroborated, lastVouchedAt, withMember, witnesses } from './members.js';
import { type Wish, wished, without } from './turns.js';

/** The calls that one process counted since its last tally. */
export interface Tally extends Stretch {
  readonly number: number;
  /** The shared epoch they were made in, unless the process had not read it yet. */
  readonly epoch: number | undefined;
  /** The failures at its end. */
  readonly streak: number;
  readonly failure: FailureSummary | undefined;
}

/** A change that one process's breaker has made by itself. */
export interface Move {
  readonly state: State;
  /** It opened from closed, rather than after a probe. */
  readonly isTrip: boolean;
  /** It counted a failed probe. */
  readonly isSetback: boolean;
  /** The shared epoch that the process was following. */
  readonly epoch: number | undefined;
  readonly failure: FailureSummary | undefined;
}

export interface HoldChange {
  readonly hold: Hold | undefined;
  readonly at: number;
  /** The `holdAt` that the process knew of. */
  readonly replaces: number | undefined;
}

/** What a process has to tell, in fleet time. */
export interface News {
  readonly member: Member;
  /** The time since it last wrote. */
  readonly gap: number;
  readonly tally: Tally | undefined;
  readonly move: Move | undefined;
  readonly holdChange: HoldChange | undefined;
  readonly wish: Wish;
  readonly trip: TripRules;
  readonly cooldown: Backoff;
  /** From 0 to 1, for the cooldown's jitter. */
  readonly random: number;
}

/** Gives the same object if there is nothing to write. */
export function reconcile(stored: Document, news: News, now: number): Document {
  const { member, tally, move, holdChange, wish } = news;
  let document = stored;
  if (holdChange) document = afterHoldChange(document, holdChange, now);
  if (move) document = afterMove(document, move, member.id, now);

  if (document.state.kind === 'closed' && (tally || move)) {
    const isNew = tally && !stored.members.some(({ id, tally: last }) => id === member.id && last >= tally.number);
    document = withMember(document, member, news.gap);
    // The calls that tripped a process are weighed by its accusation. If that is refuted they were its own affair,
    // and in the log they would wait for anyone's next failure to open the fleet.
    if (isNew && !move?.isTrip) document = afterTally(document, tally, news, now);
  }
  document = afterHearing(document, now);
  if (document.state.kind === 'closed') return document;

  const queue = wished(document.queue, member.id, wish, document.state, now);
  return queue === document.queue ? document : { ...document, queue };
}

function afterHoldChange(document: Document, { hold, at, replaces }: HoldChange, now: number): Document {
  // One that was made while the store was lost does not undo a later one.
  if (replaces !== document.holdAt && at < document.holdAt) return document;
  return { ...document, hold, holdAt: Math.max(Math.min(at, now), document.holdAt + 1) };
}

function afterMove(document: Document, move: Move, id: string, now: number): Document {
  const { state, failure } = move;
  const shared = document.state;
  const isOfThisEpoch = move.epoch === shared.epoch;
  const isCurrent = isOfThisEpoch || state.since >= shared.since;

  if (state.kind === 'closed') {
    if (!isCurrent) return document;
    if (shared.kind !== 'closed' || isReset(state)) return closedAs(document, state, now);
    return document.accusation?.by === id ? { ...document, accusation: undefined } : document;
  }
  if (shared.kind === 'closed') {
    // The probes of a process that is apart are its own affair.
    const accuses = state.kind === 'open' && move.isTrip && isCurrent;
    return accuses ? { ...document, accusation: { by: id, state, failure } } : document;
  }
  if (!isOfThisEpoch) return document;

  const next = state.kind === 'open' ? openedAs(document, state, failure, now) : progressed(document, state);
  // After a failed probe the turn moves on, so that a process which is cut off cannot keep the fleet open.
  return move.isSetback ? { ...next, queue: without(next.queue, id) } : next;
}

function afterTally(document: Document, tally: Tally, { member, trip, cooldown, random }: News, now: number): Document {
  const { state } = document;
  const isOfThisEpoch = tally.epoch === undefined ? tally.from >= state.since : tally.epoch === state.epoch;
  if (state.kind !== 'closed' || !isOfThisEpoch) return document;

  const { from, to, calls, failures, slow, failure } = tally;
  const log = appended(document.log, { from, to, calls, failures, slow });
  const streak = failures === calls ? document.streak + failures : tally.streak;
  const counted = { ...document, log, streak };

  const evidence = evidenceIn(log, streak, trip, now);
  const reason = (failures > 0 && failureTrip(evidence, trip)) || (slow > 0 && slownessTrip(evidence, trip));
  if (!reason) return counted;

  const hadSuccess = log.some((stretch) => stretch.calls > stretch.failures);
  const open = tripped(state, `${reason}, across the fleet`, hadSuccess, { now, cooldown, random, retryAfter: 0 });
  // A process's own trip says more: it may carry a `retryAfter`.
  const accusation = document.accusation ?? { by: member.id, state: open, failure };
  if (isCorroborated(counted, member, now)) return openedAs(counted, accusation.state, accusation.failure, now);
  return { ...counted, accusation };
}

/** A success after the accusation refutes it. One shortly before only delays it. */
function afterHearing(document: Document, now: number): Document {
  const { accusation } = document;
  if (!accusation) return document;
  if (lastVouchedAt(document) > accusation.state.since) return { ...document, accusation: undefined };
  if (witnesses(document, now).length > 0) return document;
  return openedAs(document, accusation.state, accusation.failure, now);
}

function openedAs(document: Document, state: Open, failure: FailureSummary | undefined, now: number): Document {
  return { ...entered(document, state, now), failure };
}

function closedAs(document: Document, state: Closed, now: number): Document {
  return { ...entered(document, state, now), queue: [] };
}

function entered(document: Document, state: State, now: number): Document {
  return {
    ...document,
    state: { ...state, epoch: Math.max(document.state.epoch + 1, now) },
    size: fleetSize(document, now),
    accusation: undefined,
    streak: 0,
    log: [],
    members: [],
  };
}

function progressed(document: Document, state: HalfOpen): Document {
  const shared = document.state;
  const isBehind = shared.kind === 'half-open' && shared.passed + shared.failed > state.passed + state.failed;
  return isBehind ? document : { ...document, state: { ...state, epoch: shared.epoch } };
}

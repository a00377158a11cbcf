// How one process's update changes the shared document. It is pure, because it runs again after each lost
// compare-and-set.
import type { Backoff } from '../breaker/backoff.js';
import { type HalfOpen, type Hold, isReset, type Open, type State, tripped } from '../breaker/state.js';
import { failureTrip, slownessTrip, type TripRules } from '../breaker/trip.js';
import type { LastFailure } from '../breaker/verdict.js';
import { appended, evidenceIn } from './call-log.js';
import { type CallBucket, type Document, holdInForce, type Member } from './document.js';
import { fleetSize, isFailureConfirmed, lastSuccessAt, recentlySuccessful, withMember } from './members.js';
import { type TurnRequest, updatedQueue, without } from './probe-queue.js';

/** The calls that one process counted since its last tally. */
export interface Tally extends CallBucket {
  readonly number: number;
  /** The shared epoch in which the calls were made. It is missing if the process had not read the store yet. */
  readonly epoch: number | undefined;
  /** How many of the last calls failed in a row. */
  readonly streak: number;
  readonly failure: LastFailure | undefined;
}

/** A change that one process's breaker has made by itself. */
export interface Transition {
  readonly state: State;
  /** It opened from closed, rather than after a probe. */
  readonly isTrip: boolean;
  /** The breaker opened, or counted a failed probe. */
  readonly isFailure: boolean;
  /** The shared epoch that the process knew at the time. */
  readonly epoch: number | undefined;
  readonly failure: LastFailure | undefined;
}

export interface HoldChange {
  readonly hold: Hold | undefined;
  readonly at: number;
  /** The `holdAt` that the process knew of. */
  readonly replaces: number | undefined;
}

/** All that a process contributes to one write. Times are fleet time. */
export interface Update {
  readonly member: Member;
  /** The time since it last wrote. */
  readonly gap: number;
  readonly tally: Tally | undefined;
  readonly transition: Transition | undefined;
  readonly holdChange: HoldChange | undefined;
  readonly request: TurnRequest;
  readonly trip: TripRules;
  readonly cooldown: Backoff;
  /** From 0 to 1, for the cooldown's jitter. */
  readonly random: number;
}

/** Returns the next document, or `stored` itself if there is nothing to write. */
export function reconcile(stored: Document, update: Update, now: number): Document {
  const { member, tally, transition, holdChange, request } = update;
  let document = stored;
  if (holdChange) document = afterHoldChange(document, holdChange, now);
  if (transition) document = afterTransition(document, transition, member.id, now);

  if (document.state.kind === 'closed' && (tally || transition)) {
    const isNew = tally && !stored.members.some(({ id, tally: last }) => id === member.id && last >= tally.number);
    document = withMember(document, member, update.gap);
    // The calls that tripped a process stay out of the log, because its pending trip stands for them. If that trip is
    // cancelled, the fault was in that process. In the log, its failures would let anyone's next failure open the
    // fleet.
    if (isNew && !transition?.isTrip) document = afterTally(document, tally, update, now);
  }
  document = resolvePendingTrip(document, now);
  if (document.state.kind === 'closed') return document;

  const queue = updatedQueue(document.queue, member.id, request, document.state, now);
  return queue === document.queue ? document : { ...document, queue };
}

function afterHoldChange(document: Document, { hold, at, replaces }: HoldChange, now: number): Document {
  // A change that was delayed, as when the store was down, must not undo a later one from another process.
  if (replaces !== document.holdAt && at < document.holdAt) return document;
  const holdAt = Math.max(Math.min(at, now), document.holdAt + 1);
  if (hold) return { ...document, hold, holdAt };
  // With no hold in force there is nothing to release, and the document goes on saying how the last one ended.
  if (!holdInForce(document, holdAt)) return { ...document, holdAt };
  return { ...document, hold: { state: 'released', since: holdAt }, holdAt };
}

function afterTransition(document: Document, transition: Transition, id: string, now: number): Document {
  const { state, failure } = transition;
  const shared = document.state;
  const isOfThisEpoch = transition.epoch === shared.epoch;
  const isCurrent = isOfThisEpoch || state.since >= shared.since;

  if (state.kind === 'closed') {
    if (!isCurrent) return document;
    if (shared.kind !== 'closed' || isReset(state)) return { ...entered(document, state, now), queue: [] };
    return document.pendingTrip?.by === id ? { ...document, pendingTrip: undefined } : document;
  }
  if (shared.kind === 'closed') {
    // While the fleet is closed, only a trip matters to it. The probes of a process that is open alone change nothing.
    const isNewTrip = state.kind === 'open' && transition.isTrip && isCurrent;
    return isNewTrip ? { ...document, pendingTrip: { by: id, state, failure } } : document;
  }
  if (!isOfThisEpoch) return document;

  const probed = { ...state, outage: shared.outage };
  const next = probed.kind === 'open' ? openedAs(document, probed, failure, now) : progressed(document, probed);
  // After a failed probe the turn moves on, so that a process which cannot reach the service cannot keep the fleet
  // open.
  return transition.isFailure ? { ...next, queue: without(next.queue, id) } : next;
}

/**
 * Adds a tally to the log, and checks the trip rules against the calls of the whole fleet. The log does not say whose
 * failures it holds. So processes that are cut off together can nearly fill a `trip.count`, and a failure elsewhere then
 * opens the fleet.
 */
function afterTally(document: Document, tally: Tally, update: Update, now: number): Document {
  const { member, trip, cooldown, random } = update;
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

  const hadSuccess = log.some((bucket) => bucket.calls > bucket.failures);
  const open = tripped(state, `${reason}, across the fleet`, hadSuccess, { now, cooldown, random, retryAfter: 0 });
  // A trip that is already pending is kept, because its cooldown may include a `retryAfter`.
  const pendingTrip = document.pendingTrip ?? { by: member.id, state: open, failure };
  if (isFailureConfirmed(counted, member, now)) return openedAs(counted, pendingTrip.state, pendingTrip.failure, now);
  return { ...counted, pendingTrip };
}

/**
 * Decides a pending trip. A success after the trip cancels it. A recent success from before the trip keeps it waiting.
 * With neither, the fleet opens.
 */
function resolvePendingTrip(document: Document, now: number): Document {
  const { pendingTrip } = document;
  if (!pendingTrip) return document;
  if (lastSuccessAt(document) > pendingTrip.state.since) return { ...document, pendingTrip: undefined };
  if (recentlySuccessful(document, now).length > 0) return document;
  return openedAs(document, pendingTrip.state, pendingTrip.failure, now);
}

function openedAs(document: Document, state: Open, failure: LastFailure | undefined, now: number): Document {
  return { ...entered(document, state, now), failure };
}

/** Starts a new epoch in `state`, and clears the counts of the old one. */
function entered(document: Document, state: State, now: number): Document {
  return {
    ...document,
    state: { ...state, epoch: Math.max(document.state.epoch + 1, now) },
    size: fleetSize(document, now),
    pendingTrip: undefined,
    lead: undefined,
    streak: 0,
    log: [],
    members: [],
  };
}

/** Takes a half-open state's count of probes, unless the document has already counted more. */
function progressed(document: Document, state: HalfOpen): Document {
  const shared = document.state;
  const isBehind = shared.kind === 'half-open' && shared.passed + shared.failed > state.passed + state.failed;
  return isBehind ? document : { ...document, state: { ...state, epoch: shared.epoch } };
}

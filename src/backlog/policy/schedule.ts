// When the replay starts another delivery, what it claims, and how long it keeps the lease.
import type { AttemptPermit, Standing } from '../../circuit/contract.js';
import type { ClaimOrder, ClaimRequest, PartitionView } from '../store.js';
import { type Gap, isOneAtATime, takesNewest } from './gap.js';

/**
 * A process that alone cannot reach the service leaves the entries to its fleet, unless nobody replays for this long.
 */
const NEGLECTED_AFTER = 3_000;

/**
 * A replay that meets an entry of another kind of program gives up the lease for 2 s, which is longer than that
 * program's poll. It does so at most every 3 s, so that its own entries are still delivered in between.
 */
const YIELD_LEASE = { for: 2_000, every: 3_000 };

/** What one process knows of one partition's replay. The replayer updates it, and the functions below only read it. */
export class ReplayState {
  /** The permits that wait for the next commit to claim an entry for each. */
  permits: AttemptPermit[] = [];
  /** The room that has been taken for the payloads of those entries. */
  reservedBytes = 0;
  /** The deliveries that have not been settled yet. */
  readonly running = new Map<AttemptPermit, Promise<unknown>>();
  /** How many more entries the store is thought to have ready. */
  ready = 0;
  isAnyBackingOff = false;
  lease: PartitionView['lease'] = 'free';
  /** When the store last had nothing ready, or some process held the lease. */
  attendedAt = -Infinity;
  /** When this process last gave up the lease for another kind of program. */
  yieldedAt = -Infinity;
  /** Until when a lease that was taken from another process is kept without work. */
  keepsLeaseUntil = -Infinity;
  isStopped = false;
}

/** A partition's gap, if it has one, and when that ends. */
interface Pace {
  readonly gap: Gap | undefined;
  readonly endsAt: number;
}

/**
 * When the next delivery may start. A time up to `now` means at once, and a later one is the end of a gap.
 * It is `Infinity` if there is no time to wait for: the next commit or the end of a delivery brings the next chance.
 */
export function nextStartAt(state: ReplayState, pace: Pace, circuit: Standing, now: number): number {
  if (state.lease === 'theirs' || state.isStopped || state.ready <= 0) return Infinity;
  if (circuit.state !== 'closed' && circuit.isCutOff && now - state.attendedAt < NEGLECTED_AFTER) return Infinity;

  const resumeAt = Math.max(pace.endsAt, state.yieldedAt + YIELD_LEASE.for);
  if (resumeAt > now) return resumeAt;
  return isOneAtATime(pace.gap) && state.running.size + state.permits.length > 0 ? Infinity : now;
}

/** What the next commit claims: an entry for each permit. */
export function claimRequest(
  { permits, reservedBytes }: Pick<ReplayState, 'permits' | 'reservedBytes'>,
  pace: Pace,
  circuit: Standing,
): ClaimRequest {
  const isProbing = permits.some(({ isProbe }) => isProbe);
  return { claim: permits.length, order: orderFor(isProbing, pace, circuit), bytes: reservedBytes };
}

/**
 * A probe takes the least tried entry, which is the least likely to be bad. After a `Retry-After` it is the newest, since
 * the oldest may all be those of the one tenant that is throttled.
 */
export function orderFor(isProbe: boolean, pace: Pace, circuit: Standing): ClaimOrder {
  return isProbe ? 'least-tried' : circuit.isToldToWait || takesNewest(pace.gap) ? 'newest' : 'oldest';
}

/** Entries are claimed ahead of their permits only while nothing is amiss. */
export function mayPrefetch(state: ReplayState, pace: Pace, circuit: Standing, now: number): boolean {
  if (state.isStopped || state.lease !== 'ours' || now < state.yieldedAt + YIELD_LEASE.for) return false;
  return circuit.state === 'closed' && !circuit.isToldToWait && !circuit.isDisposed && !pace.gap;
}

/**
 * Whether a commit that claims nothing still renews the lease. It does only while there is work in hand. So the lease
 * is free between bursts, and an entry that fails in this process gets its next chance from any process.
 */
export function keepsLease(state: ReplayState, pace: Pace, circuit: Standing, now: number): boolean {
  if (state.lease !== 'ours' || circuit.state !== 'closed' || now < state.yieldedAt + YIELD_LEASE.for) return false;
  const expectsWork = (state.ready > 0 && now >= pace.endsAt) || now < state.keepsLeaseUntil;
  return state.running.size > 0 || (expectsWork && !state.isStopped && !circuit.isDisposed);
}

/** The new `yieldedAt`, once the replay has claimed an entry that it cannot read. */
export function yieldLease({ yieldedAt }: ReplayState, now: number): number {
  return now >= yieldedAt + YIELD_LEASE.every ? now : yieldedAt;
}

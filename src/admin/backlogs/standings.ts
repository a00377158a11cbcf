// Says whether a partition's entries are moving, and if not, why, and when its destination is tried next.
import { readGap } from '../../backlog/gap-keeper.js';
import { endOf, failingFor, type Gap } from '../../backlog/policy/gap.js';
import type { PartitionStanding } from '../../backlog/store.js';
import { memberOf } from '../../circuit/contract.js';
import type { Circuit, CircuitGroup } from '../../index.js';
import type { PartitionRow } from '../backlog-views.js';

/** A destination accepts nothing once its attempts have all failed for so many milliseconds, or so many times. */
const ACCEPTS_NOTHING = { for: 2_000, rounds: 3 };

/** A backlog without partitions has one, with the name ''. */
export interface Standing extends PartitionRow {
  readonly isUndecryptable?: true;
}

export interface Delivery {
  /** Both are missing unless this process delivers the backlog. */
  readonly circuit: Circuit | CircuitGroup | undefined;
  readonly maxGap: number | undefined;
}

export function standingOf(stored: PartitionStanding, delivery: Delivery): Standing {
  const { partition, pending, dead, scheduled, paused, oldestAge, isHeldUp, isBehindDead } = stored;
  const counts = { partition, pending, dead, scheduled, paused, oldestAge, waiting: isHeldUp ? pending : 0 };
  if (!isHeldUp) return counts;
  if (paused || stored.isBacklogPaused) return { ...counts, stalled: 'paused' };
  if (stored.cause === 'CANNOT_DECRYPT') return { ...counts, cause: stored.cause, isUndecryptable: true };
  // The present is time 0.
  const gap = stored.gap && readGap(stored.gap, 0);
  const nextTryIn = nextTry(stored, gap, delivery);
  if (isBehindDead) return { ...counts, stalled: 'behind-dead', cause: stored.cause, nextTryIn };
  const stalled = gap && acceptsNothing(gap) ? 'accepts-nothing' : undefined;
  return { ...counts, stalled, cause: stored.cause, nextTryIn };
}

function acceptsNothing(gap: Gap): boolean {
  const lasted = failingFor(gap, 0);
  return lasted >= ACCEPTS_NOTHING.for || (lasted > 0 && gap.trouble.rounds >= ACCEPTS_NOTHING.rounds);
}

function nextTry(
  { partition, dueIn }: PartitionStanding,
  gap: Gap | undefined,
  delivery: Delivery,
): number | undefined {
  const { circuit: source, maxGap } = delivery;
  if (!source || maxGap === undefined || dueIn === undefined) return undefined;
  const {
    state = 'closed',
    retryAfter = 0,
    hold,
  } = ('snapshot' in source ? source : memberOf(source, partition))?.snapshot() ?? {};
  if (hold && state === 'open') return undefined;
  // A probe takes an entry whether or not its backoff has ended.
  const wait = Math.max(endOf(gap, maxGap), state === 'closed' ? dueIn : retryAfter);
  return wait > 0 ? Math.round(wait) : undefined;
}

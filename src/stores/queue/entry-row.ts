// Turns the rows that routines give into the types of the store's contract.
import { UNTRIED } from '../../backlog/policy/failed-attempt.js';
import type {
  Claimed,
  EntryPage,
  EntryResult,
  EntrySummary,
  FailureKind,
  Message,
  PartitionStanding,
  Payload,
  PayloadKind,
} from '../../backlog/store.js';

/** A backlog's time. It is `skew` ahead of the machine's clock, if that has ever been set back. */
export interface ClockRow {
  readonly now: number;
  readonly skew: number;
}

/** What the replay needs of an entry. Times are milliseconds on the backlog's clock. */
export interface HistoryRow {
  readonly seq: number;
  readonly id: string;
  readonly key: string | null;
  readonly partition: string;
  readonly payload_kind: PayloadKind;
  readonly bytes: number;
  readonly first_queued_at: number;
  readonly attempts: number;
  readonly streak: number;
  readonly strikes: number;
  readonly failed_at: number | null;
  readonly first_strike_at: number | null;
  readonly last_error: string | null;
  readonly kind: FailureKind | null;
  readonly cause: string | null;
}

export type UntriedRow = Pick<HistoryRow, 'seq' | 'id' | 'key' | 'partition' | 'payload_kind' | 'first_queued_at'>;

export interface EntryRow extends HistoryRow {
  readonly dead: number;
  readonly blocked: number;
  readonly queued_at: number;
  readonly status: number | null;
  readonly answer: string | null;
  readonly revision: number;
  readonly claimed_until: number | null;
  /** The attempts from before its last retry. */
  readonly earlier_attempts?: number | null;
  /** Only the listing of a key has it, and is sorted by it. */
  readonly place?: number;
  /** Only a scheduled entry has it, and lacks the columns of attempts and claims. */
  readonly scheduled_for?: number | null;
}

export interface ResultRow extends Pick<EntryRow, 'key' | 'partition' | 'attempts' | 'status' | 'queued_at'> {
  readonly result: string | null;
  readonly delivered_at: number;
}

export function toSummary(row: EntryRow, { now }: ClockRow): EntrySummary {
  const dueAt = row.scheduled_for ?? undefined;
  const error = row.last_error ?? undefined;
  const isExpired = row.kind === 'expired';
  return {
    id: row.id,
    key: row.key ?? undefined,
    partition: row.partition || undefined,
    state: dueAt !== undefined ? 'scheduled' : row.dead ? 'dead' : 'pending',
    ...(dueAt !== undefined && { dueIn: Math.max(dueAt - now, 0) }),
    bytes: row.bytes,
    age: now - row.queued_at,
    attempts: row.attempts,
    lastError: isExpired ? 'expired' : error,
    ...(isExpired && error !== 'expired' && { errorBeforeExpiry: error }),
    cause: row.cause ?? undefined,
    status: row.status ?? undefined,
    answer: row.answer ?? undefined,
    revision: row.revision,
  };
}

/** `rows` has one more than `limit` if there is a next page. */
export function toPage(
  rows: readonly EntryRow[],
  limit: number,
  clock: ClockRow,
  sortedBy: 'queued_at' | 'revision' | 'scheduled_for',
): EntryPage {
  const last = rows.length > limit ? rows[limit - 1] : undefined;
  return {
    entries: rows
      .slice(0, limit)
      .map((row) => ({ ...toSummary(row, clock), isBlocked: row.blocked === 1, deniedWith: deniedWith(row) })),
    next: last && [last.dead, last.place ?? (last[sortedBy] as number), Math.abs(last.seq)],
  };
}

/** `deliveredAt` is when anything of the backlog was last delivered. */
export function toClaimed(row: HistoryRow, deliveredAt: number, { now, skew }: ClockRow): Claimed {
  const {
    seq,
    id,
    key,
    partition,
    attempts,
    streak,
    strikes,
    failed_at: failedAt,
    first_strike_at: firstStrikeAt,
  } = row;
  const history = {
    attempts,
    streak,
    ownFailures: strikes,
    deniedWith: deniedWith(row),
    wasAbandoned: row.kind === 'abandoned',
    lastError: row.last_error ?? undefined,
    sinceFailure: failedAt === null ? undefined : now - failedAt,
    sinceFirstOwnFailure: firstStrikeAt === null ? undefined : now - firstStrikeAt,
    isOvertaken: failedAt !== null && deliveredAt > failedAt,
  };
  const queuedAt = row.first_queued_at - skew;
  return { seq, id, key: key ?? undefined, partition, queuedAt, payloadKind: row.payload_kind, history };
}

export function toUntried(row: UntriedRow, payload: Payload, { skew }: ClockRow): Claimed & Message {
  const { seq, id, key, partition, payload_kind: payloadKind } = row;
  const queuedAt = row.first_queued_at - skew;
  return { seq, id, key: key ?? undefined, partition, queuedAt, payloadKind, history: UNTRIED, payload };
}

export function resultOfEntry(row: EntryRow, clock: ClockRow): EntryResult {
  const { state, key, partition, status, lastError, answer } = toSummary(row, clock);
  const attempts = row.attempts + (row.earlier_attempts ?? 0);
  const queuedAt = row.first_queued_at - clock.skew;
  const retriedAt = row.queued_at > row.first_queued_at ? row.queued_at - clock.skew : undefined;
  return { state, key, partition, attempts, status, lastError, answer, queuedAt, retriedAt };
}

export function resultOfDelivery(row: ResultRow, { skew }: ClockRow): EntryResult {
  return {
    state: 'delivered',
    key: row.key ?? undefined,
    partition: row.partition || undefined,
    attempts: row.attempts,
    status: row.status ?? undefined,
    value: row.result === null ? undefined : JSON.parse(row.result),
    queuedAt: row.queued_at,
    deliveredAt: row.delivered_at - skew,
  };
}

export interface StandingLists {
  readonly clock: [ClockRow & { readonly is_paused: number }];
  readonly ranked: readonly (Record<'pending' | 'dead' | 'scheduled' | 'paused' | 'held_up', number> & {
    readonly partition: string;
    readonly oldest: number | null;
  })[];
  readonly details: readonly (Record<'added_at' | 'due_from' | 'is_behind_dead', number | null> & {
    readonly partition: string;
    readonly gap: string | null;
    readonly gap_at: number;
    readonly cause: string | null;
  })[];
}

export function toStandings({ clock: [{ now, is_paused }], ranked, details }: StandingLists): PartitionStanding[] {
  const detailsOf = new Map(details.map((row) => [row.partition, row]));
  return ranked.map(({ partition, pending, dead, scheduled, paused, oldest, held_up }) => {
    const row = detailsOf.get(partition);
    const dueAt = row?.due_from ?? undefined;
    return {
      partition,
      pending,
      dead,
      scheduled,
      paused: paused === 1,
      oldestAge: oldest === null ? undefined : now - oldest,
      isBacklogPaused: is_paused === 1,
      isHeldUp: held_up === 1,
      isBehindDead: row?.is_behind_dead === 1,
      cause: row?.cause ?? undefined,
      dueIn: dueAt === undefined ? undefined : Math.max(dueAt - now, 0),
      gap: row && toGap(row, now),
    };
  });
}

export function toGap(
  { gap, gap_at: gapAt, added_at: addedAt }: Pick<StandingLists['details'][number], 'gap' | 'gap_at' | 'added_at'>,
  now: number,
): PartitionStanding['gap'] {
  return gap === null ? undefined : { state: gap, age: now - gapAt, hasNewEntry: (addedAt ?? -1) >= gapAt };
}

function deniedWith({ kind, cause }: HistoryRow): string | undefined {
  return kind === 'denied' ? (cause ?? undefined) : undefined;
}

import type { Claimed, EntryPage, EntrySummary, History } from '../backlog/store.js';
import { isDenial } from '../http/delivery.js';

/** An entry as the SQL stores keep it. Times are milliseconds on the store's clock. */
export interface EntryRow {
  readonly seq: number;
  readonly id: string;
  readonly key: string | null;
  readonly bytes: number;
  readonly dead: number;
  readonly blocked: number;
  readonly queued_at: number;
  readonly attempts: number;
  readonly streak: number;
  readonly strikes: number;
  readonly failed_at: number | null;
  readonly first_strike_at: number | null;
  readonly last_error: string | null;
}

export function toSummary(row: EntryRow, now: number): EntrySummary {
  return {
    id: row.id,
    key: row.key ?? undefined,
    state: row.dead ? 'dead' : 'pending',
    bytes: row.bytes,
    age: now - row.queued_at,
    attempts: row.attempts,
    lastError: row.last_error ?? undefined,
  };
}

/** For a row as it was read, just before it expired. */
export function toExpired(row: EntryRow, now: number): EntrySummary {
  return { ...toSummary(row, now), state: 'dead', lastError: 'expired' };
}

/** `rows` has one more than `limit` if there is a next page. */
export function toPage(rows: readonly EntryRow[], limit: number, now: number): EntryPage {
  const last = rows.length > limit ? rows[limit - 1] : undefined;
  return {
    entries: rows
      .slice(0, limit)
      .map((row) => ({ ...toSummary(row, now), isBlocked: row.blocked === 1, deniedWith: causeOf(row).deniedWith })),
    next: last && [last.dead, last.queued_at, last.seq],
  };
}

/** `deliveredAt` is when anything of the backlog was last delivered. */
export function toClaimed(row: EntryRow, deliveredAt: number, now: number): Claimed {
  const { seq, id, key, attempts, streak, strikes, failed_at: failedAt, first_strike_at: firstStrikeAt } = row;
  const history = {
    attempts,
    streak,
    ownFailures: strikes,
    ...causeOf(row),
    lastError: row.last_error ?? undefined,
    sinceFailure: failedAt === null ? undefined : now - failedAt,
    sinceFirstOwnFailure: firstStrikeAt === null ? undefined : now - firstStrikeAt,
    isOvertaken: failedAt !== null && deliveredAt > failedAt,
  };
  return { seq, id, key: key ?? undefined, history };
}

/** The schemas have no column for a failure's kind. It is stored at the start of `last_error`, as `HTTP 404` or `CODE:`. */
function causeOf({ last_error, attempts }: EntryRow): Pick<History, 'deniedWith' | 'wasAbandoned'> {
  // An entry that a person has retried keeps its last error, and starts afresh all the same.
  const [, status, code] = (attempts > 0 && last_error?.match(/^(?:HTTP (\d{3})|(\w+):)/)) || [];
  return { deniedWith: isDenial(Number(status)) ? Number(status) : undefined, wasAbandoned: code === 'ABANDONED' };
}

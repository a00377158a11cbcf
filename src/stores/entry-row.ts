import type { Claimed, EntrySummary } from '../backlog/store.js';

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

/** `deliveredAt` is when anything of the backlog was last delivered. */
export function toClaimed(row: EntryRow, deliveredAt: number, now: number): Claimed {
  const { seq, id, key, attempts, streak, strikes, failed_at: failedAt, first_strike_at: firstStrikeAt } = row;
  const history = {
    attempts,
    streak,
    strikes,
    lastError: row.last_error ?? undefined,
    sinceFailure: failedAt === null ? undefined : now - failedAt,
    sinceFirstStrike: firstStrikeAt === null ? undefined : now - firstStrikeAt,
    isOvertaken: failedAt !== null && deliveredAt > failedAt,
  };
  return { seq, id, key: key ?? undefined, history };
}

import type { Addition, ClaimOrder, FailedAttempt, Overview, Payload, Position } from '../../backlog/store.js';
import { READY_LOOKAHEAD, SWEEP_SIZE } from '../../backlog/store.js';
import type { EntryRow } from '../entry-row.js';
import type { Database, Parameters } from './database.js';

/** A backlog's own row. */
export interface Header {
  id: number | null;
  pending: number;
  dead: number;
  bytes: number;
  delivered_at: number;
  lease_owner: string | null;
  lease_until: number;
  clock: number;
  skew: number;
}

const EMPTY: Header = {
  id: null,
  pending: 0,
  dead: 0,
  bytes: 0,
  delivered_at: 0,
  lease_owner: null,
  lease_until: 0,
  clock: 0,
  skew: 0,
};

const COLUMNS = `seq, id, key, bytes, dead, blocked, queued_at,
  attempts, streak, strikes, failed_at, first_strike_at, last_error`;

// Each query names its index, so that none can fall back on a scan of a million entries.
const from = (index: string, condition: string): string =>
  `FROM recloser_entries INDEXED BY recloser_entries_${index} WHERE backlog = @backlog AND ${condition}`;
const FREE = 'dead = 0 AND blocked = 0 AND owner IS NULL';
const DUE = from('due', `${FREE} AND due_at <= @now`);
const BACKING_OFF = from('due', `${FREE} AND due_at > @now`);

const CLAIMABLE: Record<ClaimOrder, string> = {
  oldest: `SELECT ${COLUMNS} ${DUE} ORDER BY due_at, seq LIMIT @limit`,
  newest: `SELECT ${COLUMNS} ${from('tried', `${FREE} AND attempts = 0`)} ORDER BY seq DESC LIMIT @limit`,
  'least-tried': `SELECT ${COLUMNS} ${from('tried', FREE)} ORDER BY attempts, seq LIMIT @limit`,
};
const BY_ID = `SELECT ${COLUMNS}, owner, claimed_until ${from('id', 'id = @id')}`;
const CLAIMED_BY = `SELECT ${COLUMNS}, repeated FROM recloser_entries WHERE seq = @seq AND owner = @owner`;
const HEAD_OF_KEY = `SELECT min(seq) AS seq ${from('key', 'key = @key')}`;
const UNBLOCK = `UPDATE recloser_entries SET blocked = 0 WHERE seq = (${HEAD_OF_KEY})`;
const ABANDONED = `SELECT ${COLUMNS} ${from('claimed', 'owner IS NOT NULL AND claimed_until <= @now')} LIMIT ${SWEEP_SIZE}`;
const OLDEST = `SELECT ${COLUMNS} ${from('age', 'dead = @dead AND queued_at <= @before AND owner IS NULL')}
  ORDER BY queued_at, seq LIMIT @limit`;
const PAGE = `SELECT ${COLUMNS} ${from('age', '(dead, queued_at, seq) > (@dead, @queuedAt, @seq) AND dead <= @lastState')}
  ORDER BY dead, queued_at, seq LIMIT @limit`;
const WAKE = `UPDATE recloser_entries SET due_at = @now
  WHERE seq IN (SELECT seq ${BACKING_OFF} ORDER BY due_at, seq LIMIT ${SWEEP_SIZE})`;
const OUTLOOK = `SELECT
  (SELECT min(queued_at) ${from('age', 'dead = 0')}) AS oldest,
  (SELECT count(*) FROM (SELECT 1 ${DUE} LIMIT ${READY_LOOKAHEAD})) AS ready,
  (SELECT min(due_at) ${BACKING_OFF}) AS nextDue,
  EXISTS (SELECT 1 ${from('claimed', 'owner IS NOT NULL')}) AS hasClaims`;

/** The rows of one backlog, during one transaction. It keeps the header's counts and the `blocked` flags true. */
export class Entries {
  readonly header: Header;
  readonly now: number;
  readonly #db: Database;
  readonly #name: string;
  readonly #loaded: Readonly<Header>;
  #isChanged = false;

  constructor(db: Database, name: string, machineTime: number) {
    this.#db = db;
    this.#name = name;
    this.#loaded = db.get<Header>('SELECT * FROM recloser_backlogs WHERE name = @name', { name }) ?? EMPTY;
    this.now = Math.max(Math.floor(machineTime) + this.#loaded.skew, this.#loaded.clock);
    this.header = { ...this.#loaded, skew: this.now - Math.floor(machineTime) };
  }

  /** Writes nothing if nothing changed, so that a poll costs no sync. */
  save(): void {
    const fields = Object.keys(EMPTY) as (keyof Header)[];
    if (!this.#isChanged && fields.every((field) => this.header[field] === this.#loaded[field])) return;
    const { lastInsertRowid } = this.#db.run(
      `REPLACE INTO recloser_backlogs
       VALUES (@id, @name, @pending, @dead, @bytes, @delivered_at, @lease_owner, @lease_until, @clock, @skew)`,
      { ...this.header, name: this.#name, clock: this.now },
    );
    this.header.id = Number(lastInsertRowid);
  }

  byId(id: string): (EntryRow & { owner: string | null; claimed_until: number }) | undefined {
    return this.#db.get(BY_ID, { backlog: this.header.id, id });
  }

  claimedBy(owner: string, seq: number): (EntryRow & { repeated: number }) | undefined {
    return this.#db.get(CLAIMED_BY, { seq, owner });
  }

  claimable(order: ClaimOrder, limit: number): EntryRow[] {
    return this.#select(CLAIMABLE[order], { limit });
  }

  abandoned(): EntryRow[] {
    return this.#select(ABANDONED, {});
  }

  /** Unclaimed entries in a state that were queued no later than `before`. */
  oldest(dead: 0 | 1, before: number, limit: number): EntryRow[] {
    return this.#select(OLDEST, { dead, before, limit });
  }

  page([dead, queuedAt, seq]: Position, lastState: 0 | 1, limit: number): EntryRow[] {
    return this.#select(PAGE, { dead, queuedAt, seq, lastState, limit });
  }

  payload(seq: number): Payload {
    const sql = 'SELECT format, body AS bytes FROM recloser_payloads WHERE seq = @seq';
    const payload = this.#db.get<Payload>(sql, { seq });
    if (!payload) throw new Error(`entry ${seq} has lost its payload`);
    return payload;
  }

  outlook(): Pick<Overview, 'oldestAge' | 'ready' | 'nextDueIn' | 'hasClaims'> {
    type Row = { oldest: number | null; ready: number; nextDue: number | null; hasClaims: number };
    const { oldest, ready, nextDue, hasClaims } = this.#select<Row>(OUTLOOK, {})[0] as Row;
    return {
      oldestAge: oldest === null ? undefined : this.now - oldest,
      ready,
      nextDueIn: nextDue === null ? undefined : nextDue - this.now,
      hasClaims: hasClaims === 1,
    };
  }

  leavingRoom<T>(inserts: () => T): T {
    return this.#db.leavingRoom(inserts);
  }

  insert({ id, key, payload: { format, bytes } }: Addition): Pick<EntryRow, 'seq' | 'key' | 'blocked'> {
    this.header.pending++;
    this.header.bytes += bytes.length;
    if (this.header.id === null) this.save();
    const backlog = this.header.id;
    const head = key === undefined ? null : this.#db.get<{ seq: number | null }>(HEAD_OF_KEY, { backlog, key })?.seq;
    const row = { backlog, id, key: key ?? null, bytes: bytes.length, blocked: head ? 1 : 0, now: this.now };
    const seq = this.#change(
      `INSERT INTO recloser_entries (backlog, id, key, bytes, blocked, queued_at, due_at)
       VALUES (@backlog, @id, @key, @bytes, @blocked, @now, @now)`,
      row,
    );
    this.#change('INSERT INTO recloser_payloads VALUES (@seq, @format, @bytes)', { seq, format, bytes });
    return { seq, key: row.key, blocked: row.blocked };
  }

  claim(seq: number, owner: string, claimFor: number): void {
    const sql = 'UPDATE recloser_entries SET owner = @owner, claimed_until = @until WHERE seq = @seq';
    this.#change(sql, { seq, owner, until: this.now + claimFor });
  }

  markRepeated(seq: number): void {
    this.#change('UPDATE recloser_entries SET repeated = 1 WHERE seq = @seq', { seq });
  }

  release(seq: number): void {
    this.#change('UPDATE recloser_entries SET owner = NULL, claimed_until = NULL WHERE seq = @seq', { seq });
  }

  /** Ends any claim. */
  recordFailure(row: Pick<EntryRow, 'seq' | 'key'>, { next, failure }: FailedAttempt, deadHoldsKey: boolean): void {
    if (next === 'dead') this.bury(row, deadHoldsKey);
    this.#change(
      `UPDATE recloser_entries
       SET attempts = attempts + 1, streak = @streak, strikes = @ownFailures, last_error = @error, due_at = @dueAt,
           failed_at = @now, first_strike_at = coalesce(first_strike_at, iif(@ownFailures > 0, @now, NULL)),
           owner = NULL, claimed_until = NULL
       WHERE seq = @seq`,
      { ...failure, seq: row.seq, now: this.now, dueAt: this.now + (next === 'dead' ? 0 : Math.ceil(next)) },
    );
  }

  bury({ seq, key }: Pick<EntryRow, 'seq' | 'key'>, holdsKey: boolean, error: string | null = null): void {
    const sql = 'UPDATE recloser_entries SET dead = 1, last_error = coalesce(@error, last_error) WHERE seq = @seq';
    this.#change(sql, { seq, error });
    this.header.pending--;
    this.header.dead++;
    if (holdsKey || key === null) return;
    this.#change('UPDATE recloser_entries SET key = NULL, blocked = 0 WHERE seq = @seq', { seq });
    this.#change(UNBLOCK, { backlog: this.header.id, key });
  }

  revive({ seq, dead }: EntryRow): void {
    this.#change(
      `UPDATE recloser_entries
       SET dead = 0, queued_at = @now, due_at = @now,
           attempts = 0, streak = 0, strikes = 0, failed_at = NULL, first_strike_at = NULL,
           owner = NULL, claimed_until = NULL
       WHERE seq = @seq`,
      { seq, now: this.now },
    );
    this.header.pending += dead;
    this.header.dead -= dead;
  }

  remove({ seq, key, bytes, dead, blocked }: EntryRow): void {
    this.#change('DELETE FROM recloser_entries WHERE seq = @seq', { seq });
    this.#change('DELETE FROM recloser_payloads WHERE seq = @seq', { seq });
    this.header[dead ? 'dead' : 'pending']--;
    this.header.bytes -= bytes;
    if (key !== null && !blocked) this.#change(UNBLOCK, { backlog: this.header.id, key });
  }

  wake(): void {
    this.#change(WAKE, { backlog: this.header.id, now: this.now });
  }

  #select<Row = EntryRow>(sql: string, parameters: Parameters): Row[] {
    return this.#db.all(sql, { backlog: this.header.id, now: this.now, ...parameters });
  }

  /** Gives the `seq` of an inserted row. */
  #change(sql: string, parameters: Parameters): number {
    const { changes, lastInsertRowid } = this.#db.run(sql, parameters);
    this.#isChanged ||= changes > 0;
    return Number(lastInsertRowid);
  }
}

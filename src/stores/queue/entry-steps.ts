// What can happen to an entry. These steps keep the `blocked` flags true, and note in the list `changes` what they did
// to a partition: how its `pending` and `dead` counts changed, and when an entry that they freed is `due`.
//
// The entries of a key are in the order of `(place, seq)`. A place is the time of day at which the entry was first stored,
// but never less than that of the entry ahead. So an entry from another store can be put between two that are here.
import { fromScheduled } from './schedule-steps.js';
import { assign, collect, each, insertEntry, read, refill, run, type Steps, when, whenAny } from './steps.js';

/** The columns of `HistoryRow` and of `EntryRow`. */
export const HISTORY = `seq, id, key, partition, payload_kind, bytes,
  coalesce(first_queued_at, queued_at) AS first_queued_at,
  attempts, streak, strikes, failed_at, first_strike_at, last_error, kind, cause`;
export const ENTRY = `${HISTORY}, dead, blocked, queued_at, status, answer, revision, claimed_until, earlier_attempts`;

/** The backlog's entries that meet a condition, by one of the indexes. */
export const from = (index: string, condition: string): string =>
  `FROM recloser_entries INDEXED BY recloser_entries_${index} WHERE backlog = @backlog AND ${condition}`;

/** An entry is free if it can be claimed once it is due. */
export const FREE = 'dead = 0 AND blocked = 0 AND owner IS NULL';

export const IS_OURS = 'owner IS NOT DISTINCT FROM @owner';

/** The entries behind `@seq` in its key. With "key =", PostgreSQL could walk the primary key instead. */
const LATER_OF_KEY = `${from('key', 'partition = @partition AND (key, place, seq) > (@key, @place, @seq) AND key <= @key')}
  ORDER BY key, place, seq`;

export const ofKey = (partition: string): string =>
  from('key', `partition = ${partition} AND key BETWEEN @key AND @key`);

/** Sets `@last_place` to that of the last entry of `@key` in the partition, or to null if the key has none there. */
export const findLastPlace = (partition: string): Steps =>
  read('last_place', `SELECT place ${ofKey(partition)} ORDER BY key DESC, place DESC, seq DESC LIMIT 1`);

/** The rows of a query, up to the one with which their `bytes` reach `room`. */
export const withinRoom = (room: string, query: string): string =>
  `SELECT * FROM (SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM (${query}) AS listed)
   AS summed WHERE bytes_before < ${room}`;

export const payloadsOf = (list: string): string =>
  `SELECT seq, format, body FROM recloser_payloads WHERE seq IN #${list}.seq`;

/** Unblocks the entry behind `@seq`, which was the first of its key and has left it. */
export const PASS_KEY_ON = collect(
  'changes',
  `UPDATE recloser_entries SET blocked = 0 WHERE seq = (SELECT seq ${LATER_OF_KEY} LIMIT 1)
   RETURNING partition, due_at AS due`,
);

/** Stores the entry that the variables describe, and sets `@seq` and `@blocked`. It is claimed if `isClaimed` holds. */
export const insert = (body: string, isClaimed = 'FALSE'): Steps => [
  when(
    '@key IS NOT NULL',
    [
      // An entry must not pass one of its key that has yet to be given a partition, so it waits with that one.
      when(`@partition <> ''`, [findLastPlace("''"), when('@last_place IS NOT NULL', assign({ partition: "''" }))]),
      findLastPlace('@partition'),
      assign({ blocked: 'CASE WHEN @last_place IS NULL THEN 0 ELSE 1 END' }),
    ],
    assign({ blocked: '0' }),
  ),
  insertEntry(
    `INSERT INTO recloser_entries
       (backlog, id, key, partition, payload_kind, bytes, blocked, queued_at, due_at, revision, place, owner, claimed_until)
     VALUES (@backlog, @id, @key, @partition, @payload_kind, @bytes, @blocked, @queued_at, @now, @revision,
       CASE WHEN @blocked = 1 AND @last_place > @queued_at - @skew THEN @last_place ELSE @queued_at - @skew END,
       CASE WHEN ${isClaimed} THEN @owner END, CASE WHEN ${isClaimed} THEN @now + @claim_for END)`,
  ),
  run(`INSERT INTO recloser_payloads VALUES (@seq, @format, ${body})`),
  assign({ total_entries: '@total_entries + 1', total_bytes: '@total_bytes + @bytes' }),
  collect('changes', 'SELECT @partition AS partition, 1 AS pending, @now AS due'),
];

/** Takes or renews the claims on the entries that meet a condition. */
export const claim = (condition: string, prefetched: 0 | 1 = 0): Steps =>
  run(`UPDATE recloser_entries SET owner = @owner, claimed_until = @now + @claim_for, prefetched = ${prefetched}
       WHERE ${condition}`);

/** Ends the claims on the entries that meet a condition, and leaves their history as it is. `prefetched` is SQL. */
export const release = (condition: string, prefetched = '0'): Steps =>
  collect(
    'changes',
    `UPDATE recloser_entries SET owner = NULL, claimed_until = NULL, prefetched = ${prefetched} WHERE ${condition}
     RETURNING partition, due_at AS due`,
  );

export const remove = (condition: string): Steps => [
  refill(
    'removed',
    `DELETE FROM recloser_entries WHERE ${condition} RETURNING seq, key, partition, place, blocked, dead, bytes`,
  ),
  whenAny(
    'removed',
    run('DELETE FROM recloser_payloads WHERE seq IN #removed.seq'),
    collect(
      'changes',
      `SELECT partition, sum(dead) - count(*) AS pending, -sum(dead) AS dead
       FROM #removed(partition, dead) GROUP BY partition`,
    ),
    assign({
      total_entries: '@total_entries - #removed.length',
      total_bytes: '@total_bytes - (SELECT sum(bytes) FROM #removed(bytes))',
    }),
    each('removed', 'seq, key, partition, place, blocked', when('@key IS NOT NULL AND @blocked = 0', PASS_KEY_ON)),
  ),
];

const MARK_DEAD: Steps = [
  read(
    'key, partition, place, blocked',
    'UPDATE recloser_entries SET dead = 1, revision = @revision WHERE seq = @seq RETURNING key, partition, place, blocked',
  ),
  collect('changes', 'SELECT @partition AS partition, -1 AS pending, 1 AS dead'),
  when('@dead_holds_key = 0 AND @key IS NOT NULL', [
    run('UPDATE recloser_entries SET former_key = key, key = NULL, blocked = 0 WHERE seq = @seq'),
    when('@blocked = 0', PASS_KEY_ON),
  ]),
];

/** Makes `@seq` dead without an attempt. The arguments are SQL. */
export const kill = (kind: string, cause: string, error: string): Steps => [
  run(`UPDATE recloser_entries SET kind = ${kind}, cause = ${cause}, last_error = ${error} WHERE seq = @seq`),
  MARK_DEAD,
];

/** The variables that describe a failed attempt. Without a `@delay`, the entry becomes dead. */
export const FAILURE = 'delay, error, kind, cause, status, answer, streak, strikes';

/** Records a failed attempt on `@seq`, and ends any claim. */
export const RECORD_FAILURE: Steps = [
  collect(
    'changes',
    `UPDATE recloser_entries
     SET attempts = attempts + 1, streak = @streak, strikes = @strikes, due_at = @now + coalesce(@delay, 0),
       last_error = @error, kind = @kind, cause = @cause, status = @status, answer = @answer, failed_at = @now,
       first_strike_at = coalesce(first_strike_at, CASE WHEN @strikes > 0 THEN @now END),
       owner = NULL, claimed_until = NULL
     WHERE seq = @seq RETURNING partition, due_at AS due`,
  ),
  when('@delay IS NULL', MARK_DEAD),
];

/** The condition that the stored entry `@seq`, which may be a scheduled one, has the key `@key`. */
export const IS_SAME_KEY = `(EXISTS (SELECT 1 FROM recloser_entries WHERE seq = @seq AND key IS NOT DISTINCT FROM @key)
   OR EXISTS (SELECT 1 FROM recloser_scheduled WHERE seq = -@seq AND key IS NOT DISTINCT FROM @key))`;

/**
 * The condition that the stored entry `@seq` is the message that the variables describe. It compares bytes. Where only
 * the order of a payload's fields differs, the sender notices that, and sends the stored bytes again.
 */
export const isSameMessage = (body: string): string =>
  `${IS_SAME_KEY} AND EXISTS (SELECT 1 FROM recloser_payloads WHERE seq = @seq AND format = @format AND body = ${body})`;

/** Notes that a second sender now counts on an entry in flight, so that it is kept if the first hears a rejection. */
export const MARK_REPEATED = run(
  'UPDATE recloser_entries SET repeated = TRUE WHERE seq = @seq AND claimed_until IS NOT NULL',
);

/** Sets `@seq` to that of the entry with the id `@id`. It is negative if that is scheduled. */
export const FIND_BY_ID = read(
  'seq',
  `SELECT seq ${from('id', 'id = @id')}
   UNION ALL SELECT -seq ${fromScheduled('id', 'id = @id AND @total_scheduled > 0')} LIMIT 1`,
);

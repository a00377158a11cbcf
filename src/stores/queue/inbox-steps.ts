// An `enqueue` in a user's transaction only appends a row to the inbox, which has no unique id to wait for and no count
// to update. Each commit of the backlog then turns the rows that it can see into entries.
//
// That is what keeps a key's order. An entry gets its `seq` here, under the backlog's lock, so a transaction that
// commits late cannot put one ahead of an entry that is already in flight. And if one transaction committed before
// another enqueued, its ticket is the lower, and no snapshot shows the second row without the first.
import { ENTRY, FIND_BY_ID, insert, kill, MARK_REPEATED, withinRoom } from './entry-steps.js';
import { assign, collect, each, read, run, type Steps, when, whenAny } from './steps.js';

/** The most that one commit takes in. */
const INTAKE = { entries: 2_000, bytes: 16 * 2 ** 20 };

const BODY = '(SELECT body FROM recloser_inbox WHERE backlog = @name AND ticket = @ticket)';

/** Only PostgreSQL has an inbox, so this may call one of its functions. */
const IS_REPEAT = `EXISTS (SELECT 1 FROM recloser_entries WHERE seq = @seq AND key IS NOT DISTINCT FROM @key)
  AND (SELECT recloser_is_same_payload(format, body, @format, ${BODY}) FROM recloser_payloads WHERE seq = @seq)`;

/**
 * Two open transactions cannot see each other, so both may enqueue one id with different messages. Both were told that
 * the entry is stored. So the second is kept under an id of its own, dead, for a person to decide on. That id has the
 * revision in it, which rises with time. A ticket alone could give an id that is taken, and then every commit would fail.
 */
const KEEP_CONFLICTING: Steps = [
  assign({
    error: `'ENTRY_CONFLICT: another transaction stored a different entry with the id ' || @id`,
    id: `substr(@id, 1, 480) || '~' || CAST(@revision AS text) || CAST(@ticket AS text)`,
  }),
  insert(BODY),
  kill("'conflict'", "'ENTRY_CONFLICT'", '@error'),
  collect('conflicting', `SELECT ${ENTRY} FROM recloser_entries WHERE seq = @seq`),
];

/** It sets `@is_behind` if the inbox may hold more. */
export const TAKE_IN = when('@has_inbox = 1', [
  collect(
    'incoming',
    withinRoom(
      `${INTAKE.bytes}`,
      `SELECT ticket, id, key, partition, format, payload_kind, bytes, queued_at FROM recloser_inbox
       WHERE backlog = @name ORDER BY ticket LIMIT ${INTAKE.entries}`,
    ),
  ),
  whenAny(
    'incoming',
    each(
      'incoming',
      'ticket, id, key, partition, format, payload_kind, bytes, queued_at',
      assign({ queued_at: 'least(@queued_at + @skew, @now)' }),
      assign({ pending_from: 'least(@pending_from, @queued_at)', inbox_from: 'greatest(@inbox_from, @ticket)' }),
      FIND_BY_ID,
      when('@seq IS NULL', insert(BODY), when(IS_REPEAT, MARK_REPEATED, KEEP_CONFLICTING)),
    ),
    run('DELETE FROM recloser_inbox WHERE backlog = @name AND ticket IN #incoming.ticket'),
    when(
      `#incoming.length = ${INTAKE.entries} OR (SELECT sum(bytes) FROM #incoming(bytes)) >= ${INTAKE.bytes}`,
      assign({ is_behind: '1' }),
    ),
  ),
]);

/** Counts what is still in the inbox. That takes long if it is large, so it is done only for those who need it. */
export const COUNT_INBOX: Steps = [
  assign({ inbox_entries: '0', inbox_bytes: '0' }),
  when(
    '@is_behind = 1 AND (@wants_counts = 1 OR #additions.length > 0)',
    read(
      'inbox_entries, inbox_bytes',
      'SELECT count(*), coalesce(sum(bytes), 0) FROM recloser_inbox WHERE backlog = @name',
    ),
  ),
];

/** Puts an addition at the end of the inbox, where an earlier entry of its key may be. */
export const DEFER: Steps = [
  run(`INSERT INTO recloser_inbox (backlog, id, key, partition, format, payload_kind, bytes, body, queued_at)
       VALUES (@name, @id, @key, @partition, @format, @payload_kind, @bytes, @body, @time)`),
  assign({ inbox_entries: '@inbox_entries + 1', inbox_bytes: '@inbox_bytes + @bytes' }),
];

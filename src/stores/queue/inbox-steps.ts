// An `enqueue` in a user's transaction only appends a row to the inbox, which has no unique id to wait for and no count
// to update. Each commit of the backlog then turns the rows that it can see into entries.
//
// That is what keeps a key's order. An entry gets its `seq` here, under the backlog's lock, so a transaction that
// commits late cannot put one ahead of an entry that is already in flight. And if one transaction committed before
// another enqueued, its ticket is the lower, and no snapshot shows the second row without the first.
//
// Scheduled entries are taken in here too, once they are due. A key's entries join it in the order of their times: when
// they were enqueued, or when they came due.
import {
  ENTRY,
  FIND_BY_ID,
  IS_SAME_KEY,
  insert,
  isSameMessage,
  kill,
  MARK_REPEATED,
  withinRoom,
} from './entry-steps.js';
import { BY_DUE, fromScheduled, schedule, unschedule } from './schedule-steps.js';
import { assign, collect, each, read, run, type Steps, when, whenAny } from './steps.js';

/** The most that one commit takes in. */
const INTAKE = { entries: 2_000, bytes: 16 * 2 ** 20 };

const COLUMNS = 'backlog, ticket, id, key, partition, format, payload_kind, bytes, queued_at, body, xmax';

/** The inbox is two tables, since an older release would take a delayed row of the first for one that is due. */
export const INBOX = `(SELECT ${COLUMNS}, CAST(NULL AS bigint) AS defer_for FROM recloser_inbox
  UNION ALL SELECT ${COLUMNS}, delay FROM recloser_delayed_inbox) AS inbox`;

const THE_ROW = 'WHERE backlog = @name AND ticket = @ticket';
const BODY = `coalesce((SELECT body FROM recloser_inbox ${THE_ROW}), (SELECT body FROM recloser_delayed_inbox ${THE_ROW}))`;
const SCHEDULED_BODY = '(SELECT body FROM recloser_payloads WHERE seq = -@ticket)';

/** Only PostgreSQL has an inbox, so this may call one of its functions. */
const IS_REPEAT = `${IS_SAME_KEY}
  AND (SELECT recloser_is_same_payload(format, body, @format, ${BODY}) FROM recloser_payloads WHERE seq = @seq)`;

/**
 * Two open transactions cannot see each other, so both may enqueue one id with different messages. Both were told that
 * the entry is stored. So the second is kept under an id of its own, dead, for a person to decide on. That id has the
 * revision in it, which rises with time. A ticket alone could give an id that is taken, and then every commit would fail.
 */
const keepConflicting = (body: string): Steps => [
  assign({
    error: `'ENTRY_CONFLICT: another transaction stored a different entry with the id ' || @id`,
    id: `substr(@id, 1, 480) || '~' || CAST(@revision AS text) || CAST(@ticket AS text)`,
  }),
  insert(body),
  kill("'conflict'", "'ENTRY_CONFLICT'", '@error'),
  collect('conflicting', `SELECT ${ENTRY} FROM recloser_entries WHERE seq = @seq`),
];

/** The condition that a new message must go through the schedule: it has a delay, or would pass an entry that is due. */
export const MUST_BE_SCHEDULED = `@defer_for IS NOT NULL OR @key IS NOT NULL AND @schedule_from <= @queued_at
  AND (SELECT due_at ${fromScheduled('key', 'key = @key')} ${BY_DUE} LIMIT 1) <= @queued_at`;

export const scheduleNew = (body: string): Steps => [
  assign({ due_at: '@queued_at + coalesce(@defer_for, 0)' }),
  schedule(body),
];

/** It sets `@is_behind` if the inbox may hold more. */
export const TAKE_IN = when('@has_inbox = 1', [
  collect(
    'incoming',
    withinRoom(
      `${INTAKE.bytes}`,
      `SELECT ticket, id, key, partition, format, payload_kind, bytes, queued_at, defer_for FROM ${INBOX}
       WHERE backlog = @name ORDER BY ticket LIMIT ${INTAKE.entries}`,
    ),
  ),
  whenAny(
    'incoming',
    each(
      'incoming',
      'ticket, id, key, partition, format, payload_kind, bytes, queued_at, defer_for',
      assign({ queued_at: 'least(@queued_at + @skew, @now)' }),
      assign({ pending_from: 'least(@pending_from, @queued_at)', inbox_from: 'greatest(@inbox_from, @ticket)' }),
      FIND_BY_ID,
      when(
        '@seq IS NULL',
        when(MUST_BE_SCHEDULED, scheduleNew(BODY), insert(BODY)),
        when(IS_REPEAT, MARK_REPEATED, keepConflicting(BODY)),
      ),
    ),
    run('DELETE FROM recloser_inbox WHERE backlog = @name AND ticket IN #incoming.ticket'),
    when(
      'EXISTS (SELECT 1 FROM #incoming(defer_for) WHERE defer_for IS NOT NULL)',
      run('DELETE FROM recloser_delayed_inbox WHERE backlog = @name AND ticket IN #incoming.ticket'),
    ),
    when(
      `#incoming.length = ${INTAKE.entries} OR (SELECT sum(bytes) FROM #incoming(bytes)) >= ${INTAKE.bytes}`,
      assign({ is_behind: '1' }),
    ),
  ),
]);

/** The condition that scheduled entries may be taken in. They stay as they are while a move copies them. */
export const TAKES_DUE = '@skips_due IS NULL AND @paused_until IS NULL';

/**
 * Takes in the scheduled entries that are due. It follows `TAKE_IN`, and goes no further in time than that got.
 * Only an older release, which cannot see a scheduled entry, can have stored another with its id.
 */
export const TAKE_DUE = when(`@schedule_from <= @now AND ${TAKES_DUE}`, [
  collect(
    'come_due',
    withinRoom(
      `${INTAKE.bytes}`,
      `SELECT -seq AS seq, seq AS ticket, id, key, partition, payload_kind, bytes, due_at AS queued_at,
         (SELECT format FROM recloser_payloads WHERE seq = -s.seq) AS format
       ${fromScheduled('due', 'due_at BETWEEN @schedule_from AND CASE WHEN @is_behind = 1 THEN @queued_at ELSE @now END')}
       ${BY_DUE} LIMIT ${INTAKE.entries}`,
    ),
  ),
  unschedule(
    'come_due',
    each(
      'come_due',
      'ticket, id, key, partition, format, payload_kind, bytes, queued_at',
      assign({ pending_from: 'least(@pending_from, @queued_at)' }),
      FIND_BY_ID,
      when(
        '@seq IS NULL',
        insert(SCHEDULED_BODY),
        when(isSameMessage(SCHEDULED_BODY), MARK_REPEATED, keepConflicting(SCHEDULED_BODY)),
      ),
    ),
  ),
]);

/** Counts what is still in the inbox. That takes long if it is large, so it is done only for those who need it. */
export const COUNT_INBOX: Steps = [
  assign({ inbox_entries: '0', inbox_scheduled: '0', inbox_bytes: '0' }),
  when(
    '@is_behind = 1 AND (@wants_counts = 1 OR #additions.length > 0)',
    read(
      'inbox_entries, inbox_scheduled, inbox_bytes',
      `SELECT count(*), count(defer_for), coalesce(sum(bytes), 0) FROM ${INBOX} WHERE backlog = @name`,
    ),
  ),
];

/** Puts an addition at the end of the inbox, where an earlier entry of its key may be. */
export const DEFER: Steps = [
  run(`INSERT INTO recloser_inbox (backlog, id, key, partition, format, payload_kind, bytes, body, queued_at)
       VALUES (@name, @id, @key, @partition, @format, @payload_kind, @bytes, @body, @time)`),
  assign({ inbox_entries: '@inbox_entries + 1', inbox_bytes: '@inbox_bytes + @bytes' }),
];

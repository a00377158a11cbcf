// Every operation of a backlog store. Apart from `commit`, `storedAmong` and those of a move, they are for people: lookups, listings, retry and drop.
import { COMMIT } from './commit.js';
import { ENTRY, from, remove } from './entry-steps.js';
import { ERASE } from './erase.js';
import { INBOX, TAKE_IN } from './inbox-steps.js';
import { KEY_ROUTINES } from './key-routines.js';
import { MOVE_ROUTINES } from './move-routines.js';
import { PAUSE_ROUTINES } from './pause-routines.js';
import { BY_DUE, fromScheduled, MAKE_DUE, matchingScheduled, SCHEDULED, unschedule } from './schedule-steps.js';
import { IS_HELD_UP, PARTITIONS, STANDINGS } from './standing-routines.js';
import { assign, attach, collect, each, read, refill, routine, run, type Steps, when } from './steps.js';
import { APPLY_CHANGES, FIND_PARTITIONS_OF_KEY, LOAD, LOAD_OR_CREATE, RECALL_TERMS, SAVE } from './summary-steps.js';

/** Dead entries are counted this many at a time, so that a commit never waits long behind the count. */
const COUNTED_AT_ONCE = 2_500;

/** So many of the oldest pending entries tell whether a backlog is keeping up. */
const OLDEST_JUDGED = 1_000;

const TELL_TIME = collect('clock', 'SELECT @now AS now, @skew AS skew');

const FILTER = 'of_key, of_partition, of_cause';
const IS_UNCHANGED = '(@up_to IS NULL OR revision <= @up_to)';
const MATCHES = '(@of_partition IS NULL OR partition = @of_partition) AND (@of_cause IS NULL OR cause = @of_cause)';

/** The limit keeps PostgreSQL from merging the two queries, and then walking every entry in the outer one's order. */
const narrowedTo = (entries: string, condition: string): string =>
  `FROM (SELECT * ${entries} LIMIT 1000000000) AS narrowed WHERE ${condition}`;

const OF_KEY = from('key', 'partition IN #searched.partition AND key = @of_key');

type Use = (entries: string) => Steps;

/** Takes the steps that `use` makes of the dead entries that match the filter, which it finds by the narrowest index. */
const matchingDead = (use: Use): Steps =>
  when('@of_key IS NOT NULL', use(narrowedTo(OF_KEY, `dead = 1 AND ${MATCHES}`)), matchingAnyKey(1, use));

function matchingAnyKey(dead: 0 | 1, use: Use): Steps {
  const condition = `dead = ${dead} AND ${MATCHES}`;
  const ofPartition = from('partition', `partition = @of_partition AND partition <> '' AND ${condition}`);
  const ofAll = use(from('age', condition));
  const ofCause = dead
    ? when('@of_cause IS NOT NULL', use(from('cause', `cause = @of_cause AND ${condition}`)), ofAll)
    : ofAll;
  return when(`@of_partition <> ''`, use(ofPartition), ofCause);
}

/** A key is listed in its own order, which its index has. So a short page reads few entries, however long the key is. */
const listOfKey = (dead: 0 | 1, time: string, seq: string): Steps => [
  each(
    'searched',
    'partition',
    collect(
      `found_${dead}`,
      `SELECT seq, place ${from('key', `partition = @partition AND (key, place, seq) > (@of_key, ${time}, ${seq})`)}
       AND key <= @of_key AND dead IS NOT DISTINCT FROM ${dead} AND (@of_cause IS NULL OR cause = @of_cause)
       ORDER BY key, place, seq LIMIT @most - #entries.length`,
    ),
  ),
  refill('page', `SELECT seq FROM #found_${dead}(seq, place) ORDER BY place, seq LIMIT @most - #entries.length`),
  collect('entries', `SELECT ${ENTRY}, place FROM recloser_entries WHERE seq IN #page.seq ORDER BY place, seq`),
];

function listAfter(dead: 0 | 1, state: string): Steps {
  const [time, seq] = [`@${state}_time`, `@${state}_seq`];
  const byAge = matchingAnyKey(dead, (entries) =>
    collect(
      'entries',
      `SELECT ${ENTRY} ${entries} AND (queued_at, seq) > (${time}, ${seq})
       ORDER BY queued_at, seq LIMIT @most - #entries.length`,
    ),
  );
  return when(`${seq} IS NOT NULL`, when('@of_key IS NOT NULL', listOfKey(dead, time, seq), byAge));
}

const list = routine(
  {
    writes: false,
    takes: `name, most, pending_time, pending_seq, dead_time, dead_seq, ${FILTER}`,
    gives: 'clock, entries',
  },
  LOAD,
  TELL_TIME,
  FIND_PARTITIONS_OF_KEY,
  listAfter(0, 'pending'),
  listAfter(1, 'dead'),
);

/** A scheduled entry has not failed, so none has a cause. */
const listScheduled = routine(
  { writes: false, takes: `name, most, scheduled_for, after_seq, ${FILTER}`, gives: 'clock, entries' },
  LOAD,
  TELL_TIME,
  matchingScheduled((entries) =>
    collect(
      'entries',
      `SELECT ${SCHEDULED} ${entries} AND @of_cause IS NULL AND (due_at, seq) > (@scheduled_for, @after_seq)
       ${BY_DUE} LIMIT @most`,
    ),
  ),
);

const listLatest = (entries: string, order = ''): Steps =>
  collect(
    'entries',
    `SELECT ${ENTRY} ${entries} AND ${MATCHES} AND (revision, seq) < (@before_revision, @before_seq)
     ORDER BY ${order} revision DESC, seq DESC LIMIT @most`,
  );

const DEAD_OF_PARTITION = `${from('partition', `dead = 1 AND partition <> ''`)}
  AND partition BETWEEN @of_partition AND @of_partition ORDER BY partition, queued_at, seq`;

/** A dead entry has the revision of its death, so the highest revision is the latest death. */
const latestDead = routine(
  { writes: false, takes: `name, most, before_revision, before_seq, ${FILTER}`, gives: 'clock, entries' },
  LOAD,
  TELL_TIME,
  FIND_PARTITIONS_OF_KEY,
  when(
    '@of_key IS NOT NULL',
    listLatest(narrowedTo(OF_KEY, 'dead = 1')),
    when(
      `@of_partition <> ''`,
      listLatest(narrowedTo(DEAD_OF_PARTITION, 'TRUE')),
      when(
        '@of_cause IS NOT NULL',
        listLatest(from('cause_death', 'dead = 1 AND cause BETWEEN @of_cause AND @of_cause'), 'cause DESC,'),
        listLatest(from('death', 'dead = 1')),
      ),
    ),
  ),
);

/**
 * Counts one stretch of the dead entries, and gives the request for the `next`. Entries that die after the first
 * stretch are left out, so that the counts are those of one revision.
 */
const causes = routine(
  { writes: false, takes: `name, up_to, dead_time, dead_seq, ${FILTER}`, gives: 'causes, next' },
  LOAD,
  assign({ up_to: 'coalesce(@up_to, @last_revision)' }),
  FIND_PARTITIONS_OF_KEY,
  matchingDead((entries) => {
    const onward = `${entries} AND (queued_at, seq) > (@dead_time, @dead_seq) ORDER BY queued_at, seq`;
    return [
      collect(
        'causes',
        `SELECT cause, count(*) AS count, max(revision) AS revision
         FROM (SELECT cause, revision ${onward} LIMIT ${COUNTED_AT_ONCE}) AS stretch WHERE ${IS_UNCHANGED} GROUP BY cause`,
      ),
      collect(
        'next',
        `SELECT @up_to AS up_to, queued_at AS dead_time, seq AS dead_seq ${onward} LIMIT 1 OFFSET ${COUNTED_AT_ONCE - 1}`,
      ),
    ];
  }),
);

const waiting = routine(
  { writes: false, takes: 'name, grace', gives: 'counts' },
  LOAD,
  read(
    'under_way, held_up',
    `SELECT count(*) FILTER (WHERE attempts = 0 AND claimed_until > @now),
       count(*) FILTER (WHERE ${IS_HELD_UP})
     FROM (
       SELECT attempts, claimed_until, queued_at ${from('age', 'dead = 0 AND queued_at >= @pending_from')}
       ORDER BY queued_at, seq LIMIT ${OLDEST_JUDGED}
     ) AS oldest`,
  ),
  collect(
    'counts',
    'SELECT CASE WHEN @held_up > 0 THEN @total_entries - @total_dead - @under_way ELSE 0 END AS waiting',
  ),
);

const inInbox = (id: string): string =>
  `FROM ${INBOX} WHERE id = ${id} AND backlog IS NOT DISTINCT FROM @name ORDER BY id, ticket LIMIT 1`;

const attachPayload = (seq: string, source: string): Steps =>
  when(
    '@payload_bytes > 0',
    attach(`SELECT ${seq} AS seq, format,
      CASE WHEN length(body) > @payload_bytes THEN substr(body, 1, CAST(@payload_bytes AS integer)) ELSE body END AS body
      ${source}`),
  );

/** A row of the inbox has no `seq` yet, so its ticket, made negative, stands in for one. */
const lookUp = routine(
  { writes: false, takes: 'name, of_id, payload_bytes', gives: 'clock, entries, results' },
  LOAD,
  TELL_TIME,
  collect('entries', `SELECT ${ENTRY} ${from('id', 'id = @of_id')}`),
  collect('entries', `SELECT ${SCHEDULED} ${fromScheduled('id', 'id = @of_id AND #entries.length = 0')}`),
  when('#entries.length > 0', attachPayload('seq', 'FROM recloser_payloads WHERE seq IN #entries.seq'), [
    when('@has_inbox = 1', [
      collect(
        'entries',
        `SELECT -ticket AS seq, id, key, partition, bytes, 0 AS dead, 0 AS attempts, 0 AS revision,
           least(queued_at + @skew, @now) AS queued_at, queued_at + @skew AS first_queued_at,
           queued_at + @skew + defer_for AS scheduled_for ${inInbox('@of_id')}`,
      ),
      attachPayload('-ticket', inInbox('@of_id')),
    ]),
    collect('results', 'SELECT * FROM recloser_results WHERE id = @of_id AND backlog = @backlog AND kept_until > @now'),
  ]),
);

const storedAmong = routine(
  { writes: false, takes: 'name, #ids', gives: 'stored' },
  read('backlog', 'SELECT id FROM recloser_backlogs WHERE name = @name'),
  each(
    'ids',
    'id',
    collect('stored', `SELECT id ${from('id', 'id = @id')} UNION ALL SELECT id ${fromScheduled('id', 'id = @id')}`),
    when('@has_inbox = 1', collect('stored', `SELECT id ${inInbox('@id')}`)),
  ),
);

/** An entry can be cancelled as soon as its transaction has committed, so one that is still in the inbox is taken in. */
const TAKE_IN_SELECTED = when(
  '@has_inbox = 1 AND @of_id IS NOT NULL',
  when(`(SELECT 1 ${inInbox('@of_id')}) = 1`, [LOAD_OR_CREATE, RECALL_TERMS, TAKE_IN]),
);

const change = (steps: Steps) =>
  routine(
    { writes: true, takes: `name, of_id, most, up_to, ${FILTER}`, gives: 'selected, waits' },
    LOAD,
    TAKE_IN_SELECTED,
    FIND_PARTITIONS_OF_KEY,
    when(
      '@of_id IS NOT NULL',
      [
        collect(
          'selected',
          `SELECT seq, partition, dead ${from('id', 'id = @of_id')} AND coalesce(claimed_until, 0) <= @now AND ${IS_UNCHANGED}`,
        ),
        // A move cannot claim a scheduled entry, so while one runs, they all count as claimed.
        collect(
          'selected',
          `SELECT -seq AS seq ${fromScheduled('id', `id = @of_id AND @paused_until IS NULL AND ${IS_UNCHANGED}`)}`,
        ),
      ],
      matchingDead((entries) =>
        collect(
          'selected',
          `SELECT seq, partition, dead ${entries} AND ${IS_UNCHANGED} ORDER BY queued_at, seq LIMIT @most`,
        ),
      ),
    ),
    when('@is_behind = 1 AND #selected.length = 0', collect('waits', "SELECT 'inbox' AS reason")),
    steps,
    APPLY_CHANGES,
    SAVE,
  );

const retry = change([
  run(`UPDATE recloser_entries
    SET dead = 0, first_queued_at = coalesce(first_queued_at, queued_at), queued_at = @now, due_at = @now,
      earlier_attempts = earlier_attempts + attempts,
      attempts = 0, streak = 0, strikes = 0, failed_at = NULL, first_strike_at = NULL, kind = NULL,
      owner = NULL, claimed_until = NULL, revision = @revision
    WHERE seq IN #selected.seq`),
  collect(
    'changes',
    'SELECT partition, dead AS pending, -dead AS dead, @now AS due FROM #selected(seq, partition, dead) WHERE seq > 0',
  ),
  when('@of_id IS NOT NULL', each('selected', 'seq', when('@seq < 0', MAKE_DUE))),
  run('UPDATE recloser_partitions SET gap = NULL WHERE name IN #selected.partition AND backlog = @backlog'),
]);

const drop = change([remove('seq IN #selected.seq'), unschedule('selected')]);

const backlogs = routine(
  { writes: false, takes: '', gives: 'backlogs' },
  collect(
    'counts',
    `SELECT name, pending, dead, scheduled, is_paused, (
       SELECT count(*) FROM recloser_pauses WHERE backlog = recloser_backlogs.id AND paused = 1 AND revision > 0
     ) AS paused FROM recloser_backlogs`,
  ),
  when(
    '@has_inbox = 1',
    collect(
      'counts',
      `SELECT backlog AS name, count(*) - count(defer_for) AS pending, 0 AS dead, count(defer_for) AS scheduled,
         0 AS is_paused, 0 AS paused FROM ${INBOX} GROUP BY backlog`,
    ),
  ),
  collect(
    'backlogs',
    `SELECT name, sum(pending) AS pending, sum(dead) AS dead, sum(scheduled) AS scheduled, max(is_paused) AS is_paused,
       max(paused) AS paused
     FROM #counts(name, pending, dead, scheduled, is_paused, paused)
     WHERE pending + dead + scheduled + is_paused + paused > 0 GROUP BY name`,
  ),
);

/** The query jumps from one backlog's name to the next, so that it stays quick however many rows the table has. */
const namesIn = (inbox: string): Steps =>
  collect(
    'filled',
    `WITH RECURSIVE filled (name) AS (
       SELECT min(backlog) FROM ${inbox}
       UNION ALL
       SELECT (SELECT min(backlog) FROM ${inbox} WHERE backlog > name) FROM filled WHERE name IS NOT NULL
     ) SELECT name FROM filled WHERE name IS NOT NULL`,
  );

const poll = routine(
  { writes: false, takes: '', gives: 'backlogs, filled' },
  collect(
    'backlogs',
    `SELECT name, revision, CASE WHEN least(prune_at, schedule_from) <= @time + skew THEN 1 ELSE has_work END AS has_work
     FROM recloser_backlogs`,
  ),
  when('@has_inbox = 1', [namesIn('recloser_inbox'), namesIn('recloser_delayed_inbox')]),
);

export const ROUTINES = {
  commit: COMMIT,
  lookUp,
  storedAmong,
  list,
  listScheduled,
  latestDead,
  causes,
  partitions: PARTITIONS,
  standings: STANDINGS,
  waiting,
  retry,
  drop,
  backlogs,
  poll,
  erase: ERASE,
  ...PAUSE_ROUTINES,
  ...MOVE_ROUTINES,
  ...KEY_ROUTINES,
};

export type RoutineName = keyof typeof ROUTINES;

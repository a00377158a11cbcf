// What a store does for `recloser backlog move`. `cli/move/backlog-move.ts` calls these, and explains their order.
// Times leave a store as times of day, without its skew.
import { SWEEP_SIZE } from '../../backlog/store.js';
import {
  claim,
  FIND_BY_ID,
  from,
  IS_OURS,
  isSameMessage,
  MARK_REPEATED,
  ofKey,
  payloadsOf,
  release,
  remove,
  withinRoom,
} from './entry-steps.js';
import { TAKE_IN } from './inbox-steps.js';
import { FIELDS, numbered, PRUNE_LAG } from './result-steps.js';
import { BY_DUE, fromScheduled, schedule, unschedule } from './schedule-steps.js';
import { assign, attach, collect, each, insertEntry, read, routine, run, type Steps, when, whenAny } from './steps.js';
import { APPLY_CHANGES, LOAD, LOAD_OR_CREATE, SAVE } from './summary-steps.js';

/** A batch ends with the row that brings it to this size. */
const BATCH_BYTES = `${4 * 2 ** 20}`;

/** The columns of an entry that cross as they are, and those that are times. */
const COPIED =
  'id, key, former_key, partition, place, payload_kind, bytes, dead, attempts, earlier_attempts, streak, strikes, kind, cause, status, answer';
const TIMES = 'queued_at, first_queued_at, due_at, failed_at, first_strike_at';

const forEach = (columns: string, pattern: string): string => columns.replace(/\w+/g, pattern);

/** A routine that pauses the backlog's replay for `@claim_for`. With 0, it ends the pause. */
const pausing = (takes: string, gives: string, ...steps: Steps[]) =>
  routine(
    { writes: true, takes: `name, owner, claim_for, ${takes}`, gives },
    LOAD_OR_CREATE,
    assign({ paused_until: '@now + @claim_for' }),
    steps,
    APPLY_CHANGES,
    SAVE,
  );

/** The claims of every move to one target have owners that start with `@target`. */
const IS_UNSENT = '(owner IS NULL OR substr(owner, 1, length(@target)) = @target)';

const choose = (entries: string): Steps =>
  collect(
    'chosen',
    withinRoom(
      BATCH_BYTES,
      `SELECT seq, ${COPIED}, ${forEach(TIMES, '$& - @skew AS $&')}, last_error AS error, queued_at AS listed_at,
         CAST(seq AS text) || ' ' || CAST(coalesce(first_queued_at, queued_at) AS text) AS origin,
         CASE WHEN ${IS_UNSENT} OR prefetched = 1 THEN 0 ELSE 1 END AS was_in_flight,
         CASE WHEN claimed_until > @now AND owner <> @owner THEN 1 ELSE 0 END AS is_in_flight
       ${entries} LIMIT ${SWEEP_SIZE}`,
    ),
  );

const chooseKeyless = (dead: 0 | 1): Steps =>
  choose(`${from('age', `dead = ${dead} AND (queued_at, seq) > (@listed_at, @after_seq) AND coalesce(key, '') = ''`)}
    ORDER BY queued_at, seq`);

/** They have no claims. None comes due while the replay is paused. */
const CHOOSE_SCHEDULED = collect(
  'chosen',
  withinRoom(
    BATCH_BYTES,
    `SELECT -seq AS seq, id, key, partition, payload_kind, bytes, queued_at - @skew AS queued_at,
       due_at - @skew AS scheduled_for, due_at AS listed_at, 0 AS is_in_flight,
       CAST(-seq AS text) || ' ' || CAST(queued_at AS text) AS origin
     ${fromScheduled('due', '(due_at, seq) > (@listed_at, -@after_seq)')} ${BY_DUE} LIMIT ${SWEEP_SIZE}`,
  ),
);

/**
 * Gives the entries of a `@section` that follow the one described.
 * A claim that a stopped process left stays as it is, since it is the only record that the entry may have been sent.
 */
const moveOut = pausing(
  'target, section, of_partition, of_key, after_place, listed_at, after_seq',
  'chosen, waits',
  TAKE_IN,
  when('@is_behind = 1', collect('waits', "SELECT 'inbox' AS reason"), [
    when(
      `@section = 'keyed'`,
      choose(`${from('key', 'key IS NOT NULL AND (partition, key, place, seq) > (@of_partition, @of_key, @after_place, @after_seq)')}
        ORDER BY partition, key, place, seq`),
      when(`@section = 'pending'`, chooseKeyless(0), when(`@section = 'dead'`, chooseKeyless(1), CHOOSE_SCHEDULED)),
    ),
  ]),
  when(
    'EXISTS (SELECT 1 FROM #chosen(is_in_flight) WHERE is_in_flight = 1)',
    collect('waits', "SELECT 'claim' AS reason"),
    [
      claim(`seq IN #chosen.seq AND dead = 0 AND ${IS_UNSENT}`),
      assign({ claims_from: 'least(@claims_from, @now + @claim_for)' }),
      collect('changes', 'SELECT DISTINCT partition FROM #chosen(seq, partition) WHERE seq > 0'),
      attach(payloadsOf('chosen')),
    ],
  ),
);

const IS_ARRIVAL = 'id = @id AND origin = @origin AND backlog = @backlog';
const HAS_ARRIVED = `EXISTS (SELECT 1 FROM recloser_arrivals WHERE ${IS_ARRIVAL})`;
const NOTE_ARRIVAL = run('INSERT INTO recloser_arrivals VALUES (@id, @origin, @backlog)');

const answer = (outcome: string): Steps => collect('outcomes', `SELECT '${outcome}' AS outcome`);

/** An entry that was in flight arrives with a claim that has run out, so the replay treats it as abandoned. */
const STORE: Steps = [
  assign({ queued_at: 'least(@queued_at, @time)' }),
  insertEntry(
    `INSERT INTO recloser_entries (backlog, ${COPIED}, ${TIMES}, last_error, blocked, revision, owner, claimed_until)
     VALUES (@backlog, ${forEach(COPIED, '@$&')}, ${forEach(TIMES, '@$& + @skew')}, @error, @blocked, @revision,
       CASE WHEN @was_in_flight = 1 THEN 'stopped' END, CASE WHEN @was_in_flight = 1 THEN @now END)`,
  ),
  run('INSERT INTO recloser_payloads VALUES (@seq, @format, @body)'),
  when('@was_in_flight = 1', assign({ claims_from: 'least(@claims_from, @now)' })),
  assign({
    total_entries: '@total_entries + 1',
    total_bytes: '@total_bytes + @bytes',
    pending_from: 'least(@pending_from, @queued_at + @skew)',
  }),
  collect('changes', 'SELECT @partition AS partition, 1 - @dead AS pending, @dead AS dead, @due_at + @skew AS due'),
  NOTE_ARRIVAL,
  answer('moved'),
];

const findFirst = (partition: string): Steps =>
  read(
    'first_seq, first_place, first_claim',
    `SELECT seq, place, claimed_until ${ofKey(partition)} ORDER BY key, place, seq LIMIT 1`,
  );

/** An entry that is older than the first of its key takes over from that one, but not while that one is in flight. */
const STORE_IN_PLACE: Steps = [
  assign({ blocked: '0' }),
  when('@key IS NOT NULL', [
    // As in `insert`, it must not pass an earlier entry that has yet to be given a partition.
    when(`@partition <> ''`, [findFirst("''"), when('@place > @first_place', assign({ partition: "''" }))]),
    findFirst('@partition'),
    when(
      '@first_place <= @place',
      assign({ blocked: '1' }),
      when(
        '@first_claim > @now',
        assign({ must_wait: '1' }),
        run('UPDATE recloser_entries SET blocked = 1 WHERE seq = @first_seq'),
      ),
    ),
  ]),
  when('@must_wait IS NULL', STORE),
];

const STORE_SCHEDULED: Steps = [
  assign({ queued_at: 'least(@queued_at, @time) + @skew', due_at: '@scheduled_for + @skew' }),
  schedule('@body'),
  NOTE_ARRIVAL,
  answer('moved'),
];

const ARRIVE = when('@key = @stuck_key AND @partition = @stuck_partition', answer('behind'), [
  FIND_BY_ID,
  when(
    '@seq IS NULL',
    when('@scheduled_for IS NULL', STORE_IN_PLACE, STORE_SCHEDULED),
    when(
      isSameMessage('@body'),
      [MARK_REPEATED, NOTE_ARRIVAL, answer('present')],
      [assign({ stuck_key: '@key', stuck_partition: '@partition' }), answer('conflict')],
    ),
  ),
]);

/** Stores entries, whatever the backlog's limits. It gives an outcome for each, up to the first that has to wait. */
const moveIn = pausing(
  'stuck_key, stuck_partition, #entries',
  'outcomes',
  TAKE_IN,
  assign({ must_wait: '@is_behind' }),
  each(
    'entries',
    `${COPIED}, ${TIMES}, scheduled_for, error, origin, was_in_flight, format, start`,
    when('@must_wait IS NULL', when(HAS_ARRIVED, answer('present'), ARRIVE)),
  ),
);

/** Removes, releases or renews the source's entries, and forgets the target's arrivals. */
const settleMove = pausing(
  '#removals, #releases, #renewals, #forgotten',
  '',
  whenAny('removals', remove('seq IN #removals.seq'), unschedule('removals')),
  release(`seq IN #releases.seq AND ${IS_OURS}`),
  claim(`seq IN #renewals.seq AND ${IS_OURS}`),
  each('forgotten', 'id, origin', run(`DELETE FROM recloser_arrivals WHERE ${IS_ARRIVAL}`)),
  when('@total_entries = @total_dead', assign({ claims_from: 'NULL' })),
);

/** Notes an arrival, and tells whether it had been noted before. */
const mark = routine(
  { writes: true, takes: 'name, id, origin', gives: 'outcomes' },
  LOAD_OR_CREATE,
  when(HAS_ARRIVED, answer('present'), NOTE_ARRIVAL),
);

const names = routine(
  { writes: false, takes: '', gives: 'backlogs' },
  collect('backlogs', 'SELECT name, results_to - results_from + 1 AS results FROM recloser_backlogs'),
);

const resultsOut = routine(
  { writes: false, takes: 'name, after_number', gives: 'results' },
  LOAD,
  assign({ results_from: '@after_number + 1' }),
  collect(
    'results',
    withinRoom(
      BATCH_BYTES,
      `SELECT number, id, ${FIELDS}, delivered_at - @skew AS result_at, kept_until - @skew AS kept_until,
         coalesce(length(result), 0) AS bytes
       ${numbered('@results_to')} AND kept_until > @now ORDER BY number LIMIT ${SWEEP_SIZE}`,
    ),
  ),
);

/** A result that the target has already is left as it is. */
const resultsIn = routine(
  { writes: true, takes: 'name, #results', gives: '' },
  LOAD_OR_CREATE,
  each(
    'results',
    `id, ${FIELDS}, result_at, kept_until`,
    when('NOT EXISTS (SELECT 1 FROM recloser_results WHERE id = @id AND backlog = @backlog)', [
      assign({ results_to: '@results_to + 1', prune_at: `least(@prune_at, @kept_until + @skew + ${PRUNE_LAG})` }),
      run(`INSERT INTO recloser_results (backlog, number, id, ${FIELDS}, delivered_at, kept_until)
           VALUES (@backlog, @results_to, @id, ${forEach(FIELDS, '@$&')}, @result_at + @skew, @kept_until + @skew)`),
    ]),
  ),
  SAVE,
);

export const MOVE_ROUTINES = { moveOut, moveIn, settleMove, mark, names, resultsOut, resultsIn };

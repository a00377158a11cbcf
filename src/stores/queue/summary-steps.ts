// A backlog's row and its partitions' rows sum up the entries. A routine loads the backlog's row into variables, and
// saves it once at its end, since PostgreSQL would copy the row for each change.
//
// Deleted rows stay at the front of PostgreSQL's indexes until a vacuum. The columns named `…_from` are lower bounds
// that let a scan start past them. A step that puts a row below a bound must lower it, or that row is never found.
import { SWEEP_SIZE } from '../../backlog/store.js';
import { FREE, from } from './entry-steps.js';
import { hasPause } from './pause-steps.js';
import { APPLY_SCHEDULE_CHANGES } from './schedule-steps.js';
import { assign, collect, read, run, type Steps, when, whenAny } from './steps.js';

/** An empty partition's row is kept for this long, so that other processes learn that it has emptied. */
const EMPTY_KEPT_FOR = 60_000;

/** Revisions rise with time, so that one that a process remembers is still in the past after the store was wiped. */
export const revisionAt = (time: string): string => `(${time}) * 1000`;

/** The backlog's partitions that meet a condition, by their revisions. */
export const fromPartitions = (condition: string): string =>
  `FROM recloser_partitions INDEXED BY recloser_partitions_revision
   WHERE backlog = @backlog AND revision > 0 AND ${condition}`;

/** Lists as `searched` the partitions in which `@of_key` has entries, of those that `@of_partition` allows. */
export const FIND_PARTITIONS_OF_KEY = when(
  '@of_key IS NOT NULL',
  collect(
    'searched',
    `SELECT name AS partition ${fromPartitions('(@of_partition IS NULL OR name = @of_partition)')} AND (
       SELECT seq ${from('key', 'partition = recloser_partitions.name AND key BETWEEN @of_key AND @of_key')}
       ORDER BY key, place, seq LIMIT 1
     ) IS NOT NULL`,
  ),
);

export const LOAD: Steps = [
  read(
    `backlog, total_entries, total_dead, total_bytes, delivered_at, clock, skew, last_revision,
     pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
     total_scheduled, schedule_from, is_paused, pause_revision`,
    `SELECT id, pending + dead, dead, bytes, delivered_at, clock, skew, revision,
       pending_from, claims_from, inbox_from, results_from, results_to, prune_at, paused_until,
       scheduled, schedule_from, is_paused, pause_revision
     FROM recloser_backlogs WHERE name = @name`,
  ),
  // If the machine's clock is set back, the backlog's time goes on from where it was.
  assign({ now: 'greatest(@time + coalesce(@skew, 0), @clock)' }),
  assign({
    skew: '@now - @time',
    revision: `greatest(@last_revision + 1, ${revisionAt('@now')})`,
    paused_until: 'CASE WHEN @paused_until > @now THEN @paused_until END',
  }),
];

export const LOAD_OR_CREATE: Steps = [
  LOAD,
  when('@backlog IS NULL', [
    run(`INSERT INTO recloser_backlogs (name, pending, dead, bytes, delivered_at, clock, skew)
         VALUES (@name, 0, 0, 0, 0, @now, 0)`),
    LOAD,
  ]),
];

/** The terms that the request left out are those that the backlog last ran with. */
export const RECALL_TERMS = when(
  '@max_entries IS NULL OR @max_bytes IS NULL OR @dead_holds_key IS NULL',
  read(
    'max_entries, max_bytes, dead_holds_key',
    `SELECT coalesce(@max_entries, max_entries), coalesce(@max_bytes, max_bytes), coalesce(@dead_holds_key, dead_holds_key)
     FROM recloser_backlogs WHERE name = @name`,
  ),
);

const APPLY_ENTRY_CHANGES = whenAny(
  'changes',
  run(`INSERT INTO recloser_partitions (backlog, name, pending, dead, due_from, revision, added_at)
    SELECT @backlog, partition, coalesce(sum(pending), 0), coalesce(sum(dead), 0), min(due), @revision,
      CASE WHEN max(pending) > 0 THEN @now END
    FROM #changes(partition, pending, dead, due) WHERE TRUE GROUP BY partition
    ON CONFLICT (name, backlog) DO UPDATE
    SET pending = recloser_partitions.pending + excluded.pending, dead = recloser_partitions.dead + excluded.dead,
      due_from = least(recloser_partitions.due_from, excluded.due_from), revision = excluded.revision,
      added_at = coalesce(excluded.added_at, recloser_partitions.added_at)`),
  assign({
    total_dead: '@total_dead + (SELECT coalesce(sum(dead), 0) FROM #changes(dead))',
    last_revision: '@revision',
  }),
);

/** Brings the partitions up to date with the lists of changes. It comes after the last change, and before any claim. */
export const APPLY_CHANGES: Steps = [APPLY_ENTRY_CHANGES, APPLY_SCHEDULE_CHANGES];

/** Makes `due_from` exact for the partitions that changed. It is null if one is paused, or none of its entries is free. */
const TIGHTEN_PARTITIONS = run(`UPDATE recloser_partitions INDEXED BY recloser_partitions_revision 
  SET due_from = CASE WHEN NOT ${hasPause('recloser_partitions.name')} THEN (
    SELECT due_at ${from('due', `partition = recloser_partitions.name AND ${FREE}`)}
    AND due_at >= recloser_partitions.due_from ORDER BY due_at, seq LIMIT 1
  ) END WHERE backlog = @backlog AND revision > 0 AND revision = @revision`);

const FORGET_EMPTY_PARTITIONS: Steps = [
  collect(
    'emptied',
    `SELECT name FROM recloser_partitions INDEXED BY recloser_partitions_empty
     WHERE backlog = @backlog AND pending = 0 AND dead = 0 AND revision < ${revisionAt(`@now - ${EMPTY_KEPT_FOR}`)}
     ORDER BY revision LIMIT ${SWEEP_SIZE}`,
  ),
  whenAny('emptied', run('DELETE FROM recloser_partitions WHERE name IN #emptied.name AND backlog = @backlog')),
];

const SAVED = {
  pending: '@total_entries - @total_dead',
  dead: '@total_dead',
  bytes: '@total_bytes',
  delivered_at: '@delivered_at',
  skew: '@skew',
  revision: '@last_revision',
  has_work: 'CASE WHEN coalesce(@first_due, @claims_from) IS NULL THEN 0 ELSE 1 END',
  claims_from: '@claims_from',
  inbox_from: '@inbox_from',
  results_from: '@results_from',
  results_to: '@results_to',
  prune_at: '@prune_at',
  paused_until: '@paused_until',
  scheduled: '@total_scheduled',
  schedule_from: '@schedule_from',
  is_paused: '@is_paused',
  pause_revision: '@pause_revision',
  dead_holds_key: 'coalesce(@dead_holds_key, dead_holds_key)',
  max_entries: 'coalesce(@max_entries, max_entries)',
  max_bytes: 'coalesce(@max_bytes, max_bytes)',
};
const COLUMNS = Object.keys(SAVED).join(', ');
const VALUES = Object.values(SAVED).join(', ');

/** It writes nothing if nothing has changed, so that a look costs no sync. It sets `@oldest` and `@first_due`. */
export const SAVE: Steps = [
  when('@last_revision = @revision', [TIGHTEN_PARTITIONS, FORGET_EMPTY_PARTITIONS]),
  read(
    'oldest',
    `SELECT queued_at ${from('age', 'dead = 0 AND queued_at >= @pending_from')} ORDER BY queued_at, seq LIMIT 1`,
  ),
  read(
    'first_due',
    `SELECT due_from FROM recloser_partitions INDEXED BY recloser_partitions_due
     WHERE backlog = @backlog AND due_from IS NOT NULL AND @is_paused = 0 ORDER BY due_from LIMIT 1`,
  ),
  run(`UPDATE recloser_backlogs SET (clock, pending_from, ${COLUMNS}) = (@now, coalesce(@oldest, @now), ${VALUES})
       WHERE name = @name AND (${COLUMNS}) IS DISTINCT FROM (${VALUES})`),
];

// How each partition is doing. `PARTITIONS` gives a program the counts, and `STANDINGS` tells the admin port what is held up.
import { from, ofKey } from './entry-steps.js';
import { fromPauses, hasPause } from './pause-steps.js';
import { collect, each, read, routine, type Steps, when } from './steps.js';
import { fromPartitions, LOAD } from './summary-steps.js';

/** As in `BacklogStorage.waiting`. */
export const IS_HELD_UP = '(attempts > 0 OR coalesce(claimed_until, 0) <= @now AND queued_at <= @now - @grace)';

/** A column of the oldest pending entry of a partition that meets a condition. The partition '' has no index of its own. */
const ofOldest = (column: string, partition: string, condition = 'TRUE'): string =>
  `CASE WHEN ${partition} = '' THEN (
     SELECT ${column} ${from('age', `dead = 0 AND queued_at >= @pending_from AND partition = ''`)} AND ${condition}
     ORDER BY queued_at, seq LIMIT 1
   ) ELSE (
     SELECT ${column} ${from('partition', `dead = 0 AND partition <> ''`)}
     AND partition BETWEEN ${partition} AND ${partition} AND ${condition} ORDER BY partition, queued_at, seq LIMIT 1
   ) END`;

const COUNTS = `sum(pending) AS pending, sum(dead) AS dead, sum(scheduled) AS scheduled, max(paused) AS paused,
  min(oldest) AS oldest`;

/**
 * A partition's entries, its scheduled entries and its pause are in three tables, and any of them may lack a row for it.
 * This groups the three by `name`. The arguments are SQL: a condition on each of the first two, and the column `held_up`.
 */
const byPartition = (ofEntries: string, ofScheduled = 'TRUE', heldUp = '0'): string =>
  `FROM (
     SELECT name, pending, dead, 0 AS scheduled, 0 AS paused,
       CASE WHEN pending > 0 THEN ${ofOldest('queued_at', 'recloser_partitions.name')} END AS oldest,
       ${heldUp} AS held_up
     ${fromPartitions(`pending + dead > 0 AND ${ofEntries}`)}
     UNION ALL SELECT partition, 0, 0, scheduled, 0, NULL, 0 FROM recloser_scheduled_counts
       WHERE backlog = @backlog AND partition <> '' AND ${ofScheduled}
     UNION ALL SELECT partition, 0, 0, 0, 1, NULL, 0 ${fromPauses(1)}
   ) AS parts GROUP BY name HAVING max(paused) >= @only_paused`;

const FURTHEST_BEHIND = 'oldest NULLS LAST, dead DESC, paused DESC, name';

export const PARTITIONS = routine(
  { writes: false, takes: 'name, most, only_paused', gives: 'clock, partitions' },
  LOAD,
  collect('clock', 'SELECT @now AS now, @skew AS skew'),
  collect(
    'partitions',
    `SELECT name, ${COUNTS} ${byPartition("name <> ''")} AND name <> '' ORDER BY ${FURTHEST_BEHIND} LIMIT @most`,
  ),
);

const IS_WANTED = `(name <> '' OR @only_stalled = 1)
  AND (@only_stalled = 0 OR pending > 0 AND (name = '' OR dead > 0 OR gap IS NOT NULL OR ${hasPause('recloser_partitions.name')}))`;

const HAS_HELD_UP = `CASE WHEN pending > 0 THEN coalesce(${ofOldest('1', 'recloser_partitions.name', IS_HELD_UP)}, 0) ELSE 0 END`;

const RANK = collect(
  'ranked',
  `SELECT name AS partition, ${COUNTS},
     CASE WHEN sum(pending) > 0 AND max(held_up) + max(paused) + @is_paused > 0 THEN 1 ELSE 0 END AS held_up
   ${byPartition(IS_WANTED, '@only_stalled = 0', HAS_HELD_UP)}
   AND max(held_up) + max(paused) + @is_paused + sum(dead) + sum(scheduled) > 0
   ORDER BY CASE WHEN max(paused) = 0 AND max(held_up) + @is_paused > 0 THEN sum(pending) ELSE 0 END DESC,
     ${FURTHEST_BEHIND} LIMIT @most`,
);

/** An entry that waits behind a dead one soon is the oldest of its partition, so only that one is looked at. */
const DESCRIBE: Steps = [
  read('seq', `SELECT ${ofOldest('seq', '@partition')}`),
  read('key, blocked, cause', 'SELECT key, blocked, cause FROM recloser_entries WHERE seq = @seq'),
  // From here on, `@blocked` says whether the first entry of its key is dead.
  when(
    '@blocked = 1',
    read('blocked, cause', `SELECT dead, cause ${ofKey('@partition')} ORDER BY key, place, seq LIMIT 1`),
  ),
  collect(
    'details',
    `SELECT name AS partition, gap, gap_at, added_at, due_from, @blocked AS is_behind_dead, @cause AS cause
     FROM recloser_partitions WHERE name = @partition AND backlog = @backlog`,
  ),
];

export const STANDINGS = routine(
  { writes: false, takes: 'name, most, grace, only_paused, only_stalled', gives: 'clock, ranked, details' },
  LOAD,
  collect('clock', 'SELECT @now AS now, @skew AS skew, @is_paused AS is_paused'),
  RANK,
  each('ranked', 'partition', DESCRIBE),
);

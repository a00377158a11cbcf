// A delayed entry waits in a table of its own, where it holds up no key and is in none of the replay's indexes.
// `inbox-steps.ts` turns it into an entry once it is due. Outside its table it goes by the negative of its `seq`, and its
// payload is stored under that. These steps note in the list `schedule_changes` how a partition's count has changed.
import { assign, collect, insertEntry, read, refill, run, type Steps, when, whenAny } from './steps.js';

/** The columns of `EntryRow` that a scheduled entry has. */
export const SCHEDULED = `-seq AS seq, id, key, partition, payload_kind, bytes, 0 AS dead, 0 AS attempts, revision,
  queued_at, queued_at AS first_queued_at, due_at AS scheduled_for`;

const INDEX_CONDITIONS = { id: 'TRUE', due: 'revision > 0', partition: 'bytes >= 0', key: 'key IS NOT NULL' };

/** The backlog's scheduled entries that meet a condition, by one of the indexes. The table is named `s`. */
export const fromScheduled = (index: keyof typeof INDEX_CONDITIONS, condition: string): string =>
  `FROM recloser_scheduled AS s INDEXED BY recloser_scheduled_${index}
   WHERE backlog = @backlog AND ${INDEX_CONDITIONS[index]} AND ${condition}`;

export const BY_DUE = 'ORDER BY s.due_at, s.seq';

/** Takes the steps that `use` makes of those that match `@of_key` and `@of_partition`, by the narrowest index. */
export const matchingScheduled = (use: (entries: string) => Steps): Steps =>
  when(
    '@of_key IS NOT NULL',
    use(fromScheduled('key', 'key = @of_key AND (@of_partition IS NULL OR partition = @of_partition)')),
    when(
      '@of_partition IS NOT NULL',
      use(fromScheduled('partition', 'partition = @of_partition')),
      use(fromScheduled('due', 'due_at >= @schedule_from')),
    ),
  );

/** Schedules the message that the variables describe for `@due_at`. */
export const schedule = (body: string): Steps => [
  insertEntry(
    `INSERT INTO recloser_scheduled (backlog, id, key, partition, payload_kind, bytes, queued_at, due_at, revision)
     VALUES (@backlog, @id, @key, @partition, @payload_kind, @bytes, @queued_at, @due_at, @revision)`,
  ),
  run(`INSERT INTO recloser_payloads VALUES (-@seq, @format, ${body})`),
  assign({
    total_scheduled: '@total_scheduled + 1',
    total_bytes: '@total_bytes + @bytes',
    schedule_from: 'least(@schedule_from, @due_at)',
  }),
  collect('schedule_changes', 'SELECT @partition AS partition, 1 AS scheduled'),
];

/** Removes the scheduled entries among the rows of a list. `lastUse` comes while only their payloads are left. */
export const unschedule = (list: string, lastUse: Steps = []): Steps => [
  refill('unscheduled', `SELECT -seq AS seq FROM #${list}(seq) WHERE seq < 0`),
  whenAny(
    'unscheduled',
    refill(
      'removed',
      'DELETE FROM recloser_scheduled WHERE seq IN #unscheduled.seq RETURNING -seq AS seq, partition, bytes',
    ),
    collect('schedule_changes', 'SELECT partition, -count(*) AS scheduled FROM #removed(partition) GROUP BY partition'),
    assign({
      total_scheduled: '@total_scheduled - #removed.length',
      total_bytes: '@total_bytes - (SELECT coalesce(sum(bytes), 0) FROM #removed(bytes))',
    }),
    lastUse,
    run('DELETE FROM recloser_payloads WHERE seq IN #removed.seq'),
  ),
];

/** Makes the scheduled entry `@seq` due, so that the next commit takes it in. */
export const MAKE_DUE: Steps = [
  collect(
    'schedule_changes',
    `UPDATE recloser_scheduled SET due_at = least(due_at, @now), revision = @revision WHERE seq = -@seq
     RETURNING partition, 0 AS scheduled`,
  ),
  assign({ schedule_from: 'least(@schedule_from, @now)' }),
];

/** Moves the scheduled entry `@seq` from the partition '' to `@target`. */
export const ASSIGN_SCHEDULED = when(`(SELECT partition FROM recloser_scheduled WHERE seq = -@seq) = ''`, [
  run('UPDATE recloser_scheduled SET partition = @target WHERE seq = -@seq'),
  collect('schedule_changes', `SELECT '' AS partition, -1 AS scheduled`),
  collect('schedule_changes', 'SELECT @target AS partition, 1 AS scheduled'),
]);

/** The scheduled entries that have no partition yet. It is null if there are none. */
export const UNASSIGNED_SCHEDULED = `(SELECT scheduled FROM recloser_scheduled_counts WHERE backlog = @backlog AND partition = '')`;

/** Brings the partitions' counts up to date, and makes `@schedule_from` exact. */
export const APPLY_SCHEDULE_CHANGES = whenAny(
  'schedule_changes',
  run(`INSERT INTO recloser_scheduled_counts
    SELECT @backlog, partition, sum(scheduled) FROM #schedule_changes(partition, scheduled) WHERE TRUE GROUP BY partition
    ON CONFLICT (backlog, partition) DO UPDATE SET scheduled = recloser_scheduled_counts.scheduled + excluded.scheduled`),
  run(`DELETE FROM recloser_scheduled_counts
    WHERE backlog = @backlog AND partition IN #schedule_changes.partition AND scheduled = 0`),
  read('schedule_from', `SELECT due_at ${fromScheduled('due', 'due_at >= @schedule_from')} ${BY_DUE} LIMIT 1`),
  assign({ last_revision: '@revision' }),
);

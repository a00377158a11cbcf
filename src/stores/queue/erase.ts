// One step of `BacklogStorage.erase`. Every step starts from the entries that would be delivered last: the scheduled
// ones, and then each key from its end. So what is left after any step is a beginning of each key.
import { SWEEP_SIZE } from '../../backlog/store.js';
import { from, remove, withinRoom } from './entry-steps.js';
import { TAKE_IN } from './inbox-steps.js';
import { numbered } from './result-steps.js';
import { matchingScheduled, UNASSIGNED_SCHEDULED, unschedule } from './schedule-steps.js';
import { assign, collect, each, routine, type Steps, when } from './steps.js';
import { APPLY_CHANGES, FIND_PARTITIONS_OF_KEY, LOAD_OR_CREATE, RECALL_TERMS, SAVE } from './summary-steps.js';

/** A step ends with the entry that brings it to this size. */
const STEP_BYTES = 16 * 2 ** 20;

/** Results have no index by key or partition, which would slow every delivery. A step reads this many of them. */
const RESULTS_AT_ONCE = 5_000;

const IN_PARTITION = '(@of_partition IS NULL OR partition = @of_partition)';

const choose = (entries: string, seq = 'seq'): Steps =>
  collect('chosen', `SELECT ${seq} AS seq, bytes ${entries} LIMIT ${SWEEP_SIZE} - #chosen.length`);

const lastFirst = (condition: string): string => `${from('key', condition)} ORDER BY key DESC, place DESC, seq DESC`;

const CHOOSE_OF_KEY: Steps = [
  // The entries of a key that have yet to be given a partition are behind those that have one.
  when(`coalesce(@of_partition, '') = ''`, choose(lastFirst(`partition = '' AND key BETWEEN @of_key AND @of_key`))),
  FIND_PARTITIONS_OF_KEY,
  each(
    'searched',
    'partition',
    when(`@partition <> ''`, choose(lastFirst('partition = @partition AND key BETWEEN @of_key AND @of_key'))),
  ),
  choose(
    `${from('former_key', `former_key BETWEEN @of_key AND @of_key AND ${IN_PARTITION}`)} ORDER BY former_key, seq`,
  ),
];

/** Those without a key come second, since finding them means passing those with one. */
const CHOOSE_OF_PARTITION: Steps = [
  choose(lastFirst('partition = @of_partition AND key IS NOT NULL')),
  [0, 1].map((dead) =>
    choose(`${from('partition', `dead = ${dead} AND partition <> '' AND coalesce(key, '') = ''`)}
      AND partition BETWEEN @of_partition AND @of_partition ORDER BY partition, queued_at, seq`),
  ),
];

const ERASE_RESULTS: Steps = [
  assign({ after_number: `greatest(@after_number, @results_from - 1) + ${RESULTS_AT_ONCE}` }),
  collect(
    'erased_results',
    `DELETE ${numbered('@after_number')} AND number > @after_number - ${RESULTS_AT_ONCE} AND ${IN_PARTITION}
     AND (@of_key IS NULL OR key = @of_key OR key_digest = @key_digest) RETURNING number`,
  ),
  when('@after_number >= @results_to', assign({ after_number: 'NULL' })),
];

const UNASSIGNED = `coalesce(${UNASSIGNED_SCHEDULED}, 0)
  + coalesce((SELECT pending + dead FROM recloser_partitions WHERE name = '' AND backlog = @backlog), 0)`;

/** It empties the inbox first, and turns to the results only once no entry is left that could add one. */
export const ERASE = routine(
  { writes: true, takes: 'name, of_key, of_partition, key_digest, after_number', gives: 'counts' },
  LOAD_OR_CREATE,
  RECALL_TERMS,
  TAKE_IN,
  when('@is_behind IS NULL', [
    matchingScheduled((entries) => choose(`${entries} ORDER BY s.due_at DESC, s.seq DESC`, '-seq')),
    when('@of_key IS NOT NULL', CHOOSE_OF_KEY, CHOOSE_OF_PARTITION),
    collect('erased', withinRoom(`${STEP_BYTES}`, 'SELECT seq, bytes FROM #chosen(seq, bytes)')),
    unschedule('erased'),
    remove('seq IN #erased.seq'),
    when(`#erased.length = #chosen.length AND #chosen.length < ${SWEEP_SIZE}`, ERASE_RESULTS),
  ]),
  APPLY_CHANGES,
  SAVE,
  collect(
    'counts',
    `SELECT #erased.length AS entries, #erased_results.length AS results, @after_number AS next,
       CASE WHEN @after_number IS NULL AND @of_partition IS NOT NULL THEN ${UNASSIGNED} ELSE 0 END AS unassigned`,
  ),
);

// `BacklogStorage.pause` and `resume`, and how a commit tells its process of them.
import { fromPauses, hasPause } from './pause-steps.js';
import { assign, collect, routine, run, type Steps, when, whenAny } from './steps.js';
import { fromPartitions, LOAD, LOAD_OR_CREATE, revisionAt, SAVE } from './summary-steps.js';

/** A resume is remembered for a minute. A process that has not heard for longer is told of every pause. */
const REMEMBERED_FROM = revisionAt('@now - 60000');

/** A process may have outlived a wipe, so one whose backlog has never had a pause is told so too. */
export const TELL_PAUSES = when(
  '@pause_revision = 0',
  assign({ pause_news: `'complete'` }),
  when('@pause_revision > @pauses_since', [
    when(`@pauses_since < ${REMEMBERED_FROM}`, assign({ pause_news: `'complete'`, pauses_since: '0' }), [
      assign({ pause_news: `'changes'` }),
      collect('pauses', `SELECT partition, paused ${fromPauses(0)} AND revision > @pauses_since`),
    ]),
    collect('pauses', `SELECT partition, paused ${fromPauses(1)} AND revision > @pauses_since`),
  ]),
);

/** Pauses or resumes `@of_partition`, or without one the backlog. It adds a row to `changed` if it was not so before. */
const setPaused = (paused: 0 | 1): Steps => [
  when(
    '@of_partition IS NULL',
    when(`@is_paused <> ${paused}`, [assign({ is_paused: `${paused}` }), collect('changed', 'SELECT 1 AS paused')]),
    when(`${paused ? 'NOT ' : ''}${hasPause('@of_partition')}`, [
      run(`DELETE ${fromPauses(0)} AND revision < ${REMEMBERED_FROM}`),
      run(`INSERT INTO recloser_pauses VALUES (@of_partition, @backlog, ${paused}, @revision)
           ON CONFLICT (partition, backlog) DO UPDATE SET paused = excluded.paused, revision = excluded.revision`),
      assign({ pause_revision: '@revision' }),
      collect('changed', 'SELECT 1 AS paused'),
    ]),
  ),
  assign({ last_revision: '@revision' }),
];

const THE_PARTITION = 'name = @of_partition AND backlog = @backlog';

/** `SAVE` works out the `due_from` of each partition that has the new revision, and processes hear of those. */
const pause = routine(
  { writes: true, takes: 'name, of_partition', gives: 'changed' },
  LOAD_OR_CREATE,
  setPaused(1),
  run(`UPDATE recloser_partitions SET revision = @revision WHERE ${THE_PARTITION}`),
  SAVE,
);

const resume = routine(
  { writes: true, takes: 'name, of_partition', gives: 'changed' },
  LOAD,
  when('@backlog IS NOT NULL', [
    setPaused(0),
    when(
      '@of_partition IS NOT NULL',
      run(`UPDATE recloser_partitions SET due_from = 0, gap = NULL, revision = @revision WHERE ${THE_PARTITION}`),
      [
        collect('resumed', `SELECT name ${fromPartitions('(pending > 0 OR gap IS NOT NULL)')}`),
        whenAny(
          'resumed',
          run(`UPDATE recloser_partitions SET gap = NULL, revision = @revision
               WHERE name IN #resumed.name AND backlog = @backlog`),
        ),
      ],
    ),
    SAVE,
  ]),
);

/** For a move. The pause of the whole backlog has no `partition`. */
const pauses = routine(
  { writes: false, takes: 'name', gives: 'pauses' },
  LOAD,
  when('@is_paused = 1', collect('pauses', 'SELECT @of_partition AS partition')),
  collect('pauses', `SELECT partition ${fromPauses(1)}`),
);

export const PAUSE_ROUTINES = { pause, resume, pauses };

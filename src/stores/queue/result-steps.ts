// The results of delivered entries. They are numbered in the order of delivery, and leave in that order.
import { assign, read, run, type Steps, when, whenAny } from './steps.js';

/** A result is hidden once its time is up, and deleted this much later, so that many go in one commit. */
export const PRUNE_LAG = 60_000;
const MOST_PRUNED = 5_000;

const COPIED = 'key_digest, partition, status, result, queued_at';
export const FIELDS = `key, attempts, ${COPIED}`;
const REPLACED = `number, ${FIELDS}, delivered_at, kept_until`;

export const numbered = (last: string): string =>
  `FROM recloser_results INDEXED BY recloser_results_number
   WHERE backlog = @backlog AND number > 0 AND number BETWEEN @results_from AND ${last}`;

/** An entry that has lost its key leaves its result under that key, unless it is a request, whose key may be secret. */
const FORMER_KEY = `CASE WHEN payload_kind = 'value' THEN coalesce(former_key, '') ELSE '' END`;

/** `former_key` is null if the entry is gone. The limit keeps both databases from looking it up for each use. */
const RESULTS = `(SELECT *, (SELECT ${FORMER_KEY} FROM recloser_entries WHERE seq = results_rows.seq) AS former_key,
  (SELECT earlier_attempts FROM recloser_entries WHERE seq = results_rows.seq) AS earlier_attempts
  FROM #results(seq, id, ordinal, ${FIELDS}) LIMIT #results.length) AS found`;

/** It comes before the entries are removed, since one that has been erased during its delivery leaves no result. */
export const KEEP_RESULTS: Steps = [
  whenAny(
    'results',
    run(`INSERT INTO recloser_results (backlog, id, ${REPLACED})
      SELECT @backlog, id, @results_to + ordinal, coalesce(key, nullif(former_key, '')),
        attempts + coalesce(earlier_attempts, 0), ${COPIED}, @now, @now + @keep_results
      FROM ${RESULTS} WHERE seq IS NULL OR former_key IS NOT NULL
      ON CONFLICT (id, backlog) DO UPDATE SET (${REPLACED}) = (${REPLACED.replace(/\w+/g, 'excluded.$&')})`),
    assign({
      results_to: '@results_to + #results.length',
      prune_at: `least(@prune_at, @now + @keep_results + ${PRUNE_LAG})`,
    }),
    when('@results_to - @results_from >= @max_results', [
      run(`DELETE ${numbered('@results_to - @max_results')}`),
      assign({ results_from: '@results_to - @max_results + 1' }),
    ]),
  ),
  when('@prune_at <= @now', [
    run(`DELETE ${numbered(`@results_from + ${MOST_PRUNED}`)} AND kept_until <= @now`),
    read(
      'first_kept, prune_at',
      `SELECT number, kept_until + ${PRUNE_LAG} ${numbered('@results_to')} ORDER BY number LIMIT 1`,
    ),
    assign({ results_from: 'coalesce(@first_kept, @results_to + 1)' }),
  ]),
];

// The results of delivered entries. They are numbered in the order of delivery, and leave in that order.
import { assign, read, run, type Steps, when, whenAny } from './steps.js';

/** A result is hidden once its time is up, and deleted this much later, so that many go in one commit. */
export const PRUNE_LAG = 60_000;
const MOST_PRUNED = 5_000;

export const FIELDS = 'key, partition, attempts, status, result, queued_at';
const REPLACED = `number, ${FIELDS}, delivered_at, kept_until`;

export const numbered = (last: string): string =>
  `FROM recloser_results INDEXED BY recloser_results_number
   WHERE backlog = @backlog AND number > 0 AND number BETWEEN @results_from AND ${last}`;

export const KEEP_RESULTS: Steps = [
  whenAny(
    'results',
    run(`INSERT INTO recloser_results (backlog, id, ${REPLACED})
      SELECT @backlog, id, @results_to + ordinal, ${FIELDS}, @now, @now + @keep_results
      FROM #results(id, ordinal, ${FIELDS}) WHERE TRUE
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

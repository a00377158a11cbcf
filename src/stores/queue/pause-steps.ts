// What every routine needs to know of pauses. `pause-routines.ts` sets them.
// The backlog's row says whether all of it is paused. A paused partition has a row in `recloser_pauses`, and no
// `due_from`, so that it counts as one without work however many entries it has.

/** The backlog's paused partitions, or with 0 those that were lately resumed. */
export const fromPauses = (paused: 0 | 1): string =>
  `FROM recloser_pauses INDEXED BY recloser_pauses_revision WHERE backlog = @backlog AND revision > 0 AND paused = ${paused}`;

/** The condition that a partition has a pause of its own. The argument is SQL. */
export const hasPause = (partition: string): string =>
  `(@pause_revision > 0 AND coalesce(
     (SELECT paused FROM recloser_pauses WHERE partition = ${partition} AND backlog = @backlog), 0) = 1)`;

export const isPaused = (partition: string): string => `(@is_paused = 1 OR ${hasPause(partition)})`;

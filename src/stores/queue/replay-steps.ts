// The steps of a commit that serve the replay: leases, claims, and the news of partitions.
import { PREFETCH_BYTES, READY_LOOKAHEAD, SWEEP_SIZE } from '../../backlog/store.js';
import { claim, FREE, findLastPlace, from, HISTORY, PASS_KEY_ON, withinRoom } from './entry-steps.js';
import { isPaused } from './pause-steps.js';
import { ASSIGN_SCHEDULED, BY_DUE, fromScheduled, UNASSIGNED_SCHEDULED } from './schedule-steps.js';
import { assign, collect, each, read, refill, run, type Steps, when, whenAny } from './steps.js';
import { fromPartitions } from './summary-steps.js';

/** The most payload that one commit hands over to be given partitions. */
const UNASSIGNED_BYTES = 4 * 2 ** 20;

const THE_PARTITION = 'name = @partition AND backlog = @backlog';
const FREE_HERE = `partition = @partition AND ${FREE}`;

const CLAIMABLE = {
  oldest: `${from('due', `${FREE_HERE} AND due_at BETWEEN @due_from AND @now`)} ORDER BY due_at, seq`,
  newest: `${from('tried', `${FREE_HERE} AND attempts <= 0`)} ORDER BY attempts DESC, seq DESC`,
  leastTried: `${from('tried', FREE_HERE)} ORDER BY attempts, seq`,
};

/** `@room` is what the whole commit may still claim, and `@claim_bytes` what this partition may. */
const claimFrom = (candidates: string): Steps => [
  assign({ claim_bytes: 'least(@claim_bytes, @room)' }),
  refill('chosen, claimed, with_payload', withinRoom('@claim_bytes', `SELECT ${HISTORY} ${candidates} LIMIT @wanted`)),
  whenAny(
    'chosen',
    claim('seq IN #chosen.seq'),
    assign({ chosen_bytes: '(SELECT sum(bytes) FROM #chosen(bytes))' }),
    assign({
      room: '@room - @chosen_bytes',
      claim_bytes: '@claim_bytes - @chosen_bytes',
      wanted: '@wanted - #chosen.length',
    }),
  ),
];

const CLAIM = when(`@claim_order = 'least-tried'`, claimFrom(CLAIMABLE.leastTried), [
  when(`@claim_order = 'newest'`, claimFrom(CLAIMABLE.newest)),
  claimFrom(CLAIMABLE.oldest),
]);

const PREFETCH: Steps = [
  refill(
    'chosen, prefetched, with_payload',
    `SELECT seq, id, key, partition, payload_kind, first_queued_at, bytes FROM (
       SELECT *, sum(bytes) OVER so_far - bytes AS bytes_before, max(attempts + prefetched) OVER so_far AS has_history
       FROM (
         SELECT seq, id, key, partition, payload_kind, coalesce(first_queued_at, queued_at) AS first_queued_at, bytes,
           attempts, prefetched ${CLAIMABLE.oldest} LIMIT @prefetch
       ) AS listed WINDOW so_far AS (ROWS UNBOUNDED PRECEDING)
     ) AS summed WHERE has_history = 0 AND bytes_before < least(@room, ${PREFETCH_BYTES})`,
  ),
  whenAny(
    'chosen',
    claim('seq IN #chosen.seq', 1),
    assign({ room: '@room - (SELECT sum(bytes) FROM #chosen(bytes))' }),
  ),
];

/** A mere renewal is no news to other processes, so it leaves the partition's revision as it is. */
const TAKE_LEASE = when(
  '@wanted + @prefetch = 0 AND @lease_owner = @owner',
  run(`UPDATE recloser_partitions SET lease_until = @now + @claim_for WHERE ${THE_PARTITION}`),
  [
    run(`INSERT INTO recloser_partitions (backlog, name, revision, lease_owner, lease_until)
         VALUES (@backlog, @partition, @revision, @owner, @now + @claim_for) ON CONFLICT (name, backlog) DO UPDATE
         SET revision = excluded.revision, lease_owner = excluded.lease_owner, lease_until = excluded.lease_until`),
    assign({ last_revision: '@revision' }),
  ],
);

const FREE_LEASE: Steps = [
  run(`UPDATE recloser_partitions SET lease_owner = NULL, revision = @revision WHERE ${THE_PARTITION}`),
  assign({ last_revision: '@revision' }),
];

const WAKE: Steps = [
  refill(
    'woken',
    `SELECT seq ${from('due', `${FREE_HERE} AND due_at > @now`)} ORDER BY due_at, seq LIMIT ${SWEEP_SIZE}`,
  ),
  whenAny(
    'woken',
    run('UPDATE recloser_entries SET due_at = @now WHERE seq IN #woken.seq'),
    run(`UPDATE recloser_partitions SET due_from = least(due_from, @now), revision = @revision WHERE ${THE_PARTITION}`),
    assign({ last_revision: '@revision' }),
  ),
];

/** A null `@gap` removes the partition's gap. */
const SET_GAP: Steps = [
  run(`INSERT INTO recloser_partitions (backlog, name, revision, gap, gap_at)
       VALUES (@backlog, @partition, @revision, @gap, @now - @gap_age) ON CONFLICT (name, backlog) DO UPDATE
       SET revision = excluded.revision, gap = excluded.gap, gap_at = excluded.gap_at`),
  assign({ last_revision: '@revision' }),
];

export const SERVE_REPLAY: Steps = [
  assign({ most_wanted: '0' }),
  each(
    'requests',
    'partition, wake, lease, take_from, wanted, prefetch, claim_order, claim_bytes, gap, gap_age',
    assign({ most_wanted: 'greatest(@most_wanted, @wanted)' }),
    when('@gap_age IS NOT NULL', SET_GAP),
    when('@wake = 1', WAKE),
    when('@lease IS NOT NULL AND @paused_until IS NULL', [
      read(
        'lease_owner, due_from',
        `SELECT CASE WHEN lease_until > @now THEN lease_owner END, due_from FROM recloser_partitions WHERE ${THE_PARTITION}`,
      ),
      when(`@lease = 'free' AND @lease_owner = @owner`, FREE_LEASE),
      when(`@lease = 'take' AND (@lease_owner IS NULL OR @lease_owner IN (@owner, @take_from))`, [
        TAKE_LEASE,
        // If a whole sweep has expired, the entries that are left may be too old as well.
        when(`@wanted + @prefetch > 0 AND #expired.length < ${SWEEP_SIZE} AND NOT ${isPaused('@partition')}`, [
          when('@wanted > 0', CLAIM),
          when('@prefetch > 0', PREFETCH),
        ]),
      ]),
    ]),
  ),
];

/** While a move has paused the replay, every lease looks taken, and soon to be free. So processes keep asking. */
const LEASE = `CASE WHEN @paused_until IS NULL THEN lease_owner ELSE 'move' END AS lease_owner,
  CASE WHEN @paused_until IS NULL THEN lease_until ELSE @now + 1000 END AS lease_until`;

/** A paused partition has no `due_from`. */
const FREE_THERE = `partition = recloser_partitions.name AND ${FREE}
  AND recloser_partitions.due_from IS NOT NULL AND @is_paused = 0`;
const READY_THERE = `${from('due', `${FREE_THERE} AND due_at BETWEEN recloser_partitions.due_from AND @now`)}
  ORDER BY due_at, seq`;

/** Describes the partitions that the commit asked about, and those that have changed since the process last heard. */
export const TELL_NEWS: Steps = [
  // Only a wipe can leave a process with a revision that is still to come.
  when('@since_revision > @last_revision', assign({ since_revision: '0' })),
  collect(
    'news, requests',
    `SELECT name AS partition, revision ${fromPartitions('(revision, name) > (@since_revision, @since_partition)')}
     ORDER BY revision, name LIMIT ${SWEEP_SIZE}`,
  ),
  collect(
    'partitions',
    `SELECT name, pending, gap, gap_at, added_at, ${LEASE},
       (SELECT count(*) FROM (
          SELECT 1 ${READY_THERE} LIMIT greatest(${READY_LOOKAHEAD}, 2 * @most_wanted)
        ) AS due) AS ready,
       (SELECT bytes ${READY_THERE} LIMIT 1) AS next_bytes,
       (SELECT due_at ${from('due', `${FREE_THERE} AND due_at > @now`)} ORDER BY due_at, seq LIMIT 1) AS next_due
     FROM recloser_partitions WHERE name IN #requests.partition AND backlog = @backlog`,
  ),
];

// A partition is a function of the payload, which only the program can work out. So an entry that came through SQL, or
// was stored before the backlog had partitions, starts in the partition ''. One commit hands it to the program, and the
// next moves it. A key's entries move from the first on, and new ones join them until all have moved.

const offer = (entries: string, seq = 'seq'): Steps =>
  collect(
    'unassigned, with_payload',
    withinRoom(`${UNASSIGNED_BYTES}`, `SELECT ${seq} AS seq, payload_kind, bytes ${entries} LIMIT ${SWEEP_SIZE / 2}`),
  );

export const OFFER_UNASSIGNED = when('@is_partitioned = 1', [
  when(`EXISTS (SELECT 1 FROM recloser_partitions WHERE name = '' AND backlog = @backlog AND pending + dead > 0)`, [
    offer(`${from('key', `partition = '' AND key IS NOT NULL`)} ORDER BY key, place, seq`),
    offer(`${from('due', `partition = '' AND ${FREE} AND coalesce(key, '') = ''`)} ORDER BY due_at, seq`),
    offer(`${from('unassigned', `dead = 1 AND partition = '' AND coalesce(key, '') = ''`)} ORDER BY bytes, seq`),
  ]),
  when(
    `@total_scheduled > 0 AND ${UNASSIGNED_SCHEDULED} > 0`,
    offer(`${fromScheduled('partition', `partition = ''`)} ${BY_DUE}`, '-seq'),
  ),
]);

export const ASSIGN_PARTITIONS = each(
  'assignments',
  'seq, target',
  read(
    'key, partition, place, blocked, dead, due',
    'SELECT key, partition, place, blocked, dead, due_at FROM recloser_entries WHERE seq = @seq',
  ),
  when(
    `@partition = '' AND @blocked = 0`,
    [
      PASS_KEY_ON,
      findLastPlace('@target'),
      run(`UPDATE recloser_entries SET partition = @target, place = greatest(place, @last_place + 1),
           blocked = CASE WHEN @last_place IS NULL THEN 0 ELSE 1 END WHERE seq = @seq`),
      collect('changes', 'SELECT @partition AS partition, @dead - 1 AS pending, -@dead AS dead'),
      collect('changes', 'SELECT @target AS partition, 1 - @dead AS pending, @dead AS dead, @due AS due'),
    ],
    when('@seq < 0', ASSIGN_SCHEDULED),
  ),
);

// `BacklogStorage.commit`. The routine at the end of this file gives the order of its steps.
import { DEFAULT_LIMITS } from '../../backlog/options.js';
import { SWEEP_SIZE } from '../../backlog/store.js';
import {
  claim,
  ENTRY,
  FAILURE,
  FIND_BY_ID,
  findLastPlace,
  from,
  HISTORY,
  IS_OURS,
  insert,
  isSameMessage,
  kill,
  MARK_REPEATED,
  payloadsOf,
  RECORD_FAILURE,
  release,
  remove,
} from './entry-steps.js';
import { COUNT_INBOX, DEFER, MUST_BE_SCHEDULED, scheduleNew, TAKE_DUE, TAKE_IN, TAKES_DUE } from './inbox-steps.js';
import { TELL_PAUSES } from './pause-routines.js';
import { isPaused } from './pause-steps.js';
import { ASSIGN_PARTITIONS, OFFER_UNASSIGNED, SERVE_REPLAY, TELL_NEWS } from './replay-steps.js';
import { KEEP_RESULTS } from './result-steps.js';
import { SCHEDULED } from './schedule-steps.js';
import { assign, attach, collect, each, read, routine, type Steps, when, whenAny } from './steps.js';
import { APPLY_CHANGES, LOAD_OR_CREATE, RECALL_TERMS, revisionAt, SAVE } from './summary-steps.js';

const SETTLE: Steps = [
  each(
    'unless_repeated',
    'seq',
    collect('removals', 'SELECT seq FROM recloser_entries WHERE seq = @seq AND NOT repeated'),
  ),
  whenAny('removals', remove(`seq IN #removals.seq AND ${IS_OURS}`)),
  each(
    'failures',
    `seq, ${FAILURE}`,
    when(
      `EXISTS (SELECT 1 FROM recloser_entries WHERE seq = @seq AND ${IS_OURS})`,
      RECORD_FAILURE,
      collect('unsettled', 'SELECT @seq AS seq'),
    ),
  ),
  whenAny('releases', release(`seq IN #releases.seq AND ${IS_OURS}`)),
];

const RENEW = whenAny(
  'renewals',
  collect('renewed', `SELECT seq FROM recloser_entries WHERE seq IN #renewals.seq AND ${IS_OURS}`),
  claim('seq IN #renewed.seq'),
);

const answer = (outcome: string): Steps => collect('added', `SELECT '${outcome}' AS outcome, @seq AS seq`);

const IS_CLAIMED = '@claims = 1 AND @blocked = 0';

const ADD_NEW: Steps = [
  when(`@claims = 1 AND ${isPaused('@partition')}`, assign({ claims: '0' })),
  insert('@body', IS_CLAIMED),
  when('@error IS NOT NULL', RECORD_FAILURE),
  collect('added', `SELECT CASE WHEN ${IS_CLAIMED} THEN 'claimed' ELSE 'stored' END AS outcome, @seq AS seq`),
];

const ADD_AGAIN: Steps = [
  when(isSameMessage('@body'), MARK_REPEATED),
  when(
    '@seq > 0',
    collect('added, with_payload', `SELECT 'exists' AS outcome, ${ENTRY} FROM recloser_entries WHERE seq = @seq`),
    collect(
      'added, with_payload',
      `SELECT 'exists' AS outcome, ${SCHEDULED} FROM recloser_scheduled WHERE seq = -@seq`,
    ),
  ),
];

const IS_FULL = `@total_entries + @total_scheduled + @inbox_entries >= coalesce(@max_entries, ${DEFAULT_LIMITS.maxEntries})
  OR @total_bytes + @inbox_bytes + @bytes > coalesce(@max_bytes, ${DEFAULT_LIMITS.maxBytes})`;

/** One that has failed is kept with its history, even if an entry of its key has come due since its attempt began. */
const ADD_IN_TURN = when(
  '@is_behind = 1 AND @key IS NOT NULL AND @defer_for IS NULL',
  [DEFER, answer('deferred')],
  when(`@error IS NULL AND (${MUST_BE_SCHEDULED})`, [scheduleNew('@body'), answer('deferred')], ADD_NEW),
);

/** Sets `@seq` to 0 if a result is kept for `@id`, and otherwise to null. */
const FIND_RESULT = read(
  'seq',
  'SELECT 0 FROM recloser_results WHERE id = @id AND backlog = @backlog AND kept_until > @now',
);

/** An addition's aliases come as rows just before its own. It takes an alias in place of its id or key if that is stored. */
const TRY_ALIAS: Steps = [
  when('@id IS NOT NULL', [
    FIND_BY_ID,
    when('@seq IS NULL AND @is_once = 1', FIND_RESULT),
    when('@seq IS NOT NULL', assign({ stored_id: '@id' })),
  ]),
  when('@key IS NOT NULL', [
    findLastPlace('@partition'),
    when('@last_place IS NOT NULL', assign({ stored_key: '@key' })),
  ]),
];

const TAKE_ALIAS = when('@stored_id IS NOT NULL OR @stored_key IS NOT NULL', [
  assign({ id: 'coalesce(@stored_id, @id)', key: 'coalesce(@stored_key, @key)' }),
  assign({ stored_id: 'NULL', stored_key: 'NULL' }),
]);

const ADD_UNLESS_DELIVERED: Steps = [
  when('@is_once = 1', FIND_RESULT),
  when('@seq IS NOT NULL', answer('delivered'), when(IS_FULL, answer('full'), ADD_IN_TURN)),
];

const ADD: Steps = [
  assign({ queued_at: '@now' }),
  each(
    'additions',
    `is_alias, id, key, partition, format, payload_kind, start, bytes, claims, is_once, defer_for, ${FAILURE}`,
    when('@is_alias = 1', TRY_ALIAS, [
      TAKE_ALIAS,
      FIND_BY_ID,
      when('@seq IS NOT NULL', ADD_AGAIN, ADD_UNLESS_DELIVERED),
    ]),
  ),
];

const CLAIMED = from('claimed', 'owner IS NOT NULL AND claimed_until >= @claims_from');

const lapsed = (prefetched: 0 | 1): string =>
  `${CLAIMED} AND claimed_until <= @now AND prefetched = ${prefetched} ORDER BY claimed_until, seq LIMIT ${SWEEP_SIZE}`;

/** A prefetched entry keeps its mark, and so is not prefetched again: it may be what has crashed its process. */
const TAKE_OVER = when('@claims_from <= @now AND @spares_claims = 0 AND @delivers = 1', [
  collect('unconfirmed', `SELECT seq ${lapsed(1)}`),
  release('seq IN #unconfirmed.seq', '1'),
  collect('abandoned', `SELECT ${HISTORY} ${lapsed(0)}`),
  claim('seq IN #abandoned.seq'),
]);

const FIND_FIRST_CLAIM: Steps = [
  assign({ claims_from: 'least(@claims_from, @now + @claim_for)' }),
  read('claims_from', `SELECT claimed_until ${CLAIMED} ORDER BY claimed_until, seq LIMIT 1`),
];

const EXPIRE = when('@expire_after IS NOT NULL', [
  collect(
    'expired',
    `SELECT ${ENTRY} ${from('age', 'dead = 0 AND queued_at BETWEEN @pending_from AND @now - @expire_after')}
     AND owner IS NULL AND payload_kind IN #own_kinds.payload_kind ORDER BY queued_at, seq LIMIT ${SWEEP_SIZE}`,
  ),
  each('expired', 'seq', kill("'expired'", "'expired'", "coalesce(last_error, 'expired')")),
]);

/** A dead entry has the revision of its death, and so the time of it. */
const deadBy = (condition: string): string =>
  `${from('death', `dead = 1 AND payload_kind IN #own_kinds.payload_kind AND ${condition}`)} ORDER BY revision, seq`;

const DISCARD = when('@keep_dead IS NOT NULL AND @total_dead > 0', [
  collect('outlived', `SELECT seq ${deadBy(`revision < ${revisionAt('@now - @keep_dead + 1')}`)} LIMIT ${SWEEP_SIZE}`),
  whenAny('outlived', remove('seq IN #outlived.seq')),
]);

const FIND_FIRST_DEATH = when(
  '@keep_dead IS NOT NULL AND @total_dead > 0',
  read('first_death', `SELECT revision / 1000 ${deadBy('TRUE')} LIMIT 1`),
);

/** Scheduled entries that have to stay for now are looked at again in a second. */
const NEXT_COMMIT = `least(@first_death + @keep_dead,
  CASE WHEN @schedule_from > @now OR ${TAKES_DUE} THEN @schedule_from WHEN @total_scheduled > 0 THEN @now + 1000 END)`;

export const COMMIT = routine(
  {
    writes: true,
    takes: `name, owner, delivers, keep_dead, skips_due, pauses_since,
      claim_for, max_entries, max_bytes, dead_holds_key, expire_after, keep_results,
      max_results, is_partitioned, spares_claims, skips_inbox, wants_counts, has_delivered, room, since_revision, since_partition,
      #removals, #unless_repeated, #failures, #releases, #results, #renewals, #assignments, #additions, #requests, #own_kinds`,
    gives:
      'overview, renewed, unsettled, pauses, added, abandoned, expired, conflicting, claimed, prefetched, unassigned, news, partitions',
  },
  LOAD_OR_CREATE,
  RECALL_TERMS,
  when('@has_delivered = 1 AND @total_entries > @total_dead', assign({ delivered_at: '@now' })),
  KEEP_RESULTS,
  SETTLE,
  RENEW,
  ASSIGN_PARTITIONS,
  when('@skips_inbox = 0 OR @schedule_from <= @now', TAKE_IN),
  TAKE_DUE,
  COUNT_INBOX,
  ADD,
  TAKE_OVER,
  EXPIRE,
  DISCARD,
  APPLY_CHANGES,
  FIND_FIRST_DEATH,
  SERVE_REPLAY,
  FIND_FIRST_CLAIM,
  SAVE,
  when('@delivers = 1', [TELL_NEWS, TELL_PAUSES, OFFER_UNASSIGNED]),
  whenAny('with_payload', attach(payloadsOf('with_payload'))),
  collect(
    'overview',
    `SELECT @now AS now, @skew AS skew, @delivered_at AS delivered_at, @oldest AS oldest, @is_behind AS is_behind,
       @total_entries - @total_dead + @inbox_entries - @inbox_scheduled AS pending, @total_dead AS dead, @total_bytes + @inbox_bytes AS bytes,
       @first_due AS first_due, @claims_from AS first_claim, @total_scheduled + @inbox_scheduled AS scheduled,
       CASE WHEN @schedule_from <= @now THEN 1 END AS is_due, @is_paused AS is_paused,
       @pause_news AS pause_news, @last_revision AS revision, ${NEXT_COMMIT} AS next_commit`,
  ),
);

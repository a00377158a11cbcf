// `BacklogStorage.commit`. The routine at the end of this file gives the order of its steps.
import { SWEEP_SIZE } from '../../backlog/store.js';
import {
  claim,
  ENTRY,
  FAILURE,
  FIND_BY_ID,
  from,
  HISTORY,
  IS_OURS,
  IS_SAME_MESSAGE,
  insert,
  kill,
  MARK_REPEATED,
  payloadsOf,
  RECORD_FAILURE,
  remove,
} from './entry-steps.js';
import { COUNT_INBOX, DEFER, TAKE_IN } from './inbox-steps.js';
import { ASSIGN_PARTITIONS, OFFER_UNASSIGNED, SERVE_REPLAY, TELL_NEWS } from './replay-steps.js';
import { KEEP_RESULTS } from './result-steps.js';
import { assign, attach, collect, each, read, routine, type Steps, when, whenAny } from './steps.js';
import { APPLY_CHANGES, LOAD_OR_CREATE, SAVE } from './summary-steps.js';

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
    when(`EXISTS (SELECT 1 FROM recloser_entries WHERE seq = @seq AND ${IS_OURS})`, RECORD_FAILURE),
  ),
  whenAny(
    'releases',
    collect(
      'changes',
      `UPDATE recloser_entries SET owner = NULL, claimed_until = NULL WHERE seq IN #releases.seq AND ${IS_OURS}
       RETURNING partition, due_at AS due`,
    ),
  ),
];

const RENEW = whenAny(
  'renewals',
  collect('renewed', `SELECT seq FROM recloser_entries WHERE seq IN #renewals.seq AND ${IS_OURS}`),
  claim('seq IN #renewed.seq'),
);

const answer = (outcome: string): Steps => collect('added', `SELECT '${outcome}' AS outcome, @seq AS seq`);

const IS_CLAIMED = '@claims = 1 AND @blocked = 0';

const ADD_NEW: Steps = [
  insert('@body', IS_CLAIMED),
  when('@error IS NOT NULL', RECORD_FAILURE),
  collect('added', `SELECT CASE WHEN ${IS_CLAIMED} THEN 'claimed' ELSE 'stored' END AS outcome, @seq AS seq`),
];

const ADD_AGAIN: Steps = [
  when(IS_SAME_MESSAGE, MARK_REPEATED),
  collect('added, with_payload', `SELECT 'exists' AS outcome, ${ENTRY} FROM recloser_entries WHERE seq = @seq`),
];

const IS_FULL = '@total_entries + @inbox_entries >= @max_entries OR @total_bytes + @inbox_bytes + @bytes > @max_bytes';

const ADD: Steps = [
  assign({ queued_at: '@now' }),
  each(
    'additions',
    `id, key, partition, format, payload_kind, start, bytes, claims, ${FAILURE}`,
    FIND_BY_ID,
    when(
      '@seq IS NOT NULL',
      ADD_AGAIN,
      when(IS_FULL, answer('full'), when('@is_behind = 1 AND @key IS NOT NULL', [DEFER, answer('deferred')], ADD_NEW)),
    ),
  ),
];

const CLAIMED = from('claimed', 'owner IS NOT NULL AND claimed_until >= @claims_from');

const TAKE_OVER = when('@claims_from <= @now AND @spares_claims = 0', [
  collect(
    'abandoned',
    `SELECT ${HISTORY} ${CLAIMED} AND claimed_until <= @now ORDER BY claimed_until, seq LIMIT ${SWEEP_SIZE}`,
  ),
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
     AND owner IS NULL AND payload_kind = @expiring_kind ORDER BY queued_at, seq LIMIT ${SWEEP_SIZE}`,
  ),
  each('expired', 'seq', kill("'expired'", "'expired'", "'expired'")),
]);

export const COMMIT = routine(
  {
    writes: true,
    takes: `name, owner, claim_for, max_entries, max_bytes, dead_holds_key, expire_after, expiring_kind, keep_results,
      max_results, is_partitioned, spares_claims, skips_inbox, wants_counts, has_delivered, room, since_revision, since_partition,
      #removals, #unless_repeated, #failures, #releases, #results, #renewals, #assignments, #additions, #requests`,
    gives: 'overview, renewed, added, abandoned, expired, conflicting, claimed, unassigned, news, partitions',
  },
  LOAD_OR_CREATE,
  when('@has_delivered = 1 AND @total_entries > @total_dead', assign({ delivered_at: '@now' })),
  SETTLE,
  KEEP_RESULTS,
  RENEW,
  ASSIGN_PARTITIONS,
  when('@skips_inbox = 0', TAKE_IN),
  COUNT_INBOX,
  ADD,
  TAKE_OVER,
  EXPIRE,
  APPLY_CHANGES,
  SERVE_REPLAY,
  FIND_FIRST_CLAIM,
  SAVE,
  TELL_NEWS,
  OFFER_UNASSIGNED,
  whenAny('with_payload', attach(payloadsOf('with_payload'))),
  collect(
    'overview',
    `SELECT @now AS now, @skew AS skew, @delivered_at AS delivered_at, @oldest AS oldest, @is_behind AS is_behind,
       @total_entries - @total_dead + @inbox_entries AS pending, @total_dead AS dead, @total_bytes + @inbox_bytes AS bytes,
       @first_due AS first_due, @claims_from AS first_claim`,
  ),
);

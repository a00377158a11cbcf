// Turns a batch into a request for the routine `commit`, and that routine's reply into a receipt.
import {
  type Added,
  type Addition,
  type Batch,
  type FailedAttempt,
  type KeptResult,
  type PartitionView,
  type PauseNews,
  type PayloadKind,
  type Receipt,
  type Settlement,
  SWEEP_SIZE,
} from '../../backlog/store.js';
import {
  type ClockRow,
  type EntryRow,
  type HistoryRow,
  toClaimed,
  toGap,
  toSummary,
  toUntried,
  type UntriedRow,
} from './entry-row.js';
import { payloadIn, type RoutineResult } from './steps.js';

interface OverviewRow
  extends ClockRow,
    Record<'delivered_at' | 'pending' | 'dead' | 'scheduled' | 'bytes' | 'revision' | 'is_paused', number> {
  readonly pause_news: 'complete' | 'changes' | null;
  readonly next_commit: number | null;
  readonly oldest: number | null;
  readonly is_behind: 1 | null;
  /** Scheduled entries are due, and still to be taken in. */
  readonly is_due: 1 | null;
  readonly first_due: number | null;
  readonly first_claim: number | null;
}

interface PartitionRow extends Record<'pending' | 'ready' | 'lease_until', number> {
  readonly name: string;
  readonly lease_owner: string | null;
  readonly next_due: number | null;
  readonly next_bytes: number | null;
  readonly gap: string | null;
  readonly gap_at: number;
  readonly added_at: number | null;
}

type AddedRow = EntryRow & { readonly outcome: Exclude<Added['status'], 'refused'> };

export interface CommitLists {
  readonly overview: [OverviewRow];
  readonly renewed: { seq: number }[];
  readonly unsettled: { seq: number }[];
  readonly pauses: { partition: string; paused: number }[];
  readonly added: AddedRow[];
  readonly abandoned: HistoryRow[];
  readonly expired: EntryRow[];
  readonly conflicting: EntryRow[];
  readonly claimed: HistoryRow[];
  readonly prefetched: UntriedRow[];
  readonly unassigned: Pick<HistoryRow, 'seq' | 'payload_kind'>[];
  readonly news: { partition: string; revision: number }[];
  readonly partitions: PartitionRow[];
}

const NO_PARTITION = {
  pending: 0,
  ready: 0,
  lease_owner: null,
  lease_until: 0,
  next_due: null,
  next_bytes: null,
  gap: null,
};

/** Times are whole milliseconds, and a sum of two must stay exact. */
const whole = (ms: number): number => Math.min(Math.ceil(ms), 2 ** 50);

/** The module is asked for and not imported, so that a store can be bundled for a runtime that lacks it. */
export const digestOf = (key: string | undefined): string | undefined =>
  key && process.getBuiltinModule('node:crypto').createHash('sha256').update(key).digest('base64url');

const flag = (isSet: boolean | undefined): number => (isSet ? 1 : 0);

/** The payloads of a batch's additions, end to end. */
export function bodiesOf({ add = [] }: Batch): Uint8Array {
  const bodies = new Uint8Array(add.reduce((sum, { payload }) => sum + payload.bytes.length, 0));
  let start = 0;
  for (const { payload } of add) {
    bodies.set(payload.bytes, start);
    start += payload.bytes.length;
  }
  return bodies;
}

export function toRequest(batch: Batch, mostClaimedBytes: number): object {
  const { terms, settle = [], results = [], replay = [], since = [0, ''] } = batch;
  const seqsOf = (isWanted: (settlement: Settlement) => unknown) => settle.filter(isWanted).map(({ seq }) => ({ seq }));
  const { payloadKind = 'value', otherKinds = [] } = terms;
  return {
    owner: terms.owner,
    claim_for: terms.claimFor,
    max_entries: terms.maxEntries,
    max_bytes: terms.maxBytes,
    delivers: flag(terms.delivers ?? true),
    dead_holds_key: terms.deadHoldsKey === undefined ? undefined : flag(terms.deadHoldsKey),
    keep_dead: terms.keepDead && whole(terms.keepDead),
    expire_after: terms.expireAfter && whole(terms.expireAfter),
    own_kinds: [payloadKind, ...otherKinds].map((kind) => ({ payload_kind: kind })),
    keep_results: terms.keepResults && whole(terms.keepResults),
    max_results: terms.maxResults,
    is_partitioned: flag(terms.isPartitioned),
    skips_inbox: flag(batch.skipsInbox),
    wants_counts: flag(batch.wantsCounts),
    has_delivered: flag(batch.delivered),
    room: mostClaimedBytes,
    since_revision: since[0],
    since_partition: since[1],
    pauses_since: batch.pausesSince ?? 0,
    removals: seqsOf(({ result }) => result === 'remove'),
    unless_repeated: seqsOf(({ onlyIfRepeated }) => onlyIfRepeated),
    failures: settle.flatMap(({ seq, result }) => (typeof result === 'object' ? { seq, ...toFailure(result) } : [])),
    releases: seqsOf(({ result }) => result === 'release'),
    // One statement cannot store two results with one id, so only the later goes.
    results: [...new Map(results.map((result) => [result.id, result])).values()].map(toResult),
    renewals: batch.renew?.map((seq) => ({ seq })),
    assignments: batch.assign?.map(({ seq, partition }) => ({ seq, target: partition })),
    additions: toAdditions(batch.add ?? [], payloadKind),
    requests: replay.map(
      ({ partition, wake, lease, takeFrom, claim = 0, prefetch = 0, order, bytes = mostClaimedBytes, gap }) => ({
        partition,
        wake: flag(wake),
        lease,
        take_from: takeFrom,
        wanted: claim,
        prefetch,
        claim_order: order,
        claim_bytes: bytes,
        ...(gap === 'none' ? { gap_age: 0 } : gap && { gap: gap.state, gap_age: Math.floor(gap.age) }),
      }),
    ),
  };
}

function toAdditions(additions: readonly Addition[], kind: PayloadKind): object[] {
  let end = 0;
  return additions.flatMap((addition) => {
    const { id, key, partition = '', payload, payloadKind = kind, delay, claim, once, failedAttempt } = addition;
    const start = end;
    end += payload.bytes.length;
    const { format } = payload;
    const bytes = end - start;
    const row = {
      id,
      key,
      partition,
      format,
      payload_kind: payloadKind,
      start,
      bytes,
      claims: flag(claim),
      is_once: flag(once),
      defer_for: delay ? whole(delay) : undefined,
    };
    return [...toAliases(addition), failedAttempt ? { ...row, ...toFailure(failedAttempt) } : row];
  });
}

function toAliases({ aliases, partition = '', once }: Addition): object[] {
  if (!aliases) return [];
  const { ids, keys } = aliases;
  const longer = ids.length > keys.length ? ids : keys;
  return longer.map((_, index) => ({ is_alias: 1, id: ids[index], key: keys[index], partition, is_once: flag(once) }));
}

function toResult({ secretKey, queuedAt, ...result }: KeptResult, index: number): object {
  return { ...result, ordinal: index + 1, key_digest: digestOf(secretKey), queued_at: queuedAt };
}

function toFailure({ next, failure: { ownFailures, ...failure } }: FailedAttempt): object {
  return { ...failure, strikes: ownFailures, delay: next === 'dead' ? undefined : whole(next) };
}

export function toReceipt(batch: Batch, reply: RoutineResult<CommitLists>): Receipt {
  const { lists } = reply;
  const [overview] = lists.overview;
  const { now, pending, dead, scheduled, bytes, oldest, revision, next_commit: nextCommit } = overview;
  const claimed = (row: HistoryRow) => toClaimed(row, overview.delivered_at, overview);
  const renewed = new Set(lists.renewed.map(({ seq }) => seq));
  const partitions = new Map(
    batch.replay?.map(({ partition: name }) => [name, { name, ...NO_PARTITION } as PartitionRow]),
  );
  for (const row of lists.partitions) partitions.set(row.name, row);
  const lastNews = lists.news.at(-1);
  const isBehind = overview.is_behind === 1;
  return {
    lost: batch.renew?.filter((seq) => !renewed.has(seq)) ?? [],
    unsettled: lists.unsettled.map(({ seq }) => seq),
    added: lists.added.map((row) => toAdded(row, reply, now - overview.skew)),
    abandoned: lists.abandoned.map(claimed),
    expired: lists.expired.map((row) => ({ ...toSummary(row, overview), state: 'dead', lastError: 'expired' })),
    conflicting: lists.conflicting.map((row) => toSummary(row, overview)),
    claimed: lists.claimed.map((row) => Object.assign(claimed(row), { payload: payloadIn(reply, row.seq) })),
    prefetched: lists.prefetched.map((row) => toUntried(row, payloadIn(reply, row.seq), overview)),
    unassigned: lists.unassigned.map(({ seq, payload_kind: payloadKind }) => ({
      seq,
      payloadKind,
      payload: payloadIn(reply, seq),
    })),
    partitions: [...partitions.values()].map((row) => toView(row, batch.terms.owner, now)),
    heard: lastNews ? [lastNews.revision, lastNews.partition] : batch.since,
    pauses: toPauseNews(lists),
    hasMore:
      isBehind ||
      (nextCommit ?? Infinity) <= now ||
      lists.news.length >= SWEEP_SIZE ||
      lists.expired.length >= SWEEP_SIZE,
    overview: {
      pending,
      dead,
      scheduled,
      bytes,
      oldestAge: oldest === null ? undefined : now - oldest,
      hasWaiting: (overview.is_paused === 0 && (isBehind || overview.is_due === 1)) || overview.first_due !== null,
      hasClaims: overview.first_claim !== null,
      isPaused: overview.is_paused === 1,
      nextCommitIn: nextCommit === null ? undefined : Math.max(nextCommit - now, 0),
      revision,
    },
  };
}

function toPauseNews({ overview: [{ pause_news: news }], pauses }: CommitLists): PauseNews | undefined {
  if (news === null) return undefined;
  const named = (paused: number) => pauses.filter((row) => row.paused === paused).map(({ partition }) => partition);
  return { isComplete: news === 'complete', paused: named(1), resumed: named(0) };
}

function toAdded(row: AddedRow, reply: RoutineResult, storedAt: number): Added {
  const { outcome: status, seq } = row;
  if (status === 'full' || status === 'deferred' || status === 'delivered') return { status };
  if (status !== 'exists') return { status, seq, storedAt };
  const entry = { id: row.id, key: row.key ?? undefined, payload: payloadIn(reply, seq) };
  return { status, entry, isDead: row.dead === 1, isClaimed: typeof row.claimed_until === 'number' };
}

function toView(row: PartitionRow, owner: string, now: number): PartitionView {
  const { name: partition, pending, ready, next_due: nextDue } = row;
  const leaseLeft = row.lease_owner === null ? 0 : Math.max(row.lease_until - now, 0);
  const holder = leaseLeft > 0 ? (row.lease_owner as string) : undefined;
  const lease = holder === undefined ? 'free' : holder === owner ? 'ours' : 'theirs';
  return {
    partition,
    pending,
    ready,
    nextDueIn: nextDue === null ? undefined : nextDue - now,
    nextBytes: row.next_bytes ?? undefined,
    gap: toGap(row, now),
    lease,
    holder,
    leaseLeft,
  };
}

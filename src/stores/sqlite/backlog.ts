import { isSameMessage } from '../../backlog/payload.js';
import {
  type Added,
  type Addition,
  type Batch,
  type Claimed,
  type EntryPage,
  type EntrySummary,
  type ListQuery,
  type Message,
  type Overview,
  type Payload,
  type Position,
  type Receipt,
  type Selection,
  SWEEP_SIZE,
  type Terms,
} from '../../backlog/store.js';
import { type EntryRow, toClaimed, toExpired, toPage, toSummary } from '../entry-row.js';
import type { Entries } from './entries.js';

// The backlog store's contract, each operation within a transaction that the caller has opened.

export function commit(entries: Entries, batch: Batch & { readonly sparesClaims: boolean }): Receipt {
  const { header, now } = entries;
  const { terms } = batch;
  const claim = (row: EntryRow): Claimed => {
    entries.claim(row.seq, terms.owner, terms.claimFor);
    return toClaimed(row, header.delivered_at, now);
  };

  if (batch.delivered && header.pending > 0) header.delivered_at = now;
  for (const { seq, result, onlyIfRepeated } of batch.settle ?? []) {
    const row = entries.claimedBy(terms.owner, seq);
    if (!row) continue;
    if (result === 'remove' || (onlyIfRepeated && !row.repeated)) entries.remove(row);
    else if (result === 'release') entries.release(seq);
    else entries.recordFailure(row, result, terms.deadHoldsKey);
  }
  const lost: number[] = [];
  for (const seq of batch.renew ?? []) {
    if (entries.claimedBy(terms.owner, seq)) entries.claim(seq, terms.owner, terms.claimFor);
    else lost.push(seq);
  }
  const { add: additions = [] } = batch;
  const added =
    additions.length > 0 ? entries.leavingRoom(() => additions.map((addition) => add(entries, addition, terms))) : [];
  if (batch.wake) entries.wake();
  const abandoned = batch.sparesClaims ? [] : entries.abandoned().map(claim);
  const expired = expire(entries, terms);

  const lease = updateLease(entries, terms, batch.replay !== undefined);
  const claimed: (Claimed & Message)[] = [];
  if (batch.replay && lease === 'ours' && expired.length < SWEEP_SIZE) {
    const { order, claim: wanted } = batch.replay;
    let room = batch.replay.bytes;
    for (const next of order === 'newest' ? ([order, 'oldest'] as const) : [order]) {
      for (const row of entries.claimable(next, wanted - claimed.length)) {
        if (room <= 0) break;
        room -= row.bytes;
        claimed.push({ ...claim(row), payload: entries.payload(row.seq) });
      }
    }
  }

  const { pending, dead, bytes } = header;
  return { lost, added, abandoned, expired, claimed, overview: { pending, dead, bytes, lease, ...entries.outlook() } };
}

export function get(entries: Entries, id: string): (EntrySummary & { payload: Payload }) | undefined {
  const row = entries.byId(id);
  return row && { ...toSummary(row, entries.now), payload: entries.payload(row.seq) };
}

export function list(entries: Entries, { state, limit, after }: ListQuery): EntryPage {
  const firstState = state === 'dead' ? 1 : 0;
  const start: Position = after && after[0] >= firstState ? after : [firstState, -1, -1];
  return toPage(entries.page(start, state === 'pending' ? 0 : 1, limit + 1), limit, entries.now);
}

export function retry(entries: Entries, selection: Selection): number {
  const rows = select(entries, selection);
  for (const row of rows) entries.revive(row);
  return rows.length;
}

export function drop(entries: Entries, selection: Selection): number {
  const rows = select(entries, selection);
  // The latest first, so that no row's `blocked` has changed by the time its turn comes.
  for (const row of rows.sort((a, b) => b.seq - a.seq)) entries.remove(row);
  return rows.length;
}

function select(entries: Entries, selection: Selection): EntryRow[] {
  if ('dead' in selection) return entries.oldest(1, entries.now, selection.dead);
  const row = entries.byId(selection.id);
  return row && (row.owner === null || row.claimed_until <= entries.now) ? [row] : [];
}

function add(entries: Entries, addition: Addition, terms: Terms): Added {
  const existing = entries.byId(addition.id);
  if (existing) {
    const entry = { id: existing.id, key: existing.key ?? undefined, payload: entries.payload(existing.seq) };
    if (existing.owner !== null && isSameMessage(entry, addition)) entries.markRepeated(existing.seq);
    return { status: 'exists', entry, isDead: existing.dead === 1 };
  }
  const { pending, dead, bytes } = entries.header;
  if (pending + dead >= terms.maxEntries || bytes + addition.payload.bytes.length > terms.maxBytes) {
    return { status: 'full' };
  }

  const row = entries.insert(addition);
  if (addition.failedAttempt) entries.recordFailure(row, addition.failedAttempt, terms.deadHoldsKey);
  if (!addition.claim || row.blocked) return { status: 'stored', seq: row.seq };
  entries.claim(row.seq, terms.owner, terms.claimFor);
  return { status: 'claimed', seq: row.seq };
}

function expire(entries: Entries, { expireAfter, deadHoldsKey }: Terms): EntrySummary[] {
  if (expireAfter === undefined) return [];
  return entries.oldest(0, entries.now - expireAfter, SWEEP_SIZE).map((row) => {
    entries.bury(row, deadHoldsKey, 'expired');
    return toExpired(row, entries.now);
  });
}

function updateLease({ header, now }: Entries, { owner, claimFor }: Terms, isWanted: boolean): Overview['lease'] {
  const isOurs = header.lease_owner === owner;
  if (!isOurs && header.lease_owner !== null && header.lease_until > now) return 'theirs';
  if (isWanted) {
    header.lease_owner = owner;
    header.lease_until = now + claimFor;
    return 'ours';
  }
  if (isOurs) header.lease_owner = null;
  return 'free';
}

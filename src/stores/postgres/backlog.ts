import {
  type Added,
  type BacklogStorage,
  type Batch,
  type EntryPage,
  type ListQuery,
  type Message,
  type Overview,
  type Payload,
  READY_LOOKAHEAD,
  type Receipt,
  type Settlement,
  SWEEP_SIZE,
} from '../../backlog/store.js';
import { ClockJumps } from '../clock-jumps.js';
import { type EntryRow, toClaimed, toExpired, toPage, toSummary } from '../entry-row.js';
import type { Database } from './database.js';

/** A reply has to cross the network well within the life of the claims that it brings. The next batch takes more. */
const MOST_CLAIMED_BYTES = 4 * 2 ** 20;

type Payloads = ReadonlyMap<number, Payload>;

interface StoredReceipt {
  readonly now: number;
  readonly deliveredAt: number;
  readonly lost: number[];
  readonly added: (Exclude<Added, { status: 'exists' }> | { status: 'exists'; row: EntryRow })[];
  readonly abandoned: EntryRow[];
  readonly expired: EntryRow[];
  readonly claimed: EntryRow[];
  readonly lease: Overview['lease'];
  readonly overview: Omit<Overview, 'lease' | 'oldestAge' | 'nextDueIn'> &
    Record<'oldestAge' | 'nextDueIn', number | null>;
}

/** Translates between the backlog store's contract and the functions that carry it out in the database. */
export function backlogStorage(db: Database, backlog: string): BacklogStorage {
  const jumps = new ClockJumps();
  return {
    async commit(batch) {
      const bodies = Buffer.concat((batch.add ?? []).map(({ payload }) => payload.bytes));
      let grace = 0;
      // After a jump the server finds the write late, and tells its new time before anything is changed.
      const args = (): object => {
        grace = jumps.graceLeft(db.time, batch.sentAt);
        return { backlog, ...encodeBatch(batch), sweepSize: grace > 0 ? 0 : SWEEP_SIZE };
      };
      const { result, payloads } = await db.ask<StoredReceipt>('commit', args, bodies);
      // With a sweep of 0 the server takes over no claim. It grants none either, so nothing is ready until then.
      const isDeferred = grace > 0 && result.overview.ready > 0;
      const overview = isDeferred ? { ...result.overview, ready: 0, nextDueIn: grace } : result.overview;
      return toReceipt({ ...result, overview }, payloads);
    },
    async get(id) {
      const { result, payloads } = await db.ask<{ now: number; row: EntryRow } | null>('get', { backlog, id });
      if (!result) return undefined;
      return { ...toSummary(result.row, result.now), payload: payloadOf(result.row, payloads) };
    },
    list: (query) => list(db, backlog, query),
    retry: async (selection) => (await db.ask<number>('retry', { backlog, selection })).result,
    drop: async (selection) => (await db.ask<number>('drop', { backlog, selection })).result,
  };
}

/** The SQL functions call a failed attempt a `setback`, and an entry's own failures its `strikes`. */
function encodeResult(result: Settlement['result'] | undefined): unknown {
  if (typeof result !== 'object') return result;
  const { ownFailures: strikes, ...failure } = result.failure;
  return { next: result.next, failure: { ...failure, strikes } };
}

function encodeBatch({ add = [], settle, replay, ...rest }: Batch): object {
  let end = 0;
  return {
    ...rest,
    lookahead: READY_LOOKAHEAD,
    settle: settle?.map(({ result, ...rest }) => ({ ...rest, result: encodeResult(result) })),
    add: add.map(({ id, key, claim, failedAttempt, payload: { format, bytes } }) => {
      const offset = end;
      end += bytes.length;
      return { id, key, claim, setback: encodeResult(failedAttempt), format, offset, length: bytes.length };
    }),
    replay: replay && {
      claim: replay.claim,
      bytes: Math.min(replay.bytes, MOST_CLAIMED_BYTES),
      orders: replay.order === 'newest' ? ['newest', 'oldest'] : [replay.order],
    },
  };
}

function toReceipt(stored: StoredReceipt, payloads: Payloads): Receipt {
  const { now, deliveredAt, lost, lease, overview } = stored;
  const toMessage = (row: EntryRow): Message => ({
    id: row.id,
    key: row.key ?? undefined,
    payload: payloadOf(row, payloads),
  });
  return {
    lost,
    added: stored.added.map((added) =>
      added.status === 'exists'
        ? { status: 'exists', entry: toMessage(added.row), isDead: added.row.dead === 1 }
        : added,
    ),
    abandoned: stored.abandoned.map((row) => toClaimed(row, deliveredAt, now)),
    expired: stored.expired.map((row) => toExpired(row, now)),
    claimed: stored.claimed.map((row) => ({ ...toClaimed(row, deliveredAt, now), ...toMessage(row) })),
    overview: {
      ...overview,
      lease,
      oldestAge: overview.oldestAge ?? undefined,
      nextDueIn: overview.nextDueIn ?? undefined,
    },
  };
}

function payloadOf({ seq }: EntryRow, payloads: Payloads): Payload {
  const payload = payloads.get(seq);
  if (!payload) throw new Error(`entry ${seq} has lost its payload`);
  return payload;
}

async function list(db: Database, backlog: string, { state, limit, after }: ListQuery): Promise<EntryPage> {
  const start = [-1, -1];
  const [isAmongDead, ...place] = after ?? [0, ...start];
  const { result } = await db.ask<{ now: number; rows: EntryRow[] }>('list', {
    backlog,
    pendingAfter: state === 'dead' || isAmongDead ? undefined : place,
    deadAfter: state === 'pending' ? undefined : isAmongDead ? place : start,
    most: limit + 1,
  });
  return toPage(result.rows, limit, result.now);
}

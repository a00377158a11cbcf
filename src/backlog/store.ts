// The contract between a backlog and its store. A store keeps entries atomically and holds no policy: each limit,
// delay and decision comes with the request. Times cross as ages and delays, since only the store's clock is shared.

/** Where backlogs keep their entries: `sqliteStore(path)` or `postgresStore(pool)`. */
export interface BacklogStore {
  /** The storage of one backlog. It is created by the first write. */
  backlog(name: string): BacklogStorage;
  /** The backlogs that hold entries, by name. */
  backlogs(): Promise<readonly StoredBacklog[]>;
  /** The names of the backlogs for which a commit would find something to do. It writes nothing. */
  activeBacklogs(): Promise<readonly string[]>;
  /** Names backlogs that a transaction has enqueued to, until the returned function is called. It may miss some. */
  onEnqueue?(listener: (backlog: string) => void): () => void;
}

/** A backlog that a store holds, with its counts. */
export interface StoredBacklog {
  /** The name that `createBacklog` was given. */
  readonly name: string;
  /** The entries that are still to be delivered. */
  readonly pending: number;
  /** The entries that wait for a person to retry or drop them. */
  readonly dead: number;
}

export interface BacklogStorage {
  /**
   * Applies a batch in one transaction, in the order of its fields, and resolves once that is synced to disk.
   * Before `add`, it takes in what transactions have enqueued. Before `replay`, it takes over the claims that have run
   * out, and then expires entries.
   */
  commit(batch: Batch): Promise<Receipt>;
  /** Adds a message in the caller's transaction. A store that cannot join one has no such method. */
  enqueue?(enqueuing: Enqueuing): Promise<Enqueued>;
  result(id: string): Promise<EntryResult | undefined>;
  /** Those of the ids for which `get` would find an entry. */
  storedAmong(ids: readonly string[]): Promise<readonly string[]>;
  summary(id: string): Promise<EntrySummary | undefined>;
  /** With `payloadBytes`, which is at least 1, a longer payload is cut to that length. */
  get(id: string, payloadBytes?: number): Promise<(EntrySummary & { readonly payload: Payload }) | undefined>;
  /** Pending entries before dead ones, and the oldest first, unless the query has another `order`. A key's are in its order. */
  list(query: ListQuery): Promise<EntryPage>;
  /** The dead entries by their cause, the most common first. */
  causes(filter: EntryFilter): Promise<readonly DeadCause[]>;
  /** The partitions that hold entries, the one with the oldest pending entry first. */
  partitions(limit: number): Promise<readonly PartitionStats[]>;
  /**
   * Counts the pending entries, apart from those in their first attempt. It gives 0 if none is held up. An entry is
   * held up once it has failed, or if it is unclaimed `grace` milliseconds after it was stored.
   */
  waiting(grace: number): Promise<number>;
  /** Makes unclaimed entries pending and due, as if newly stored but in their old place in their key. Counts them. */
  retry(selection: Selection): Promise<number>;
  /** Removes unclaimed entries, and counts them. Here and in `retry`, a claim that has run out is no claim. */
  drop(selection: Selection): Promise<number>;
}

export interface Payload {
  /** How to turn the bytes back into what was sent. */
  readonly format: 'json' | 'bytes' | 'buffer';
  readonly bytes: Uint8Array;
}

/** What a program has to understand to deliver a payload: any value, or a gateway's request in its first format. */
export type PayloadKind = 'value' | 'request-1';

/** What one send asks to have delivered. Once it is stored, it is an entry. */
export interface Message {
  readonly id: string;
  readonly key: string | undefined;
  /** A key orders entries within their partition only. No partition and '' are the same. */
  readonly partition?: string | undefined;
  readonly payload: Payload;
}

/** Runs a statement in the caller's transaction. Its placeholders are `$1` and `$2`. */
export type Query = (sql: string, values: string[]) => PromiseLike<unknown>;

export interface Enqueuing extends Pick<Terms, 'maxEntries' | 'maxBytes'> {
  readonly message: Message;
  /** Only an id that the caller chose can be stored already. */
  readonly hasOwnId: boolean;
  readonly query: Query;
}

export type Enqueued = 'stored' | 'full' | 'conflict' | 'dead';

/** The first four are what an attempt meant. The others befell the entry in the store. */
export type FailureKind =
  'failed' | 'denied' | 'redirected' | 'rejected' | 'abandoned' | 'unreadable' | 'expired' | 'conflict';

/** What an attempt that did not deliver leaves on an entry. */
export interface FailedAttempt {
  /** `dead`, or how long until the entry is due again. */
  readonly next: number | 'dead';
  /**
   * Like ids and keys, its text has no NUL and no half of a surrogate pair. `EntrySummary` and `History` explain it.
   */
  readonly failure: {
    readonly error: string;
    readonly kind: FailureKind;
    readonly cause: string;
    readonly status?: number | undefined;
    readonly answer?: string | undefined;
    readonly streak: number;
    readonly ownFailures: number;
  };
}

/** What is kept of a delivered entry. `EntryResult` explains it, and `result` is its `value` as JSON. */
export interface KeptResult extends Pick<EntryResult, 'key' | 'attempts' | 'status' | 'queuedAt'> {
  readonly id: string;
  readonly partition: string;
  readonly result: string | undefined;
}

/** Moves an entry from the partition '' to its own. */
export interface Assignment {
  readonly seq: number;
  readonly partition: string;
}

export interface Addition extends Message {
  /** Claims the entry, if no other of its key is stored. */
  readonly claim?: boolean | undefined;
  /** What came of an attempt made before it was stored. Never together with `claim`. */
  readonly failedAttempt?: FailedAttempt | undefined;
}

/** Ends a claim. It does nothing unless the batch's owner still holds it, and so is safe to repeat. */
export interface Settlement {
  readonly seq: number;
  /** `release` is for a claim that was not used: the entry keeps its history and its place in the queue. */
  readonly result: 'remove' | 'release' | FailedAttempt;
  /**
   * Applies `result` only if the same message was added again during the claim, since that sender was told `queued`.
   * Otherwise the entry is removed.
   */
  readonly onlyIfRepeated?: boolean | undefined;
}

/**
 * Which unclaimed entries to take, of those with nothing ahead in their key.
 * `oldest`: those due, the longest due first. `newest`: the untried, latest first, and then as `oldest`.
 * `least-tried`: by attempts and then by age, due or not.
 */
export type ClaimOrder = 'oldest' | 'newest' | 'least-tried';

export interface Terms {
  /** Who is writing: one backlog object in one process. */
  readonly owner: string;
  /** How long the claims and the lease that this batch takes or renews will last. */
  readonly claimFor: number;
  readonly maxEntries: number;
  readonly maxBytes: number;
  /** If false, an entry loses its key as it dies, so that the next of that key can go. */
  readonly deadHoldsKey: boolean;
  /** Unclaimed entries of the `payloadKind` that have been pending for this long die, with the last error `expired`. */
  readonly expireAfter: number | undefined;
  /** The kind of the entries that the owner adds. */
  readonly payloadKind: PayloadKind;
  readonly keepResults: number;
  readonly maxResults: number;
  /** Whether the owner gives entries their partitions, and so wants to see those that have none. */
  readonly isPartitioned: boolean;
}

export interface Batch {
  readonly terms: Terms;
  /**
   * When the batch was made, by the owner's monotonic clock. A store compares it with its own clock to notice a jump.
   */
  readonly sentAt?: number | undefined;
  /** Something was delivered since the owner's last batch. Recorded only while entries are pending. */
  readonly delivered?: boolean | undefined;
  readonly settle?: readonly Settlement[] | undefined;
  readonly results?: readonly KeptResult[] | undefined;
  /** Claims to extend. */
  readonly renew?: readonly number[] | undefined;
  readonly assign?: readonly Assignment[] | undefined;
  readonly add?: readonly Addition[] | undefined;
  readonly replay?: readonly ReplayRequest[] | undefined;
  /** The `heard` of the owner's last receipt. */
  readonly since?: NewsPosition | undefined;
  /** Leaves what transactions have enqueued to a later commit. Never together with `add`, which must not pass those. */
  readonly skipsInbox?: boolean | undefined;
  /** Whether the overview must count enqueued entries even when there are too many for this commit to take in. */
  readonly wantsCounts?: boolean | undefined;
}

/** What a commit does for one partition. Whatever that is, the receipt has a view of the partition. */
export interface ReplayRequest extends Partial<ClaimRequest> {
  readonly partition: string;
  /** Ends the backoff of up to `SWEEP_SIZE` entries, the soonest due first. The rest come due by themselves. */
  readonly wake?: boolean | undefined;
  /** `take` takes or renews the partition's lease, if nobody else has it, and claims under it. */
  readonly lease?: 'take' | 'free' | undefined;
  /** The lease may be taken from this owner. */
  readonly takeFrom?: string | undefined;
  /** Replaces the partition's gap, or removes it. */
  readonly gap?: StoredGap | 'none' | undefined;
}

/** What the replay remembers of a destination that accepts nothing. A `retry` removes it. */
export interface StoredGap {
  /** JSON, which the store does not read. */
  readonly state: string;
  /** The time since the latest attempt. */
  readonly age: number;
}

export interface ClaimRequest {
  /** The most entries to claim. */
  readonly claim: number;
  readonly order: ClaimOrder;
  /** No further entry is claimed once the payloads come to this much. */
  readonly bytes: number;
}

/** A place in the sequence of changes to a backlog's partitions. */
export type NewsPosition = readonly [revision: number, partition: string];

/** The most entries that one batch expires, wakes or takes over. A batch that expires this many claims none. */
export const SWEEP_SIZE = 1_000;

/** `PartitionView.ready` counts no further than this, or than twice the batch's largest claim, so that claims can grow. */
export const READY_LOOKAHEAD = 256;

export interface Receipt {
  /** Of the claims to renew, those that the owner no longer has. */
  readonly lost: readonly number[];
  /** One for each addition. */
  readonly added: readonly Added[];
  /** Entries whose claim had run out. They are now the owner's to settle. */
  readonly abandoned: readonly Claimed[];
  readonly expired: readonly EntrySummary[];
  /** Enqueued entries that are dead on arrival, since another transaction had used their id. */
  readonly conflicting: readonly EntrySummary[];
  /** The entries of one key are in their order. */
  readonly claimed: readonly (Claimed & Message)[];
  /** Entries that have no partition yet, in the order in which to assign them. */
  readonly unassigned: readonly (Pick<Claimed, 'seq' | 'payloadKind'> & { readonly payload: Payload })[];
  /** Those that the batch named, and up to `SWEEP_SIZE` that have changed since `since`. */
  readonly partitions: readonly PartitionView[];
  readonly heard: NewsPosition | undefined;
  /** It left work for the next commit, which should follow at once. */
  readonly hasMore: boolean;
  readonly overview: Overview;
}

export type Added =
  | { readonly status: 'stored' | 'claimed'; readonly seq: number; readonly storedAt: number }
  /** It is stored behind enqueued entries that are still to be taken in, and has no `seq` yet. */
  | { readonly status: 'deferred' }
  | { readonly status: 'exists'; readonly entry: Message; readonly isDead: boolean; readonly isClaimed: boolean }
  | { readonly status: 'full' };

/** What the backlog's policy remembers of an entry's attempts. */
export interface History {
  readonly attempts: number;
  /**
   * The failures in a row, by which the entry's backoff grows. A failure as a probe does not count. The count starts
   * afresh with the first failure after the circuit has closed again.
   */
  readonly streak: number;
  /**
   * The failures that came while others were delivered, and so count towards `deadAfter`. Stores call them `strikes`.
   */
  readonly ownFailures: number;
  /** The cause of its latest failure, such as `HTTP 404`, if that was a denial. */
  readonly deniedWith: string | undefined;
  /** Whether its process stopped during its latest attempt. */
  readonly wasAbandoned: boolean;
  readonly lastError: string | undefined;
  readonly sinceFailure: number | undefined;
  readonly sinceFirstOwnFailure: number | undefined;
  /** Whether any process delivered anything after its last failure. */
  readonly isOvertaken: boolean;
}

export interface Claimed {
  /** Rises in the order of storing, and is never used twice. */
  readonly seq: number;
  readonly id: string;
  readonly key: string | undefined;
  readonly partition: string;
  /** When it was first stored, as a time of day. */
  readonly queuedAt: number;
  readonly payloadKind: PayloadKind;
  readonly history: History;
}

export interface Overview {
  readonly pending: number;
  readonly dead: number;
  /** The size of all payloads. */
  readonly bytes: number;
  /** The age of the oldest pending entry. */
  readonly oldestAge: number | undefined;
  /** Whether any entry could be claimed, now or after its backoff. */
  readonly hasWaiting: boolean;
  readonly hasClaims: boolean;
}

export interface PartitionView {
  readonly partition: string;
  readonly pending: number;
  /** How many entries could be claimed now. */
  readonly ready: number;
  /** How long until the first entry that is backing off is due. */
  readonly nextDueIn: number | undefined;
  /** The size of the payload that has been ready for longest. */
  readonly nextBytes: number | undefined;
  /** `hasNewEntry` says that an entry has been added since the latest attempt. */
  readonly gap: (StoredGap & { readonly hasNewEntry: boolean }) | undefined;
  readonly lease: 'ours' | 'theirs' | 'free';
  /** The lease's owner, and how long it lasts unless it is renewed. */
  readonly holder: string | undefined;
  readonly leaseLeft: number;
}

/** An entry without its payload. Durations are milliseconds. */
export interface EntrySummary {
  /** The id that `send` was given, or made up. */
  readonly id: string;
  /** Entries with one key arrive in order. */
  readonly key: string | undefined;
  /** Its partition, in a backlog that has them. */
  readonly partition?: string | undefined;
  /** A dead entry is not sent again until it is retried. */
  readonly state: 'pending' | 'dead';
  /** The size of its payload. */
  readonly bytes: number;
  /** The time since it was stored, or last retried by a person. */
  readonly age: number;
  /** Attempts that did not deliver it, in that time. */
  readonly attempts: number;
  /** Why its latest attempt did not deliver it. */
  readonly lastError: string | undefined;
  /** What that has in common with other failures, such as `HTTP 422` or `ECONNRESET`. */
  readonly cause?: string | undefined;
  /** The HTTP status of that attempt. */
  readonly status?: number | undefined;
  /** The first kilobyte of the answer that made it dead, as text. */
  readonly answer?: string | undefined;
  /** It rises when the entry dies or is retried. Pass it as `upTo`, to retry or drop the entry only as you saw it. */
  readonly revision: number;
}

/** What has become of an entry. Times are milliseconds since 1970. */
export interface EntryResult extends Pick<EntrySummary, 'key' | 'partition' | 'status' | 'answer'> {
  /** Only `delivered` is final, since a dead entry can be retried. */
  readonly state: 'pending' | 'delivered' | 'dead';
  /** How many attempts have ended since it was stored or retried, the one that delivered it included. */
  readonly attempts: number;
  /** Why its latest attempt did not deliver it. */
  readonly lastError?: string | undefined;
  /** What the option `result` picked. */
  readonly value?: unknown;
  /** When it was first stored. */
  readonly queuedAt: number;
  /** When a person last retried it. It is known only while the entry is stored. */
  readonly retriedAt?: number | undefined;
  /** When it was delivered. */
  readonly deliveredAt?: number | undefined;
}

/** Narrows a listing, a retry or a drop. */
export interface EntryFilter {
  /** Only the entries with this key. */
  key?: string | undefined;
  /** Only the entries of this partition. */
  partition?: string | undefined;
  /** Only the entries whose latest failure has this `cause`. */
  cause?: string | undefined;
}

/** The dead entries that have one cause. */
export interface DeadCause {
  /** Such as `HTTP 422`, `ECONNRESET` or `expired`. */
  readonly cause: string;
  /** How many they are. */
  readonly count: number;
  /** The highest of their revisions. Pass it as `upTo`, to retry or drop only the entries that were counted. */
  readonly revision: number;
}

/** One partition at one moment. */
export interface PartitionStats {
  /** What the option `partition` gave. */
  readonly partition: string;
  /** The entries that are still to be delivered. */
  readonly pending: number;
  /** The entries that wait for a person to retry or drop them. */
  readonly dead: number;
  /** The age of the oldest pending entry, in milliseconds. */
  readonly oldestAge: number | undefined;
}

export interface ListQuery extends EntryFilter {
  readonly state: 'pending' | 'dead' | undefined;
  /** `latest` lists only dead entries, the latest to die first. */
  readonly order?: 'oldest' | 'latest' | undefined;
  readonly limit: number;
  readonly after?: Position | undefined;
}

/** A place in a listing: 1 if dead, what the listing is sorted by, and the entry's `seq`. */
export type Position = readonly [dead: number, sortedBy: number, seq: number];

export interface ListedEntry extends EntrySummary, Pick<History, 'deniedWith'> {
  /** An earlier entry has the same key. */
  readonly isBlocked: boolean;
}

export interface EntryPage {
  readonly entries: readonly ListedEntry[];
  /** Where the next page starts, if there is one. */
  readonly next: Position | undefined;
}

/** One entry, or so many of the oldest dead ones. An entry whose revision is above `upTo` is left. */
export type Selection = ({ readonly id: string } | ({ readonly dead: number } & EntryFilter)) & {
  readonly upTo?: number | undefined;
};
